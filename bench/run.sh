#!/usr/bin/env bash
# run.sh BUILD [ARGS]: runs every benchmark, and compares with LTTng-UST and Nsight
# Systems if they are installed. ARGS go to Google Benchmark.
set -euo pipefail
build=$(realpath "$1")
flags=(--benchmark_counters_tabular=true "${@:2}")
scratch=$(mktemp -d)
daemon=
trap '[[ -z $daemon ]] || { kill "$daemon"; wait "$daemon"; }; rm -rf "$scratch"' EXIT

measure_lttng() {
  export LTTNG_HOME=$scratch
  if lttng --no-sessiond list >/dev/null 2>&1; then
    echo "Using the LTTng session daemon that is running."
  else
    lttng-sessiond --no-kernel --quiet &
    daemon=$!
    for _ in {1..100}; do
      lttng --no-sessiond list >/dev/null 2>&1 && break
      sleep 0.1
    done
  fi
  local session=gpuprof-bench-$$ status=0
  {
    lttng --no-sessiond create $session --output "$scratch/lttng"
    lttng enable-channel -s $session --userspace --subbuf-size 4M --num-subbuf 8 events
    lttng enable-event -s $session --userspace --channel events 'gpuprof_bench:*'
    lttng start $session
  } >/dev/null
  "$build/bin/lttng_bench" "${flags[@]}" || status=$?
  # `lttng stop` warns if the session discarded events.
  lttng stop $session >/dev/null
  lttng destroy $session >/dev/null
  return $status
}

"$build/bin/scope_bench" "${flags[@]}"
"$build/bin/recorder_bench" "${flags[@]}"
"$build/bin/reader_bench" "${flags[@]}"
"$build/bin/job_bench" "${flags[@]}"
.deps/python/bin/python bench/shapes_bench.py "$build"
.deps/venv/bin/python bench/page_bench.py "$build"
PYTHONPATH=$build/python .deps/python/bin/python bench/python_bench.py
PYTHONPATH=$build/python .deps/python/bin/python bench/torch_bench.py 2>/dev/null
PYTHONPATH=$build/python GLOO_SOCKET_IFNAME=lo .deps/python/bin/python bench/distributed_bench.py
LD_LIBRARY_PATH=$build/sim/driver:$build/sim/cupti-13.5 NVSIM_DRIVER_VERSION=13050 \
  "$build/bin/cupti_bench" "${flags[@]}"
for gpus in 1 8; do
  LD_LIBRARY_PATH=$build/sim/nvml NVSIM_GPUS=$gpus "$build/bin/telemetry_bench" \
    --benchmark_repetitions=3 "${flags[@]}"
done

if [[ -x $build/bin/lttng_bench ]] && command -v lttng-sessiond >/dev/null; then
  measure_lttng
else
  echo "LTTng-UST is not installed, and is left out."
fi

# One rank of Open MPI, without a launcher or a network.
export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_btl=self
"$build/bin/sampling_bench" "${flags[@]}"
for kind in nvtx mpi; do
  program=$build/bin/${kind}_bench
  [[ -x $program ]] || continue
  echo "Under gpuprof run, whose summary reports any dropped events:"
  "$build/bin/gpuprof" run -o "$scratch/$kind.gpuprof" "$program" "${flags[@]}"
  if command -v nsys >/dev/null; then
    echo "Under Nsight Systems:"
    nsys profile -t $kind -s none --cpuctxsw=none -o "$scratch/$kind" \
      "$program" "${flags[@]}" | tr '\r' '\n' | grep -E '^(Benchmark|Nvtx|Mpi|---)'
  else
    echo "Nsight Systems is not on the PATH, and is left out."
  fi
done

if grep -q '^GPU ' <<<"$(nvidia-smi -L 2>/dev/null)" && [[ -x $build/bin/launch_bench ]]; then
  GPUPROF_OUTPUT=$scratch "$build/bin/launch_bench"
else
  echo "The launch benchmark needs a GPU and nvcc, and is left out."
fi

#!/usr/bin/env bash
# run [FOLDER]: runs doctor, the samples, the GPU tests and the GPU benchmark.
# Logs and traces go to FOLDER, by default a new one here. The exit status is 1
# if any step fails; the later ones still run.
set -uo pipefail
bundle=$(dirname "$(readlink -f "$0")")
# Last, so that the caller can put another CUDA runtime or CUPTI first.
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$bundle/lib
export PATH=$bundle/bin:$PATH
export GPUPROF_OVERWRITE=1
results=${1:-$(mktemp -d gpu-results.XXXX)}
mkdir -p "$results" && cd "$results" || exit 1
failures=0

# step NAME COMMAND...
step() {
  if "${@:2}" >"$1.log" 2>&1; then
    if grep -q '^\[  SKIPPED \]' "$1.log"; then
      echo "skipped  $1"
    else
      echo "ok       $1"
    fi
  else
    echo "FAILED   $1"
    tail -n 20 "$1.log" | sed 's/^/         /'
    ((++failures))
  fi
}

# profile NAME COMMAND...: records the command into NAME/, and sums that up.
profile() {
  rm -f "$1"/*.gpuprof
  GPUPROF_OUTPUT=$1 timeout 120 "${@:2}" && gpuprof stats "$1"
}

# As profile, but a trace without kernels is a failure. With -q, grep would leave
# early, and the broken pipe would count as one too.
profile_gpu() {
  profile "$@" && gpuprof stats "$1" --report kernels --format json | grep total_ns
}

# unchanged NAME KERNELS FLAGS...: cuda_program under gpuprof run has so many.
unchanged() {
  timeout 120 gpuprof run -o "$1.gpuprof" "${@:3}" cuda_program &&
    gpuprof stats "$1.gpuprof" --report kernels --format json | grep "\"count\": $2," &&
    gpuprof stats "$1.gpuprof" --report idle | grep compute
}

nvidia-smi >nvidia-smi.log 2>&1
step doctor timeout 120 gpuprof doctor
step bandwidth timeout 120 gpuprof doctor --health --bandwidth
step monitor timeout 60 gpuprof monitor -n 3 -f json -o monitor.gpuprof
step links gpuprof stats monitor.gpuprof --report telemetry-metrics,links --top 0
step telemetry_bench timeout 120 telemetry_bench
step cpu_pipeline profile cpu_pipeline cpu_pipeline
step multi_gpu profile_gpu multi_gpu multi_gpu
step run unchanged run 10
step run_capture unchanged run_capture 3 --capture cuda-profiler
if command -v mpirun >/dev/null && [[ -x $bundle/bin/mpi_jacobi ]] &&
  [[ $(ldd "$bundle/bin/mpi_jacobi") != *'not found'* ]]; then
  step mpi_jacobi profile_gpu mpi_jacobi \
    mpirun -n 4 --oversubscribe --allow-run-as-root -x LD_LIBRARY_PATH "$bundle/bin/mpi_jacobi"
else
  echo "skipped  mpi_jacobi, which needs Open MPI"
fi

# Each test needs a process of its own.
mapfile -t tests < <(gpu_test --gtest_list_tests | awk '/\.$/ { suite = $1 } /^ / { print suite $1 }')
step test_list test "${#tests[@]}" -gt 0
for name in "${tests[@]}"; do
  step "$name" timeout 600 gpu_test --gtest_filter="$name"
done

# The benchmark's trace is large, and only its figures matter.
GPUPROF_OUTPUT=launch_bench.gpuprof step launch_bench timeout 300 launch_bench
rm -f launch_bench.gpuprof
sed 's/^/         /' launch_bench.log

echo "$failures failed. The logs and traces are in $PWD."
((failures == 0))

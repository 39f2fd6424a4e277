#!/usr/bin/env bash
# make_gpu_bundle.sh BUILD OUT: gathers the GPU checks into a folder that runs on
# a machine with nothing but a driver and a CUDA toolkit.
set -euo pipefail
build=$1
out=$2
limit_mb=40

if [[ ! -x $build/bin/gpu_test ]]; then
  echo "The bundle needs nvcc, and the build found none." >&2
  exit 1
fi

rm -rf "$out"
mkdir -p "$out/bin" "$out/lib"
cp "$(dirname "$0")/run_gpu_bundle.sh" "$out/run"
for program in gpuprof gpu_test cpu_pipeline multi_gpu mpi_jacobi launch_bench telemetry_bench cuda_program; do
  [[ -x $build/bin/$program ]] || continue
  cp "$build/bin/$program" "$out/bin/"
  # MPI has to be that machine's own, to match its mpirun.
  [[ $program == mpi_jacobi ]] && continue
  ldd "$build/bin/$program" | awk '$3 ~ /^\// { print $1, $3 }' |
    while read -r name path; do
      case $name in
        libc.so* | libm.so* | libdl.so* | libpthread.so* | librt.so* | libcuda.so*) ;;
        libstdc++.so* | libgcc_s.so*) ;;
        *) cp -L "$path" "$out/lib/$name" ;;
      esac
    done
done
cp -L "$build"/lib/{libgpuprof_os.so,libgpuprof_preload.so,libgpuprof_mpi.so.0} "$out/lib/"
strip --strip-unneeded "$out"/bin/* "$out"/lib/libgpuprof*

size_mb=$(du -sm "$out" | cut -f1)
if ((size_mb >= limit_mb)); then
  echo "$out takes $size_mb MB, which is over the limit of $limit_mb MB." >&2
  exit 1
fi
echo "Made $out ($size_mb MB). Copy it to a machine with a GPU, and run its ./run."

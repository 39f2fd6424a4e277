#!/usr/bin/env bash
# make_gpu_bundle.sh BUILD OUT [PYTHON...]: copies the GPU checks (tests/gpu/bundle) and
# their binaries into the folder OUT, which needs only a driver, Python and CUPTI to run.
# It includes the Python module of the build, and compiles another for each PYTHON.
set -euo pipefail
source=$(dirname "$(readlink -f "$0")")/..
build=$(realpath "$1")
out=$2
package=$out/python/gpuprof
limit_mb=40

if [[ ! -x $build/bin/gpu_test ]]; then
  echo "The bundle needs nvcc, and the build found none." >&2
  exit 1
fi

rm -rf "$out"
mkdir -p "$package"/{bin,lib}
cp -r "$source"/tests/gpu/bundle/{checks,jobs} "$out/"
cp "$source/bench/torch_bench.py" "$out/jobs/"
install "$source/tests/gpu/bundle/run.py" "$out/run"
cp -r "$source"/bindings/python/gpuprof/* "$build"/python/gpuprof/_core.*.so "$package/"

for program in gpuprof gpu_test cuda_program raw_buffers telemetry_bench; do
  cp "$build/bin/$program" "$package/bin/"
  ldd "$build/bin/$program" | awk '$3 ~ /^\// { print $1, $3 }' |
    while read -r name path; do
      case $name in
        libc.so* | libm.so* | libdl.so* | libpthread.so* | librt.so* | libcuda.so*) ;;
        libstdc++.so* | libgcc_s.so*) ;;
        *) cp -L "$path" "$package/lib/$name" ;;
      esac
    done
done
cp -L "$build"/lib/lib{bundle_workloads.so,gpuprof_{os.so,preload.so,mpi.so.0}} "$package/lib/"
cp -r "$build/lib/gpuprof" "$package/lib/"

nanobind=$(echo "$source"/.deps/python/lib/*/site-packages/nanobind)
for python in "${@:3}"; do
  read -r headers suffix < <("$python" -c \
    'import sysconfig as s; print(s.get_path("include"), s.get_config_var("EXT_SUFFIX"))')
  g++ -std=c++20 -O2 -DNDEBUG -shared -fPIC -fvisibility=hidden -fno-strict-aliasing \
    -DNB_DOMAIN=gpuprof -I"$headers" -I"$source/include" -I"$nanobind/include" \
    -I"$nanobind/ext/robin_map/include" "$nanobind/src/nb_combined.cpp" \
    "$source"/bindings/python/{core,events,scope,torch_*}.cc -L"$build/lib" -lgpuprof \
    -o "$package/_core$suffix"
done

strip --strip-unneeded "$package"/bin/* "$package"/lib/libgpuprof* "$package"/_core.*.so
# Replace the RPATHs, so that the copies load nothing from the build folder.
for file in "$package"/bin/* "$package"/lib/libgpuprof* "$package"/_core.*.so; do
  # shellcheck disable=SC2016 # The dynamic loader expands $ORIGIN.
  patchelf --set-rpath '$ORIGIN/lib:$ORIGIN/../lib' "$file"
done

size_mb=$(du -sm "$out" | cut -f1)
if ((size_mb >= limit_mb)); then
  echo "$out takes $size_mb MB, which is over the limit of $limit_mb MB." >&2
  exit 1
fi
echo "Made $out ($size_mb MB). Copy it to a machine with a GPU, and run its ./run."

#!/usr/bin/env bash
# make_release.sh OUT: builds the archive and the wheel for glibc 2.28 into the folder OUT.
# Run it through `./dev release`, which provides the compilers.
#
# RHEL 8 has the libstdc++ of GCC 8, which is too old for C++20. So libstdc++ is linked
# statically, and every C++ dependency is built here as a static library.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$(realpath -m "$1")
conda=$GPUPROF_CONDA_PREFIX
sources=${GPUPROF_SOURCES_DIR:-$PWD/.deps/sources}
built=$PWD/.deps/release-libraries
licenses=$PWD/build/release-licenses
CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL CMAKE_GENERATOR=Ninja

build_prometheus() {
  [[ -e $built/lib/libcivetweb.a ]] && return
  # The archive of prometheus-cpp lacks this git submodule.
  rm -rf "$sources/prometheus-cpp/3rdparty/civetweb"
  ln -s ../../civetweb "$sources/prometheus-cpp/3rdparty/civetweb"
  cmake -S "$sources/prometheus-cpp" -B build/release-prometheus --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX="$built" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DENABLE_PUSH=OFF -DENABLE_TESTING=OFF
  cmake --build build/release-prometheus --target install
  # `gpuprof view` uses the copy of CivetWeb that is inside that library.
  install -m 644 "$sources/civetweb/include/civetweb.h" "$built/include"
  ln -sf libprometheus-cpp-pull.a "$built/lib/libcivetweb.a"
}

build_otf2() {
  [[ -e $built/lib/libotf2.a ]] && return
  mkdir -p build/release-otf2
  (
    cd build/release-otf2
    "$sources/otf2/configure" --quiet --prefix="$built" --disable-shared --with-pic \
      --disable-dependency-tracking PYTHON=: PYTHON_FOR_GENERATOR=:
    make --silent --jobs="$CMAKE_BUILD_PARALLEL_LEVEL" install
  )
}

# Collects the licenses of what the artefacts carry. CMake adds those of the sources that it
# fetches itself.
collect_licenses() {
  rm -rf "$licenses"
  install -D -m 644 -t "$licenses/prometheus-cpp" "$sources/prometheus-cpp/LICENSE"
  install -D -m 644 -t "$licenses/civetweb" "$sources/civetweb/LICENSE.md"
  install -D -m 644 -t "$licenses/otf2" "$sources/otf2/COPYING"
  install -D -m 644 -t "$licenses/libstdcxx" "$conda"/share/licenses/libstdc++/*
  python scripts/copy_conda_licenses.py "$conda" "$licenses" \
    bzip2 cli11 elfutils liblzma libsqlite rapidjson zstd
}

# The options of both builds. With equal flags, the second gets its objects from ccache.
options=(
  -DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG" -DCMAKE_INSTALL_LIBDIR=lib
  -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON -DGPUPROF_BUILD_SAMPLES=OFF
  -DGPUPROF_STATIC_LIBSTDCXX=ON -DGPUPROF_LICENSES_DIR="$licenses"
  -DGPUPROF_OPENMPI_INCLUDE_DIR="$PWD/.deps/openmpi/include"
  -DGPUPROF_MPICH_INCLUDE_DIR="$PWD/.deps/mpi-abi/include"
  # Fetch libiberty, whose source has its license.
  -DGPUPROF_IBERTY_LIBRARY=OFF)
# By default, mpicxx would add the conda environment to the RPATH of gpuprof-mpi.
export OMPI_LDFLAGS=-L$conda/lib OMPI_CXX=$conda/bin/g++
export CMAKE_PREFIX_PATH=$built

build_archive() {
  cmake -B build/release-archive "${options[@]}" -DCPACK_STRIP_FILES=ON | tee build/release-archive.log
  # A release has every feature, whatever this machine has installed.
  if grep -E '^--   off ' build/release-archive.log | grep -vE 'off  (Python|Samples|Benchmarks|Tests):'; then
    echo "The release would lack the features above." >&2
    exit 1
  fi
  cmake --build build/release-archive
  (cd build/release-archive && rm -f ./*.tar.gz && cpack -G TGZ && mv ./*.tar.gz "$out")
}

build_wheel() {
  rm -rf build/release-wheel
  GPUPROF_STABLE_ABI=1 python -m pip wheel --no-deps --wheel-dir build/release-wheel \
    "${options[@]/#/--config-settings=cmake.args=}" .
  .deps/venv/bin/auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat \
    --wheel-dir "$out" build/release-wheel/*.whl
}

mkdir -p "$out"
rm -f "$out"/gpuprof-*
for name in prometheus-cpp civetweb otf2; do
  cmake -DNAME=$name -DGPUPROF_SOURCES_DIR="$sources" -P cmake/Fetch.cmake
done
build_prometheus
build_otf2
collect_licenses
build_archive
build_wheel
ls -l "$out"

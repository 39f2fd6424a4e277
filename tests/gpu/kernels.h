// Launchers for the GPU tests' kernels, so that the tests themselves compile
// without nvcc. The constants are the kernels' demangled names.
#ifndef GPUPROF_TESTS_GPU_KERNELS_H_
#define GPUPROF_TESTS_GPU_KERNELS_H_

#include <cuda_runtime_api.h>

namespace gpuprof::test {

inline constexpr char kFillName[] = "FillKernel(int*)";

// Launches a kernel in a scope named "fill". The kernel writes
// grid.x * threads ints to `values`.
void Fill(int* values, dim3 grid, int threads, size_t shared_bytes = 0,
          cudaStream_t stream = nullptr);

inline constexpr char kTriadName[] =
    "TriadKernel(float*, float const*, float const*)";

// Launches a[i] = 3 b[i] + c[i], which is one FMA and 12 bytes per element.
// `arrays` holds a, b and c one after another, with `count` elements each.
// `count` must be a multiple of the block size, 256.
void Triad(float* arrays, int count);

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_GPU_KERNELS_H_

#ifndef GPUPROF_TESTS_GPU_KERNELS_H_
#define GPUPROF_TESTS_GPU_KERNELS_H_

#include <cuda_runtime_api.h>

namespace gpuprof::test {

inline constexpr char kFillName[] = "FillKernel(int*)";

// Writes one int for each thread of the first row of blocks, in a scope "fill".
void Fill(int* values, dim3 grid, int threads, size_t shared_bytes = 0,
          cudaStream_t stream = nullptr);

inline constexpr char kTriadName[] =
    "TriadKernel(float*, float const*, float const*)";

// One FMA and 12 bytes for each place in three arrays that lie in a row.
void Triad(float* arrays, int count);

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_GPU_KERNELS_H_

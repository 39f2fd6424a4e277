// The two CUDA kernels of the GPU tests, and their launchers: FillKernel writes
// each thread's index to an array, and TriadKernel is the STREAM triad.
#include "gpuprof/gpuprof.hpp"
#include "kernels.h"

// Checks that gpuprof's macros compile in a __host__ __device__ function. They
// expand to nothing in device code.
static __host__ __device__ int ValueAt(unsigned index) {
  GPUPROF_FUNCTION();
  GPUPROF_COUNTER("index", index);
  return static_cast<int>(index);
}

static __global__ void FillKernel(int* values) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = ValueAt(index);
}

static __global__ void TriadKernel(float* a, const float* b, const float* c) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  a[index] = fmaf(b[index], 3.0F, c[index]);
}

namespace gpuprof::test {

void Triad(float* arrays, int count) {
  TriadKernel<<<count / 256, 256>>>(arrays, arrays + count,
                                    arrays + count + count);
}

void Fill(int* values, dim3 grid, int threads, size_t shared_bytes,
          cudaStream_t stream) {
  GPUPROF_SCOPE("fill");
  FillKernel<<<grid, threads, shared_bytes, stream>>>(values);
}

}  // namespace gpuprof::test

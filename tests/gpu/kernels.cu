#include "gpuprof/gpuprof.hpp"
#include "kernels.h"

// The macros vanish from the device's half of such a function.
static __host__ __device__ int ValueAt(unsigned index) {
  GPUPROF_FUNCTION();
  GPUPROF_COUNTER("index", index);
  return static_cast<int>(index);
}

static __global__ void FillKernel(int* values) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = ValueAt(index);
}

namespace gpuprof::test {

void Fill(int* values, dim3 grid, int threads, size_t shared_bytes,
          cudaStream_t stream) {
  GPUPROF_SCOPE("fill");
  FillKernel<<<grid, threads, shared_bytes, stream>>>(values);
}

}  // namespace gpuprof::test

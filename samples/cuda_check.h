// Ends the program with a message if a CUDA call fails.
#ifndef GPUPROF_SAMPLES_CUDA_CHECK_H_
#define GPUPROF_SAMPLES_CUDA_CHECK_H_

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CUDA_CHECK(call) CheckCuda((call), #call)

inline void CheckCuda(cudaError_t result, const char* call) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(result));
  std::exit(EXIT_FAILURE);
}

#endif  // GPUPROF_SAMPLES_CUDA_CHECK_H_

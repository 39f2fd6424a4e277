// A CUDA program with NVTX ranges that does not link gpuprof. It launches 10
// kernels, 3 of them between cudaProfilerStart and cudaProfilerStop. With any
// argument it first forks a child that does the same.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <vector>

static __global__ void Scale(float* data) { data[threadIdx.x] *= 2; }

int main(int argc, char** /*argv*/) {
  nvtxMarkA("before CUDA");
  if (argc > 1 && fork() != 0) {
    int status = 1;
    if (wait(&status) < 0 || status != 0) return 2;
  }
  std::vector<float> host(1 << 16);
  const size_t bytes = host.size() * sizeof(float);
  float* data = nullptr;
  cudaStream_t stream = nullptr;
  if (cudaMalloc(&data, bytes) != cudaSuccess) return 1;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  nvtxNameCudaStreamA(stream, "compute");
  cudaMemcpy(data, host.data(), bytes, cudaMemcpyHostToDevice);
  for (int step = 0; step < 10; ++step) {
    if (step == 4 || step == 8) cudaProfilerStart();
    nvtxRangePushA("step");
    Scale<<<8, 32, 0, stream>>>(data);
    cudaStreamSynchronize(stream);
    nvtxRangePop();
    if (step == 5 || step == 8) cudaProfilerStop();
  }
  return cudaFree(data) == cudaSuccess ? 0 : 1;
}

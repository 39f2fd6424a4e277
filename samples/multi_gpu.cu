// Shows how to profile several GPUs and streams with gpuprof, using
// data-parallel gradient descent on all GPUs. Each GPU has a compute stream and
// a copy stream, and sends its gradient to its neighbour with a peer copy. On a
// machine with one GPU, two replicas share it.
//
//   ./multi_gpu && gpuprof stats multi_gpu.*.gpuprof
#include <algorithm>
#include <cstdio>
#include <gpuprof/gpuprof.hpp>
#include <vector>

#include "cuda_check.h"

namespace {

constexpr int kSteps = 20;
constexpr int kCount = 1 << 20;
constexpr size_t kBytes = kCount * sizeof(float);
constexpr int kThreads = 256;
constexpr int kBlocks = kCount / kThreads;

__device__ unsigned Index() { return blockIdx.x * blockDim.x + threadIdx.x; }

}  // namespace

static __global__ void Predict(const float* weights, const float* inputs,
                               float* outputs) {
  outputs[Index()] = weights[Index()] * inputs[Index()];
}

// The gradient of the loss (output - 2 input)^2 / 2 with respect to the weight.
static __global__ void Gradient(const float* inputs, const float* outputs,
                                float* gradient) {
  gradient[Index()] =
      (outputs[Index()] - 2 * inputs[Index()]) * inputs[Index()];
}

static __global__ void Descend(const float* own, const float* received,
                               float* weights) {
  weights[Index()] -= 0.25F * (own[Index()] + received[Index()]);
}

namespace {

// One copy of the model, with its streams, events and device arrays.
struct Replica {
  int device = 0;
  cudaStream_t compute = nullptr;
  cudaStream_t copy = nullptr;
  cudaEvent_t uploaded = nullptr;
  cudaEvent_t gradient_ready = nullptr;
  cudaEvent_t gradient_sent = nullptr;
  float* weights = nullptr;
  float* inputs = nullptr;
  float* outputs = nullptr;
  float* gradient = nullptr;
  float* received = nullptr;
};

Replica SetUp(int device, int neighbour) {
  Replica r;
  r.device = device;
  CUDA_CHECK(cudaSetDevice(device));
  int reachable = 0;
  if (neighbour != device) {
    CUDA_CHECK(cudaDeviceCanAccessPeer(&reachable, device, neighbour));
  }
  if (reachable != 0) CUDA_CHECK(cudaDeviceEnablePeerAccess(neighbour, 0));
  for (cudaStream_t* stream : {&r.compute, &r.copy}) {
    CUDA_CHECK(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
  }
  for (cudaEvent_t* event :
       {&r.uploaded, &r.gradient_ready, &r.gradient_sent}) {
    CUDA_CHECK(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  }
  for (float** array :
       {&r.weights, &r.inputs, &r.outputs, &r.gradient, &r.received}) {
    CUDA_CHECK(cudaMalloc(array, kBytes));
  }
  CUDA_CHECK(cudaMemsetAsync(r.weights, 0, kBytes, r.compute));
  return r;
}

void ComputeGradient(const Replica& r, const float* batch) {
  CUDA_CHECK(cudaSetDevice(r.device));
  {
    GPUPROF_SCOPE("upload", r.device);
    CUDA_CHECK(cudaMemcpyAsync(r.inputs, batch, kBytes, cudaMemcpyHostToDevice,
                               r.copy));
    CUDA_CHECK(cudaEventRecord(r.uploaded, r.copy));
  }
  {
    GPUPROF_SCOPE("forward", r.device);
    CUDA_CHECK(cudaStreamWaitEvent(r.compute, r.uploaded));
    Predict<<<kBlocks, kThreads, 0, r.compute>>>(r.weights, r.inputs,
                                                 r.outputs);
  }
  {
    GPUPROF_SCOPE("backward", r.device);
    Gradient<<<kBlocks, kThreads, 0, r.compute>>>(r.inputs, r.outputs,
                                                  r.gradient);
    CUDA_CHECK(cudaEventRecord(r.gradient_ready, r.compute));
  }
}

void ExchangeAndUpdate(const Replica& from, const Replica& to) {
  {
    GPUPROF_SCOPE("exchange", from.device);
    CUDA_CHECK(cudaSetDevice(from.device));
    CUDA_CHECK(cudaStreamWaitEvent(from.copy, from.gradient_ready));
    CUDA_CHECK(cudaMemcpyPeerAsync(to.received, to.device, from.gradient,
                                   from.device, kBytes, from.copy));
    CUDA_CHECK(cudaEventRecord(from.gradient_sent, from.copy));
  }
  GPUPROF_SCOPE("update", to.device);
  CUDA_CHECK(cudaSetDevice(to.device));
  CUDA_CHECK(cudaStreamWaitEvent(to.compute, from.gradient_sent));
  Descend<<<kBlocks, kThreads, 0, to.compute>>>(to.gradient, to.received,
                                                to.weights);
  CUDA_CHECK(cudaGetLastError());
}

// Returns the first weight, which should approach 2.
float Step(const std::vector<Replica>& replicas, const float* batch) {
  GPUPROF_SCOPE("step");
  for (const Replica& replica : replicas) ComputeGradient(replica, batch);
  for (size_t i = 0; i < replicas.size(); ++i) {
    ExchangeAndUpdate(replicas[i], replicas[(i + 1) % replicas.size()]);
  }
  GPUPROF_SCOPE("wait");
  for (const Replica& replica : replicas) {
    CUDA_CHECK(cudaStreamSynchronize(replica.compute));
  }
  float weight = 0;
  CUDA_CHECK(cudaMemcpy(&weight, replicas[0].weights, sizeof(weight),
                        cudaMemcpyDeviceToHost));
  return weight;
}

}  // namespace

int main() {
  gpuprof::start();
  int gpus = 0;
  float* batch = nullptr;
  std::vector<Replica> replicas;
  {
    GPUPROF_SCOPE("set up");
    CUDA_CHECK(cudaGetDeviceCount(&gpus));
    CUDA_CHECK(cudaHostAlloc(&batch, kBytes, cudaHostAllocPortable));
    std::fill_n(batch, kCount, 1.0F);
    for (int i = 0; i < std::max(gpus, 2); ++i) {
      replicas.push_back(SetUp(i % gpus, (i + 1) % gpus));
    }
  }
  float weight = 0;
  GPUPROF_STEP();
  for (int step = 0; step < kSteps; ++step) {
    weight = Step(replicas, batch);
    GPUPROF_COUNTER("weight", weight);
    GPUPROF_STEP();
  }
  gpuprof::stop();
  std::printf("weight after %d steps on %d GPUs: %.4f\n", kSteps, gpus, weight);
}

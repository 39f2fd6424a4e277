// GPU work with known answers, for a real GPU and for the simulator. Python
// calls these through ctypes, so that torch.profiler can watch them too. Each
// ends the process if CUDA fails.
#ifndef GPUPROF_TESTS_GPU_BUNDLE_WORKLOADS_H_
#define GPUPROF_TESTS_GPU_BUNDLE_WORKLOADS_H_

#include <cstdint>

extern "C" {

// Comes first. Returns whether the GPU is the simulator's.
bool SetUpGpu();
void Synchronize();

// Launches the kernel "empty" from each thread, on a stream of its own, and
// waits.
void LaunchEmpty(int threads, int launches_per_thread, int blocks);
// Launches the kernel "work" or "stuck", which runs for so long.
void LaunchWork(int64_t duration_ns);
void LaunchStuck(int64_t duration_ns);
void CopyToGpu(int64_t bytes);

// There is one graph, of so many empty kernels. Replaying it waits.
void CaptureGraph(int kernels);
void ReplayGraph(int times);
}

#endif  // GPUPROF_TESTS_GPU_BUNDLE_WORKLOADS_H_

// GPU work with known counts and durations, for a real GPU and for the
// simulator. The bundle's Python jobs call these functions through ctypes, so
// that torch.profiler can record them too. Each ends the process if a CUDA call
// fails.
//
// The bundle is the directory of tests that `./dev gpu-bundle` builds for
// copying to a machine with a GPU; see docs/testing.md.
#ifndef GPUPROF_TESTS_GPU_BUNDLE_WORKLOADS_H_
#define GPUPROF_TESTS_GPU_BUNDLE_WORKLOADS_H_

#include <cstdint>

extern "C" {

// Must be called first. Returns whether the GPU is simulated.
bool SetUpGpu();
void Synchronize();

// Launches the kernel "empty" from up to four threads, each on its own stream,
// and waits for those streams.
void LaunchEmpty(int threads, int launches_per_thread, int blocks);
// These launch the kernel "work" or "stuck", which runs for `duration_ns`.
void LaunchWork(int64_t duration_ns);
void LaunchStuck(int64_t duration_ns);
void CopyToGpu(int64_t bytes);

// CaptureGraph replaces the current graph with one of `kernels` empty kernels.
// ReplayGraph launches that graph and waits for it.
void CaptureGraph(int kernels);
void ReplayGraph(int times);
}

#endif  // GPUPROF_TESTS_GPU_BUNDLE_WORKLOADS_H_

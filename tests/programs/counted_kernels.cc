// counted_kernels CASE [ARGS]: runs kernels on the simulator, for the tests of
// hardware counters, CPU samples and source lines in tests/e2e. Those tests
// look for the function names Prepare and Overlap, and for the lines marked
// "waits" and "faults". main() lists the cases. Only "cubin" takes ARGS: the
// path of a cubin and the name of a kernel in it.
#include <chrono>
#include <fstream>
#include <gpuprof/gpuprof.hpp>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "sim/machine.h"

namespace {

using nvsim::ApiCall;

void Launch(const std::string& name, uint32_t stream = 0) {
  nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"),
                {.name = name, .grid = {1000, 1, 1}, .block = {256, 1, 1}},
                stream);
}

// Launches on streams 7 and 8 of context 1 and stream 9 of context 2, and then
// resets the second GPU. The launches include an NCCL kernel and one inside a
// graph capture, for which gpuprof must not collect hardware counters.
void Mix() {
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  for (int i = 0; i < 4; ++i) {
    Launch("_ZN4blas5triadEPf");
    Launch("other", stream);
    Launch("ncclDevKernel_AllReduce");
  }
  nvsim::BeginCapture(ApiCall("cudaStreamBeginCapture_v10000"), stream);
  Launch("captured", stream);
  const uint32_t graph =
      nvsim::EndCapture(ApiCall("cudaStreamEndCapture_v10000"), stream);
  nvsim::LaunchGraph(ApiCall("cudaGraphLaunch_v10000"), graph, stream);
  nvsim::SetDevice(1);
  Launch("other");
  std::this_thread::sleep_for(std::chrono::milliseconds(150));
  const ApiCall reset("cudaDeviceReset_v3020");
  nvsim::ResetDevice();
}

void FromThreads() {
  std::vector<std::jthread> threads;
  for (const char* name : {"first", "second", "nccl"}) {
    threads.emplace_back([name] {
      for (int i = 0; i < 200; ++i) Launch(name);
    });
  }
}

void FromCubin(const char* path, const char* kernel) {
  std::stringstream cubin;
  cubin << std::ifstream(path).rdbuf();
  nvsim::GetTracer()->OnModuleLoaded(cubin.str());
  Launch(kernel);
  Launch(kernel);
}

[[gnu::noinline]] void Spin(int64_t steps) {
  for (int64_t i = 0; i < steps; ++i) asm volatile("");
}

[[gnu::noinline]] void Prepare() {
  Spin(200'000'000);
  // The empty asm statements prevent tail calls, so that these functions stay
  // on the stack.
  asm volatile("");
}

[[gnu::noinline]] void Overlap() {
  Spin(50'000'000);
  asm volatile("");
}

// The GPU is busy while the host is in Overlap, and idle while it is in
// Prepare.
void StarveGpu() {
  for (int i = 0; i < 3; ++i) {
    nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"),
                  {.name = "long", .grid = {100'000'000, 1, 1}}, 0);
    Overlap();
    nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));  // waits
    Prepare();
  }
}

// Emits a CPU page fault whose program counter is in this function's caller.
[[gnu::noinline]] void Fault() {
  nvsim::Allocate(ApiCall("cudaMallocManaged_v6000"), 4096, nvsim::kManaged);
  const uint64_t now = nvsim::Now();
  constexpr uint32_t kCpuFault = 3;
  nvsim::Emit(
      {.kind = nvsim::Kind::kUnifiedMemory,
       .subkind = kCpuFault,
       .start = now,
       .end = now,
       .bytes = reinterpret_cast<uint64_t>(__builtin_return_address(0)) - 1});
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string test_case = argv[1];
  gpuprof::start();
  { const ApiCall first("cudaFree_v3020"); }
  if (test_case == "mix") Mix();
  if (test_case == "threads") FromThreads();
  if (test_case == "cubin") FromCubin(argv[2], argv[3]);
  if (test_case == "starve") StarveGpu();
  if (test_case == "fault") Fault();  // faults
  gpuprof::stop();
}

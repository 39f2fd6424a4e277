// Records a small trace on the simulator with each common kind of GPU record.
// With any argument it adds the rare kinds: graphs, events, unified-memory
// counters, peer copies and overhead.
#include <gpuprof/gpuprof.hpp>
#include <vector>

#include "sim/machine.h"

namespace {

using nvsim::ApiCall;

void RareKinds(uint32_t stream) {
  nvsim::BeginCapture(ApiCall("cudaStreamBeginCapture_v10000"), stream);
  nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"), {.name = "captured"},
                stream);
  const uint32_t graph =
      nvsim::EndCapture(ApiCall("cudaStreamEndCapture_v10000"), stream);
  nvsim::LaunchGraph(ApiCall("cudaGraphLaunch_v10000"), graph, stream);
  const uint32_t event = nvsim::CreateEvent();
  nvsim::RecordEvent(ApiCall("cudaEventRecord_v3020"), event, stream);
  nvsim::WaitForEvent(ApiCall("cudaStreamWaitEvent_v3020"), event, 0);
  const auto emit = [](nvsim::Kind kind, uint32_t subkind) {
    const uint64_t now = nvsim::Now();
    nvsim::Emit({.kind = kind,
                 .subkind = subkind,
                 .start = now - 1000,
                 .end = now,
                 .bytes = 4096,
                 .address = 8192,
                 .source_device = 0,
                 .destination_device = 1});
  };
  // CUPTI's unified-memory counter kinds 1 to 8, which cover migrations,
  // faults, thrashing, throttling and remote maps.
  for (uint32_t counter = 1; counter <= 8; ++counter) {
    emit(nvsim::Kind::kUnifiedMemory, counter);
  }
  // The subkinds are CUPTI's numbers. 10 is a peer-to-peer copy.
  emit(nvsim::Kind::kPeerMemcpy, 10);
  emit(nvsim::Kind::kOverhead, 1);
  nvsim::Emit({.name = "without times", .complete_at_once = true});
  nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));
}

}  // namespace

int main(int argc, char** /*argv*/) {
  constexpr size_t kBytes = 4096;
  gpuprof::start();
  nvsim::Initialise();
  std::vector<char> host(kBytes);
  const uint32_t stream = nvsim::CreateStream(/*non_blocking=*/true);
  for (const nvsim::Memory kind : {nvsim::kDevice, nvsim::kManaged}) {
    GPUPROF_SCOPE("round");
    const gpuprof::Range range("range");
    void* memory = nvsim::Allocate(ApiCall("cudaMalloc_v3020"), kBytes, kind);
    nvsim::Fill(ApiCall("cudaMemset_v3020"), memory, 0, kBytes, stream);
    nvsim::Launch(ApiCall("cudaLaunchKernel_v7000"), {.name = "_Z3addIfEvPT_"},
                  stream);
    nvsim::Copy(ApiCall("cudaMemcpy_v3020"), host.data(), memory, kBytes,
                stream,
                /*asynchronous=*/false);
    nvsim::SynchronizeDevice(ApiCall("cudaDeviceSynchronize_v3020"));
    nvsim::Free(ApiCall("cudaFree_v3020"), memory);
    gpuprof::flush();
  }
  if (argc > 1) RareKinds(stream);
}

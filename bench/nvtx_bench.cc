// Measures the cost of NVTX ranges. The program does not link gpuprof; run.sh
// runs it under `gpuprof run` and under Nsight Systems.
#include <nvtx3/nvToolsExt.h>

#include "floor.h"

namespace gpuprof::bench {
namespace {

// A registered string is the cheapest way to name a range.
void NvtxRegistered(benchmark::State& state) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("bench");
  if (domain == nullptr) state.SkipWithError("no tool is recording");
  nvtxEventAttributes_t range = {};
  range.version = NVTX_VERSION;
  range.size = sizeof(range);
  range.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  range.message.registered = nvtxDomainRegisterStringA(domain, "scope");
  CompareWithFloor(state, [&](int /*i*/) {
    nvtxDomainRangePushEx(domain, &range);
    nvtxDomainRangePop(domain);
  });
}

void NvtxText(benchmark::State& state) {
  CompareWithFloor(state, [&](int /*i*/) {
    nvtxRangePushA("forward pass");
    nvtxRangePop();
  });
}

void NvtxStartEnd(benchmark::State& state) {
  CompareWithFloor(
      state, [&](int /*i*/) { nvtxRangeEnd(nvtxRangeStartA("request")); });
}

BENCHMARK(NvtxRegistered)->Apply(Runs<400'000>);
BENCHMARK(NvtxText)->Apply(Runs<400'000>);
BENCHMARK(NvtxStartEnd)->Apply(Runs<400'000>);

}  // namespace
}  // namespace gpuprof::bench

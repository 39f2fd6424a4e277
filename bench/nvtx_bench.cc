// An NVTX range with a registered name, its cheapest form. run.sh runs this
// under Nsight Systems.
#include <nvtx3/nvToolsExt.h>

#include "floor.h"

namespace gpuprof::bench {
namespace {

void NsightSystemsRange(benchmark::State& state) {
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

BENCHMARK(NsightSystemsRange)->Apply(Runs<400'000>);

}  // namespace
}  // namespace gpuprof::bench

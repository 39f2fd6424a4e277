// A range may have a payload at only one of its ends, as those of NCCL's
// ncclCommInitRank do. So these calls count even in a build that reads none.
#include "record/sources/nvtx/payload_module.h"

#include "record/recorder/pushed_scopes.h"
#include "record/sources/nvtx/events.h"
#include "record/sources/sources.h"

namespace gpuprof::nvtx {
namespace {

int PushUnread(nvtxDomainHandle_t domain, const void* /*data*/,
               size_t /*count*/) {
  return Event().Push(StyleOf(domain));
}

int PopUnread(nvtxDomainHandle_t domain, const void* /*data*/,
              size_t /*count*/) {
  return recorder::PopScope(StyleOf(domain));
}

void EndUnread(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range,
               const void* /*data*/, size_t /*count*/) {
  recorder::EndRange(range);
}

void InjectPayloadModule(const PayloadModule& module) {
  if (module.id != PayloadModule::kId || module.segment_count == 0 ||
      !PayloadModule::Knows(module.layout)) {
    return;
  }
  const PayloadSlots& slots = module.segments[0];
  slots.Fill(PayloadSlots::kPush, PushUnread);
  slots.Fill(PayloadSlots::kPop, PopUnread);
  slots.Fill(PayloadSlots::kEnd, EndUnread);
#ifdef GPUPROF_HAVE_NVTX_PAYLOADS
  InjectReadersOfPayloads(slots);
#endif
}

}  // namespace
}  // namespace gpuprof::nvtx

int gpuprof::sources::InjectIntoNvtxExtension(void* module) {
  if (module != nullptr) {
    nvtx::InjectPayloadModule(*static_cast<const nvtx::PayloadModule*>(module));
  }
  return 1;
}

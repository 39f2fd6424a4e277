// Installs gpuprof in the function table of NVTX's payload extension, whose
// calls attach a payload (a struct) to an event.
//
// A range may have a payload at one end and none at the other. For example,
// NCCL begins the range of ncclCommInitRank with a plain push, and ends it with
// a pop that has a payload. Ignoring such calls would unbalance the ranges, so
// pushes, pops and ends with payloads are handled even in a build that cannot
// decode payloads.
#include "record/sources/nvtx/payload_module.h"

#include "record/recorder/pushed_scopes.h"
#include "record/sources/nvtx/events.h"
#include "record/sources/sources.h"

namespace gpuprof::nvtx {
namespace {

int PushIgnoringPayload(nvtxDomainHandle_t domain, const void* /*data*/,
                        size_t /*count*/) {
  // An empty event is not recorded, but gives the later pop its match.
  return Event().Push(StyleOf(domain));
}

int PopIgnoringPayload(nvtxDomainHandle_t domain, const void* /*data*/,
                       size_t /*count*/) {
  return recorder::PopScope(StyleOf(domain));
}

void EndIgnoringPayload(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t range,
                        const void* /*data*/, size_t /*count*/) {
  recorder::EndRange(range);
}

void InjectPayloadModule(const PayloadModule& module) {
  if (module.id != PayloadModule::kId || module.segment_count == 0 ||
      !PayloadModule::IsSupported(module.compat_id)) {
    return;
  }
  const PayloadSlots& slots = module.segments[0];
  slots.Fill(PayloadSlots::kPush, PushIgnoringPayload);
  slots.Fill(PayloadSlots::kPop, PopIgnoringPayload);
  slots.Fill(PayloadSlots::kEnd, EndIgnoringPayload);
#ifdef GPUPROF_HAVE_NVTX_PAYLOADS
  // Replaces the push and the pop above, and fills the other slots.
  InjectPayloadDecoders(slots);
#endif
}

}  // namespace
}  // namespace gpuprof::nvtx

int gpuprof::sources::InjectIntoNvtxExtension(void* module) {
  const auto* info = static_cast<const nvtx::PayloadModule*>(module);
  if (info != nullptr) nvtx::InjectPayloadModule(*info);
  return 1;
}

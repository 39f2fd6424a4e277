#include "common/telemetry/nvml/xid_watch.h"

namespace gpuprof::telemetry {

XidWatch::~XidWatch() {
  if (events_ != nullptr) device_.nvml().EventSetFree(events_);
}

void XidWatch::Begin() {
  const Nvml& nvml = device_.nvml();
  nvmlEventSet_t events = nullptr;
  if (nvml.EventSetCreate(&events) != NVML_SUCCESS) return;
  if (device_.Ask(nvml.DeviceRegisterEvents, nvmlEventTypeXidCriticalError,
                  events)) {
    events_ = events;
  } else {
    // A failure may leave it unusable.
    nvml.EventSetFree(events);
  }
}

void XidWatch::AddTo(format::Sample& sample, Depth depth) {
  // A fault can set off thousands.
  constexpr int kMaxInSample = 16;
  if (events_ == nullptr) {
    if (depth != Depth::kQuick) Begin();
    return;
  }
  // Also of a GPU that is lost, whose last error says why.
  for (int taken = 0; taken < kMaxInSample; ++taken) {
    nvmlEventData_t event = {};
    const nvmlReturn_t result =
        device_.nvml().EventSetWait_v2(events_, &event, 0);
    if (result == NVML_ERROR_TIMEOUT && taken == 0 && !device_.lost()) {
      sample.Set(format::Metric::kXid, 0);
    }
    if (result != NVML_SUCCESS) return;
    sample.Set(format::Metric::kXid, static_cast<double>(event.eventData));
  }
}

}  // namespace gpuprof::telemetry

// Collects a GPU's Xid errors, the numbered faults that NVIDIA's driver
// reports, by polling an NVML event set once for each telemetry sample.
#include "common/telemetry/nvml/xid_watch.h"

namespace gpuprof::telemetry {

XidWatch::~XidWatch() {
  if (events_ != nullptr) device_.nvml().EventSetFree(events_);
}

void XidWatch::Register() {
  const Nvml& nvml = device_.nvml();
  nvmlEventSet_t events = nullptr;
  if (nvml.EventSetCreate(&events) != NVML_SUCCESS) return;
  if (device_.Query(nvml.DeviceRegisterEvents, nvmlEventTypeXidCriticalError,
                    events)) {
    events_ = events;
  } else {
    // A failed registration may leave the event set unusable.
    nvml.EventSetFree(events);
  }
}

void XidWatch::AddTo(format::Sample& sample, Depth depth) {
  // One fault can trigger thousands of Xid errors.
  constexpr int kMaxPerSample = 16;
  if (events_ == nullptr) {
    if (depth != Depth::kQuick) Register();
    return;
  }
  // Polls a lost GPU too, because its last Xid error explains the loss.
  for (int count = 0; count < kMaxPerSample; ++count) {
    nvmlEventData_t event = {};
    const nvmlReturn_t result =
        device_.nvml().EventSetWait_v2(events_, &event, 0);
    if (result == NVML_ERROR_TIMEOUT && count == 0 && !device_.lost()) {
      sample.Set(format::Metric::kXid, 0);
    }
    if (result != NVML_SUCCESS) return;
    sample.Set(format::Metric::kXid, static_cast<double>(event.eventData));
  }
}

}  // namespace gpuprof::telemetry

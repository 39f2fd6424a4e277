// Collects one GPU's Xid errors, the numbered faults that NVIDIA's driver
// reports. gpus.cc keeps an XidWatch for each GPU. NVML keeps no history, so
// only errors after registration are seen.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_XID_WATCH_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_XID_WATCH_H_

#include "common/format/telemetry.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

// Each GPU has its own NVML event set, so that a broken GPU does not hide the
// errors of the others.
class XidWatch {
 public:
  explicit XidWatch(Device& device) : device_(device) {}
  XidWatch(const XidWatch&) = delete;
  XidWatch& operator=(const XidWatch&) = delete;
  ~XidWatch();

  // Adds the Xid errors since the previous call, or one zero if there were
  // none. Adds nothing until registration with NVML has succeeded, which each
  // call with a `depth` above Depth::kQuick attempts.
  void AddTo(format::Sample& sample, Depth depth);

 private:
  void Register();

  Device& device_;
  nvmlEventSet_t events_ = nullptr;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_XID_WATCH_H_

// The errors that the driver reports of one GPU. It keeps none from before.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_XID_WATCH_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_XID_WATCH_H_

#include "common/format/telemetry.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/nvml/device.h"

namespace gpuprof::telemetry {

// Each GPU has its own set of events, so that a broken one hides no other's.
class XidWatch {
 public:
  explicit XidWatch(Device& device) : device_(device) {}
  XidWatch(const XidWatch&) = delete;
  XidWatch& operator=(const XidWatch&) = delete;
  ~XidWatch();

  // Those since the last call, or zero for none. The first only begins it.
  void AddTo(format::Sample& sample, Depth depth);

 private:
  void Begin();

  Device& device_;
  nvmlEventSet_t events_ = nullptr;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_XID_WATCH_H_

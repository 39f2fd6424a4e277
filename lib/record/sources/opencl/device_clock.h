// Converts the timestamps of one OpenCL device to the host's clock.
// opencl_source.cc keeps one per device, and calls Fit for each finished
// command before ToHost.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_DEVICE_CLOCK_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_DEVICE_CLOCK_H_

#include <algorithm>
#include <cstdint>

#include "common/format/records.h"

namespace gpuprof::opencl {

// The device takes CL_PROFILING_COMMAND_QUEUED during the clEnqueue* call, so
// each command bounds the offset between the clocks:
//   call start - queued <= offset <= call end - queued
// The offset moves only as far as these bounds require. This avoids
// clGetDeviceAndHostTimer, which needs OpenCL 2.1.
class DeviceClock {
 public:
  // `queued_ns` is on the device's clock, and `call` on the host's.
  void Fit(int64_t queued_ns, const format::Span& call) {
    offset_ns_ = std::clamp(offset_ns_, call.start_ns - queued_ns,
                            call.end_ns() - queued_ns);
  }
  [[nodiscard]] int64_t ToHost(int64_t device_ns) const {
    return device_ns + offset_ns_;
  }

 private:
  // The first Fit sets the offset to the lower bound. That is the better
  // estimate: a blocking call ends long after its command was queued, so its
  // upper bound is far too high.
  int64_t offset_ns_ = INT64_MIN;
};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_DEVICE_CLOCK_H_

// Turns one device's times into the host's.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_DEVICE_CLOCK_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_DEVICE_CLOCK_H_

#include <algorithm>
#include <cstdint>

#include "common/format/records.h"

namespace gpuprof::opencl {

// A device stamps a command as queued during the call that enqueues it. So each
// command bounds the offset between the clocks, which moves no more than those
// bounds demand. This needs no timer that only OpenCL 2.1 has.
class DeviceClock {
 public:
  void Fit(int64_t queued_ns, const format::Span& call) {
    offset_ns_ = std::clamp(offset_ns_, call.start_ns - queued_ns,
                            call.end_ns() - queued_ns);
  }
  [[nodiscard]] int64_t ToHost(int64_t device_ns) const {
    return device_ns + offset_ns_;
  }

 private:
  // It starts from the lower bound, which a blocking call does not widen.
  int64_t offset_ns_ = INT64_MIN;
};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_DEVICE_CLOCK_H_

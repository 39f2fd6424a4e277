// Tests the mapping of an OpenCL device's clock to host time, against a
// simulated device clock whose true offset and drift are known.
#include "record/sources/opencl/device_clock.h"

#include <gtest/gtest.h>

namespace gpuprof::opencl {
namespace {

// The device's clock is an hour ahead, and drifts by +100 or -100 ppm. The
// device timestamps each command 2 us into its enqueue call. A call takes 5 us,
// and every tenth call 1 ms. Fit takes the device's timestamp, and the call's
// {start, duration} on the host.
TEST(DeviceClock, ErrorStaysBelowTheDurationOfAnEnqueueCall) {
  for (const int64_t drift : {-10'000, 10'000}) {
    DeviceClock clock;
    for (int64_t i = 0; i < 100'000; ++i) {
      const int64_t host_ns = 1'000'000 + i * 2'000'000;
      const int64_t device_ns = 3'600'000'000'000 + host_ns + host_ns / drift;
      clock.Fit(device_ns, {host_ns - 2000, i % 10 == 0 ? 1'000'000 : 5000});
      // A call ends 3 us after the timestamp, which bounds the error. A 1 ms
      // call gives no useful bound, so there the error may also include the
      // drift since the previous command: 100 ppm of 2 ms, or 200 ns.
      ASSERT_LE(std::abs(clock.ToHost(device_ns) - host_ns), 3200) << i;
    }
  }
}

}  // namespace
}  // namespace gpuprof::opencl

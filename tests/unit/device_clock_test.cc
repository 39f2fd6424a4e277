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
      // A call ends 3 us after the timestamp, which bounds the error. A long
      // call gives no useful bound, so 200 ns of drift since the previous
      // command add to it.
      ASSERT_LE(std::abs(clock.ToHost(device_ns) - host_ns), 3200) << i;
    }
  }
}

}  // namespace
}  // namespace gpuprof::opencl

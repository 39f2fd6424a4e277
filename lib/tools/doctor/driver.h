// The few CUDA driver API calls that the tests of `gpuprof doctor` need. They
// are looked up by name in libcuda, so the command builds without CUDA's
// headers.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_DRIVER_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_DRIVER_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "record/sources/cupti/libraries.h"

namespace gpuprof::doctor {

// The kernel name and the copy size by which trial.cc recognises the work of
// Driver::RunTest in a recorded trace.
inline constexpr char kTestKernel[] = "gpuprof_doctor";
inline constexpr uint32_t kTestBytes = 4096;

// Runs small test workloads through the libcuda that cupti::LoadDriver returns.
// Call DeviceNames first.
class Driver {
 public:
  explicit Driver(cupti::Library library) : library_(std::move(library)) {}

  // Initialises CUDA. The names are in the order of the device ordinals.
  [[nodiscard]] absl::StatusOr<std::vector<std::string>> DeviceNames() const;

  // Copies kTestBytes to the device, launches kTestKernel and waits.
  [[nodiscard]] absl::Status RunTest(int ordinal) const;

  // Device memory in the device's primary context. It is never freed.
  struct Buffer {
    int device = 0;
    void* context = nullptr;
    uint64_t address = 0;
    size_t bytes = 0;
  };
  // Also makes the device's primary context current on this thread.
  [[nodiscard]] absl::StatusOr<Buffer> Allocate(int ordinal,
                                                size_t bytes) const;

  struct CopyRate {
    double bytes_per_s = 0;
    bool is_peer_to_peer = false;  // False if the copy went through the host.
  };
  // Times several copies with cuMemcpyPeer, and returns the fastest.
  [[nodiscard]] absl::StatusOr<CopyRate> TimeCopy(const Buffer& from,
                                                  const Buffer& to) const;

 private:
  cupti::Library library_;
};

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_DRIVER_H_

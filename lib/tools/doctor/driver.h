// The little of the driver API that the doctor's test needs, declared here so
// that it builds without CUDA's headers.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_DRIVER_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_DRIVER_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "record/sources/cupti/libraries.h"

namespace gpuprof::doctor {

inline constexpr char kTestKernel[] = "gpuprof_doctor";
inline constexpr uint32_t kTestBytes = 4096;

class Driver {
 public:
  explicit Driver(cupti::Library library) : library_(std::move(library)) {}

  // Initialises CUDA. The names are in the order of the device ordinals.
  [[nodiscard]] absl::StatusOr<std::vector<std::string>> DeviceNames() const;

  // Copies kTestBytes to the device, launches kTestKernel and waits.
  [[nodiscard]] absl::Status RunTest(int ordinal) const;

  // It lasts until the process ends.
  struct Buffer {
    int device = 0;
    void* context = nullptr;
    uint64_t address = 0;
    size_t bytes = 0;
  };
  // Leaves the device's context current.
  [[nodiscard]] absl::StatusOr<Buffer> Allocate(int ordinal,
                                                size_t bytes) const;

  struct Rate {
    double bytes_per_s = 0;
    bool direct = false;
  };
  // The best of a few.
  [[nodiscard]] absl::StatusOr<Rate> TimeCopy(const Buffer& from,
                                              const Buffer& to) const;

 private:
  cupti::Library library_;
};

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_DRIVER_H_

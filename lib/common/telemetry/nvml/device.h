// Makes NVML queries on one GPU. It remembers which queries are unsupported or
// not permitted and does not repeat them, and it detects a lost GPU.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_DEVICE_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_DEVICE_H_

#include <optional>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "common/telemetry/nvml/api.h"

namespace gpuprof::telemetry {

// The type of NVML's 64-bit outputs.
using Count = unsigned long long;  // NOLINT(google-runtime-int): NVML's

// gpus.cc creates one for each GPU, and passes it to the code that reads the
// metrics. `nvml` must outlive it. Not thread-safe.
class Device {
 public:
  // A query for nvmlDeviceGetFieldValues, and its result.
  struct Field {
    unsigned id = 0;     // An NVML_FI_ constant.
    unsigned scope = 0;  // For example, the number of an NVLink.
    std::optional<uint64_t> value;
  };

  // With a null handle, the device is permanently lost.
  Device(const Nvml& nvml, nvmlDevice_t handle)
      : nvml_(nvml), handle_(handle), lost_(handle == nullptr) {}

  [[nodiscard]] const Nvml& nvml() const { return nvml_; }
  [[nodiscard]] nvmlDevice_t handle() const { return handle_; }
  // Whether the GPU has fallen off the bus or needs a reset. All queries then
  // fail without calling NVML, until Retry.
  [[nodiscard]] bool lost() const { return lost_; }
  void Retry() { lost_ = handle_ == nullptr; }

  // Calls function(handle(), arguments...) and returns whether it succeeded.
  // `function` must be a member of nvml(), because its address is the cache
  // key.
  template <typename Function, typename... Arguments>
  bool Query(const Function& function, Arguments... arguments) {
    // The key includes the input arguments, because a function may support one
    // clock, for example, and not another.
    uint64_t packed = 0;
    ((packed = Pack(packed, arguments)), ...);
    const QueryKey key(&function, packed);
    return !lost_ && !unsupported_.contains(key) &&
           CheckResult(key, function(handle_, arguments...));
  }

  // Query for a function whose last parameter receives the result.
  template <typename Result, typename Function, typename... Arguments>
  std::optional<Result> Get(const Function& function, Arguments... arguments) {
    Result result = {};
    return Query(function, arguments..., &result) ? std::optional(result)
                                                  : std::nullopt;
  }

  // Reads all the fields with one NVML call. Unavailable values become nullopt.
  void Read(absl::Span<Field> fields);

 private:
  // A function and its packed arguments, or null and a field's id and scope.
  using QueryKey = std::pair<const void*, uint64_t>;

  // Packs an input argument into `packed`. Pointers are skipped.
  template <typename Argument>
  static uint64_t Pack(uint64_t packed, Argument argument) {
    if constexpr (std::is_pointer_v<Argument>) {
      return packed;
    } else {
      return packed << 16 | static_cast<uint64_t>(argument);
    }
  }
  // Updates lost_ and unsupported_. Returns whether `result` is a success.
  bool CheckResult(const QueryKey& key, nvmlReturn_t result);

  const Nvml& nvml_;
  nvmlDevice_t handle_;
  bool lost_;
  absl::flat_hash_set<QueryKey> unsupported_;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_DEVICE_H_

// Asks one GPU, and not again for what it cannot or may not answer.
#ifndef GPUPROF_LIB_COMMON_TELEMETRY_NVML_DEVICE_H_
#define GPUPROF_LIB_COMMON_TELEMETRY_NVML_DEVICE_H_

#include <optional>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "common/telemetry/nvml/api.h"

namespace gpuprof::telemetry {

using Count = unsigned long long;  // NOLINT(google-runtime-int): NVML's

class Device {
 public:
  struct Field {
    unsigned id = 0;
    unsigned scope = 0;
    std::optional<uint64_t> value;
  };

  // Without a handle it stays lost.
  Device(const Nvml& nvml, nvmlDevice_t handle)
      : nvml_(nvml), handle_(handle), lost_(handle == nullptr) {}

  [[nodiscard]] const Nvml& nvml() const { return nvml_; }
  [[nodiscard]] nvmlDevice_t handle() const { return handle_; }
  // Nothing more is asked of it then, until TryAgain.
  [[nodiscard]] bool lost() const { return lost_; }
  void TryAgain() { lost_ = handle_ == nullptr; }

  // `function` is a member of nvml(). Returns whether it answered.
  template <typename Function, typename... Arguments>
  bool Ask(const Function& function, Arguments... arguments) {
    // A function may know one clock, say, and not another.
    uint64_t which = 0;
    ((which = Mix(which, arguments)), ...);
    const Question question(&function, which);
    return !lost_ && !refused_.contains(question) &&
           Note(question, function(handle_, arguments...));
  }

  // For a function whose last parameter takes the answer.
  template <typename Answer, typename Function, typename... Arguments>
  std::optional<Answer> Get(const Function& function, Arguments... arguments) {
    Answer answer = {};
    return Ask(function, arguments..., &answer) ? std::optional(answer)
                                                : std::nullopt;
  }

  // Sets the values that can be had, with one call.
  void Read(absl::Span<Field> fields);

 private:
  using Question = std::pair<const void*, uint64_t>;

  template <typename Argument>
  static uint64_t Mix(uint64_t so_far, Argument argument) {
    if constexpr (std::is_pointer_v<Argument>) {
      return so_far;
    } else {
      return so_far << 16 | static_cast<uint64_t>(argument);
    }
  }
  bool Note(const Question& question, nvmlReturn_t result);

  const Nvml& nvml_;
  nvmlDevice_t handle_;
  bool lost_;
  absl::flat_hash_set<Question> refused_;
};

}  // namespace gpuprof::telemetry

#endif  // GPUPROF_LIB_COMMON_TELEMETRY_NVML_DEVICE_H_

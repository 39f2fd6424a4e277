// The named arguments of scopes, ranges and marks: their values, the keys that
// have a meaning to gpuprof, and their columns in a trace.
#ifndef GPUPROF_LIB_COMMON_FORMAT_ARGUMENTS_H_
#define GPUPROF_LIB_COMMON_FORMAT_ARGUMENTS_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/ids.h"

namespace gpuprof::format {

// Signature.Type in proto/trace.proto. The values equal those of
// GPUPROF_INTEGER and so on, and the indices of ArgumentValue's alternatives.
enum class ArgumentType : uint8_t { kInteger, kReal, kText, kIntegers };

// A text is shared, because a trace stores it once for many events.
using ArgumentText = std::shared_ptr<const std::string>;
using ArgumentValue =
    std::variant<int64_t, double, ArgumentText, std::vector<int64_t>>;

struct Argument {
  NameId key = 0;
  ArgumentValue value;
};
using Arguments = std::vector<Argument>;

// The key under which reports show a number that has no name.
inline constexpr absl::string_view kUnnamedKey = "value";
// An integer that links an event to a request.
inline constexpr absl::string_view kRequestKey = "request";
// A list of integers: the requests that share a batch.
inline constexpr absl::string_view kBatchKey = "requests";

// On a range of a request: it is a scope in a Python coroutine, and not a wait.
inline constexpr absl::string_view kCoroutineKey = "coroutine";

// The kinds of work that a scope can declare. The values are stored in traces.
enum DeclaredWork : uint8_t {
  kBytes,
  kItems,
  kFlops,  // Of an unknown precision.
  kFp32Flops,
  kFp64Flops,
  kDeclaredWorkKinds
};
inline constexpr std::array<absl::string_view, kDeclaredWorkKinds> kWorkKeys = {
    "bytes", "items", "flops", "fp32_flops", "fp64_flops"};

inline std::optional<DeclaredWork> WorkOfKey(absl::string_view key) {
  for (size_t kind = 0; kind < kWorkKeys.size(); ++kind) {
    if (kWorkKeys[kind] == key) return static_cast<DeclaredWork>(kind);
  }
  return std::nullopt;
}

// False for a negative amount, infinity and NaN, which reports ignore.
inline bool IsValidWork(double amount) { return amount >= 0 && amount < 1e100; }

// Calls visit(value) with an int64_t, a double, a std::string or a vector.
void VisitValue(const ArgumentValue& value, auto visit) {
  std::visit(
      [&]<typename T>(const T& held) {
        if constexpr (std::is_same_v<T, ArgumentText>) {
          visit(*held);
        } else {
          visit(held);
        }
      },
      value);
}

// Returns the value if it is a valid amount of work.
inline std::optional<double> AmountOfWork(const ArgumentValue& value) {
  double amount = -1;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    amount = static_cast<double>(*integer);
  }
  if (const auto* real = std::get_if<double>(&value)) amount = *real;
  return IsValidWork(amount) ? std::optional(amount) : std::nullopt;
}

// Returns the text of the argument `key`, or an empty string. names[id] must
// give the text of a name.
absl::string_view TextOf(absl::Span<const Argument> arguments,
                         absl::string_view key, const auto& names) {
  for (const Argument& argument : arguments) {
    const auto* text = std::get_if<ArgumentText>(&argument.value);
    if (text != nullptr && names[argument.key] == key) return **text;
  }
  return {};
}

// Returns the requests to which an argument with this key links its event.
inline absl::Span<const int64_t> RequestsOf(absl::string_view key,
                                            const ArgumentValue& value) {
  const auto* one = std::get_if<int64_t>(&value);
  if (one != nullptr && key == kRequestKey) return {one, 1};
  const auto* list = std::get_if<std::vector<int64_t>>(&value);
  if (list != nullptr && key == kBatchKey) return *list;
  return {};
}

// The two encoded columns that hold the values of a thread's or of the ranges'
// arguments.
struct ArgumentColumns {
  std::string integers;  // Zigzag varints.
  std::string reals;     // Doubles.
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_ARGUMENTS_H_

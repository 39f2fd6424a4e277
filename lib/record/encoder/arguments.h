// Reads the named arguments of an event from a thread's queue, where
// recorder/arguments.h put them.
//
// Their signature, the list of keys and types, is interned like a name. Its
// text has for each argument a digit for the type, the key, and a NUL. A number
// takes one slot. A text or a list takes one slot for its length, and then its
// bytes. A text that is in the name table has the digit 9, and takes one slot
// for its id.
#ifndef GPUPROF_LIB_RECORD_ENCODER_ARGUMENTS_H_
#define GPUPROF_LIB_RECORD_ENCODER_ARGUMENTS_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/arguments.h"
#include "record/encoder/slots.h"

namespace gpuprof::recorder {

// A kArguments slot and its values, or empty if an event has no arguments.
using ArgumentSlots = absl::Span<const Slot>;

constexpr size_t SlotsForBytes(size_t bytes) {
  return (bytes + sizeof(Slot) - 1) / sizeof(Slot);
}

struct SignatureKey {
  absl::string_view key;
  format::ArgumentType type;
  bool is_name = false;  // The text is given by its name id.
};
using Signature = std::vector<SignatureKey>;

// The keys refer to `text`. A text that is no signature, such as that of a name
// that did not fit in the table, gives no keys.
inline Signature ParseSignature(absl::string_view text) {
  Signature keys;
  for (const absl::string_view part :
       absl::StrSplit(text, '\0', absl::SkipEmpty())) {
    if (part[0] == '9') {
      keys.push_back({part.substr(1), format::ArgumentType::kText, true});
      continue;
    }
    if (part[0] < '0' || part[0] > '3') return {};
    keys.push_back(
        {part.substr(1), static_cast<format::ArgumentType>(part[0] - '0')});
  }
  return keys;
}

// Calls visit(key, value) for each key of `signature`. `value` is an int64_t, a
// double, an absl::string_view, a uint32_t for a name id, or for a list a span
// of slots. Values that a damaged journal lacks are zero or empty.
void ForEachArgument(const Signature& signature, ArgumentSlots slots,
                     auto visit) {
  const auto take = [&slots](size_t count) {
    const ArgumentSlots taken = slots.subspan(0, count);
    slots.remove_prefix(taken.size());
    return taken;
  };
  take(1);
  for (const auto& [key, type, is_name] : signature) {
    const auto word = slots.empty() ? 0 : std::bit_cast<uint64_t>(take(1)[0]);
    if (is_name) {
      visit(key, static_cast<uint32_t>(word));
    } else if (type == format::ArgumentType::kInteger) {
      visit(key, static_cast<int64_t>(word));
    } else if (type == format::ArgumentType::kReal) {
      visit(key, std::bit_cast<double>(word));
    } else if (type == format::ArgumentType::kIntegers) {
      visit(key, take(word));
    } else {
      const size_t size = std::min<uint64_t>(word, slots.size() * sizeof(Slot));
      const void* text = take(SlotsForBytes(size)).data();
      visit(key, absl::string_view(static_cast<const char*>(text), size));
    }
  }
}

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_ARGUMENTS_H_

// The plain data of a pickle or a JSON document: numbers, strings, lists and
// dictionaries. All values lie in one table and refer to each other by index.
// A value that a pickle uses many times is then stored once, and neither a
// cycle nor deep nesting can harm a destructor.
#ifndef GPUPROF_LIB_READER_IMPORT_PICKLE_VALUES_H_
#define GPUPROF_LIB_READER_IMPORT_PICKLE_VALUES_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::pickle {

// The limit on a document.
inline constexpr size_t kMaxValues = size_t{1} << 23;

// An accessor that is given a value of the wrong type returns nothing.
class Values {
 public:
  using Id = uint32_t;
  // Python's None. It also stands for a float, and for a key that is missing.
  static constexpr Id kNone = 0;
  // A list, tuple or dictionary. In a dictionary, `items` alternates between
  // keys and values.
  struct Container {
    bool is_dict = false;
    std::vector<Id> items;
  };
  // A boolean is the number 0 or 1.
  using Value = std::variant<std::monostate, int64_t, std::string, Container>;

  [[nodiscard]] bool is_full() const { return values_.size() >= kMaxValues; }
  Id Add(Value value) {
    values_.push_back(std::move(value));
    return values_.size() - 1;
  }
  // Returns null if the value is not a container.
  Container* ContainerOf(Id id) { return std::get_if<Container>(&values_[id]); }

  [[nodiscard]] absl::string_view Text(Id id) const {
    const auto* text = std::get_if<std::string>(&values_[id]);
    return text == nullptr ? absl::string_view() : *text;
  }
  // Also parses a string, because JSON dumps store some numbers as strings.
  [[nodiscard]] std::optional<int64_t> Integer(Id id) const {
    const auto* number = std::get_if<int64_t>(&values_[id]);
    return number != nullptr ? *number : ParseInteger(Text(id).substr(0, 64));
  }
  [[nodiscard]] absl::Span<const Id> List(Id id) const {
    return Items(id, /*is_dict=*/false);
  }
  [[nodiscard]] absl::Span<const Id> KeysAndValues(Id id) const {
    return Items(id, /*is_dict=*/true);
  }
  // Looks `key` up in a dictionary that serves as a record. Only the first 64
  // keys are searched, so that a forged document cannot take quadratic time.
  [[nodiscard]] Id Field(Id record, absl::string_view key) const {
    const absl::Span<const Id> items = KeysAndValues(record).subspan(0, 128);
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      if (Text(items[i]) == key) return items[i + 1];
    }
    return kNone;
  }

  Id root = kNone;

 private:
  [[nodiscard]] absl::Span<const Id> Items(Id id, bool is_dict) const {
    const auto* container = std::get_if<Container>(&values_[id]);
    if (container == nullptr || container->is_dict != is_dict) return {};
    return container->items;
  }

  std::deque<Value> values_ = {Value()};
};

}  // namespace gpuprof::reader::pickle

#endif  // GPUPROF_LIB_READER_IMPORT_PICKLE_VALUES_H_

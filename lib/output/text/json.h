// Pieces of JSON. Each function returns a whole value.
#ifndef GPUPROF_LIB_OUTPUT_TEXT_JSON_H_
#define GPUPROF_LIB_OUTPUT_TEXT_JSON_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "analysis/framework/table.h"

namespace gpuprof::output::json {

// Bytes that are not UTF-8 are spelt \xNN.
std::string Text(absl::string_view bytes);
// What is missing or not finite is null.
std::string Of(const analysis::Cell& cell);

template <typename Items, typename Spell>
std::string Array(const Items& items, Spell spell) {
  std::string text = "[";
  for (const auto& item : items) {
    absl::StrAppend(&text, text.size() > 1 ? "," : "", spell(item));
  }
  return text + ']';
}

// Of numbers, or of whole values.
template <typename Items>
std::string Array(const Items& items) {
  return Array(items, [](const auto& item) { return absl::StrCat(item); });
}

class Object {
 public:
  // `value` is an integer or a whole value. `key` needs no escapes.
  Object& Add(absl::string_view key, const absl::AlphaNum& value) {
    absl::StrAppend(&members_, members_.empty() ? "\"" : ", \"", key,
                    "\": ", value);
    return *this;
  }
  Object& AddText(absl::string_view key, absl::string_view bytes) {
    return Add(key, Text(bytes));
  }

  [[nodiscard]] const std::string& members() const { return members_; }
  [[nodiscard]] std::string str() const {
    return absl::StrCat("{", members_, "}");
  }

 private:
  std::string members_;
};

}  // namespace gpuprof::output::json

#endif  // GPUPROF_LIB_OUTPUT_TEXT_JSON_H_

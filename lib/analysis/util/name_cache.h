// Remembers what a function says of each name.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_NAME_CACHE_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_NAME_CACHE_H_

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

template <typename Value>
class NameCache {
 public:
  using Judge = std::function<Value(format::NameId)>;

  explicit NameCache(Judge judge) : judge_(std::move(judge)) {}
  NameCache(const reader::NameTable& names, Value (*judge)(absl::string_view))
      : NameCache(
            [&names, judge](format::NameId id) { return judge(names[id]); }) {}

  Value operator[](format::NameId id) {
    if (id.index() >= values_.size()) values_.resize(id.index() + 1);
    std::optional<Value>& value = values_[id.index()];
    if (!value) value = judge_(id);
    return *value;
  }

 private:
  Judge judge_;
  std::vector<std::optional<Value>> values_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_NAME_CACHE_H_

// Memoizes a function of a name, so that a name's text is examined once instead
// of once for each event.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_NAME_CACHE_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_NAME_CACHE_H_

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

// A NameId is a name's index in the job's NameTable. The function takes either
// the id or the name's text. The class is not thread-safe.
template <typename Value>
class NameCache {
 public:
  using Function = std::function<Value(format::NameId)>;

  explicit NameCache(Function compute) : compute_(std::move(compute)) {}
  NameCache(const reader::NameTable& names, Value (*compute)(absl::string_view))
      : NameCache([&names, compute](format::NameId id) {
          return compute(names[id]);
        }) {}

  Value operator[](format::NameId id) {
    if (id.index() >= values_.size()) values_.resize(id.index() + 1);
    std::optional<Value>& value = values_[id.index()];
    if (!value) value = compute_(id);
    return *value;
  }

 private:
  Function compute_;
  std::vector<std::optional<Value>> values_;  // Indexed by NameId.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_NAME_CACHE_H_

// Compares, for each key, the set of values in all processes and runs of each
// side.
#include "analysis/compare/metadata_diff.h"

#include "absl/strings/str_join.h"

namespace gpuprof::analysis {
namespace {

auto AllMetadata(const std::vector<RunTimes>& runs) {
  decltype(RunTimes::metadata) all;
  for (const RunTimes& run : runs) {
    for (const auto& [key, values] : run.metadata) {
      all[key].insert(values.begin(), values.end());
    }
  }
  return all;
}

Cell ValuesCell(const std::set<std::string>& values) {
  return values.empty() ? Cell() : Cell(absl::StrJoin(values, "; "));
}

}  // namespace

Table DiffMetadata(const std::vector<RunTimes>& before,
                   const std::vector<RunTimes>& after) {
  Table table = {.report = "diff-metadata",
                 .title = "Metadata that differs",
                 .columns = {{"kind", Unit::kText, "Kind"},
                             {"key", Unit::kText, "Key"},
                             {"before", Unit::kText, "Before"},
                             {"after", Unit::kText, "After"}}};
  auto old_values = AllMetadata(before);
  auto new_values = AllMetadata(after);
  if (old_values.empty() || new_values.empty()) return table;
  for (const auto& [key, values] : new_values) old_values.try_emplace(key);
  for (const auto& [key, values] : old_values) {
    if (values == new_values[key]) continue;
    table.rows.push_back({key.first, key.second, ValuesCell(values),
                          ValuesCell(new_values[key])});
  }
  return table;
}

}  // namespace gpuprof::analysis

// A line in a library rarely tells users what to change, so time is summed by
// the innermost line in the program's own files.
#include "analysis/trackers/python_times.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {

void PythonTimes::Add(const format::PythonSample& sample,
                      const reader::NameTable& names, int64_t ns) {
  const format::Frame& innermost = (*sample.frames)[sample.frame];
  const bool is_own_line =
      innermost.line == format::kNoId ||
      names[sample.line].starts_with(names[innermost.line] + " ");
  ns_[{sample.line,
       is_own_line ? format::NameId(format::kNoId) : innermost.function}] +=
      static_cast<double>(ns);
}

void PythonTimes::Add(const PythonTimes& other, double factor) {
  for (const auto& [key, ns] : other.ns_) ns_[key] += factor * ns;
}

double PythonTimes::total_ns() const {
  double sum_ns = 0;
  for (const auto& [key, ns] : ns_) sum_ns += ns;
  return sum_ns;
}

std::optional<PythonTimes::Line> PythonTimes::Heaviest(
    const reader::NameTable& names) const {
  constexpr double kMinNs = 40e6;  // About four samples.
  constexpr double kMinShare = 0.2;
  std::map<format::NameId, double> by_line;
  for (const auto& [key, ns] : ns_) by_line[key.first] += ns;
  double total_ns = 0;
  std::pair<double, format::NameId> heaviest = {0, format::kNoId};
  for (const auto& [line, ns] : by_line) {
    total_ns += std::max(ns, 0.0);
    heaviest = std::max(heaviest, {ns, line});
  }
  const auto [line_ns, line] = heaviest;
  if (line == format::kNoId ||
      line_ns < std::max(kMinNs, kMinShare * total_ns)) {
    return std::nullopt;
  }
  Line result = {names[line], line_ns / total_ns};
  for (const auto& [key, ns] : ns_) {
    if (key.first == line && key.second != format::kNoId && 2 * ns > line_ns) {
      absl::StrAppend(&result.text, ", which calls ", names[key.second]);
      break;
    }
  }
  return result;
}

}  // namespace gpuprof::analysis

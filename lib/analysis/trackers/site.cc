// Formats a Site (the scope, PyTorch operator, API call and source line at
// which a thread is) as text, and names GPU work for reports.
#include "analysis/trackers/site.h"

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {

std::string Site::Describe(const reader::NameTable& names) const {
  if (*this == Site()) return kOutsideAnyScope;
  if (is_unknown) return "(launch not recorded)";
  std::string text;
  for (const format::NameId name : {scope, op, call}) {
    if (name == format::kNoId) continue;
    absl::StrAppend(&text, text.empty() ? "" : " > ", names[name]);
  }
  if (line == format::kNoId) return text;
  return absl::StrCat(text, text.empty() ? "" : reader::kBeforeLocation,
                      names[line]);
}

format::NameId NameOfWork(const reader::GpuWork& work,
                          reader::NameTable& names) {
  if (work.kernel != nullptr) return work.kernel->name;
  return names.Intern(
      work.copy == nullptr
          ? "whole graph"
          : format::kCopyKindNames[static_cast<size_t>(work.copy->kind)]);
}

}  // namespace gpuprof::analysis

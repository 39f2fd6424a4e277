// Maps the GPU instruction addresses from PC sampling to source lines. It keeps
// copies of the loaded cubins that have line tables, looks addresses up in them
// with cuptiGetSassToSourceCorrelation, and caches the results.
#include "record/sources/cupti/counters/cubin_lines.h"

#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"

namespace gpuprof::cupti {

void CubinLines::Add(absl::string_view cubin) {
  constexpr size_t kMaxBytes = size_t{256} << 20;
  // Skips cubins without line tables, such as the large ones of libraries.
  if (!absl::StrContains(cubin, ".debug_line")) return;
  CUpti_GetCubinCrcParams checksum = {.size = CUpti_GetCubinCrcParamsSize,
                                      .cubinSize = cubin.size(),
                                      .cubin = cubin.data()};
  if (api_.cuptiGetCubinCrc(&checksum) != CUPTI_SUCCESS) return;
  const std::scoped_lock lock(mutex_);
  if (bytes_ + cubin.size() <= kMaxBytes &&
      cubins_.try_emplace(checksum.cubinCrc, cubin).second) {
    bytes_ += cubin.size();
  }
}

const std::string& CubinLines::LineOf(uint64_t checksum, const char* function,
                                      uint64_t offset) {
  constexpr size_t kMaxLines = 100'000;
  if (lines_.size() > kMaxLines) lines_.clear();
  const auto [entry, added] = lines_.try_emplace({checksum, function, offset});
  if (!added) return entry->second;
  std::unique_lock lock(mutex_);
  const auto cubin = cubins_.find(checksum);
  if (cubin == cubins_.end()) return entry->second;
  lock.unlock();
  CUpti_GetSassToSourceCorrelationParams source = {
      .size = CUpti_GetSassToSourceCorrelationParamsSize,
      .cubin = cubin->second.data(),
      .functionName = function,
      .cubinSize = cubin->second.size(),
      .pcOffset = offset};
  if (api_.cuptiGetSassToSourceCorrelation(&source) == CUPTI_SUCCESS &&
      source.fileName != nullptr && source.lineNumber != 0) {
    const absl::string_view file = source.fileName;
    entry->second =
        absl::StrCat(format::FileName(file), ":", source.lineNumber);
  }
  std::free(source.fileName);
  std::free(source.dirName);
  return entry->second;
}

}  // namespace gpuprof::cupti

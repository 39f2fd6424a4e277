#include "analysis/timeline/slice.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/communication/calls.h"

namespace gpuprof::analysis {

std::optional<uint64_t> BytesOf(Exchanges exchanges) {
  std::optional<uint64_t> bytes;
  for (const format::CommEvent& exchange : exchanges) {
    if (!exchange.is_transfer() || exchange.is_late()) continue;
    if (!exchange.bytes_known || BlocksOf(exchange) == format::kNoId) {
      return std::nullopt;
    }
    bytes = bytes.value_or(0) + exchange.bytes * BlocksOf(exchange);
  }
  return bytes;
}

std::string SlicedProcess::Title(int digits) const {
  const std::string& name =
      process.name.empty() ? process.program : process.name;
  std::string title = process.rank
                          ? absl::StrFormat("rank %0*d", digits, *process.rank)
                      : name.empty() ? "process"
                                     : name;
  if (!process.rank && process.pid != 0) {
    absl::StrAppend(&title, " ", process.pid);
  }
  if (!process.host.empty()) absl::StrAppend(&title, " (", process.host, ")");
  return title;
}

std::string SlicedProcess::TitleOf(const Track& lane) const {
  if (lane.has_values()) return names[lane.id];
  if (lane.of_thread()) {
    constexpr const char* kParts[] = {"", ": calls", ": ranges", ": OpenMP"};
    const auto named = threads.find(lane.id);
    const std::string tid = absl::StrCat(lane.id);
    const std::string name = named == threads.end() || named->second.empty()
                                 ? "thread"
                                 : named->second;
    // PyTorch's names have the id in them.
    return absl::StrCat(name,
                        name.find(tid) == std::string::npos ? " " + tid : "",
                        kParts[lane.kind]);
  }
  std::string title = "GPU";
  if (lane.device != format::kNoId) absl::StrAppend(&title, " ", lane.device);
  if (lane.id == format::kNoId) return title;
  absl::StrAppend(&title, ", stream ", lane.id);
  if (const auto named = streams.find(lane.id); named != streams.end()) {
    absl::StrAppend(&title, " (", names[named->second], ")");
  }
  return title;
}

}  // namespace gpuprof::analysis

// Helpers of the timeline model: the titles of processes and tracks, and the
// number of bytes that a communication call moved.
#include "analysis/timeline/slice.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "analysis/communication/calls.h"

namespace gpuprof::analysis {

std::optional<uint64_t> BytesOf(CommEvents events) {
  std::optional<uint64_t> bytes;
  for (const format::CommEvent& event : events) {
    // A nonblocking receive's bytes do not belong to the call that completes
    // it.
    if (!event.is_transfer() || event.completes_irecv()) continue;
    // An all-to-all sends `bytes` to each member of the communicator, so
    // BlockCount() is their number, or kNoId if that is unknown. For any other
    // event it is 1.
    if (!event.bytes_known || BlockCount(event) == format::kNoId) {
      return std::nullopt;
    }
    bytes = bytes.value_or(0) + event.bytes * BlockCount(event);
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

std::string SlicedProcess::TitleOf(const Track& track) const {
  if (track.has_values()) return names[track.id];
  if (track.is_thread()) {
    constexpr const char* kSuffixes[] = {"", ": calls", ": ranges", ": OpenMP"};
    const auto named = threads.find(track.id);
    const std::string tid = absl::StrCat(track.id);
    const std::string name = named == threads.end() || named->second.empty()
                                 ? "thread"
                                 : named->second;
    // PyTorch's thread names already contain the thread id.
    return absl::StrCat(name,
                        name.find(tid) == std::string::npos ? " " + tid : "",
                        kSuffixes[track.kind]);
  }
  std::string title = "GPU";
  if (track.device != format::kNoId) absl::StrAppend(&title, " ", track.device);
  if (track.id == format::kNoId) return title;
  absl::StrAppend(&title, ", stream ", track.id);
  if (const auto named = streams.find(track.id); named != streams.end()) {
    absl::StrAppend(&title, " (", names[named->second], ")");
  }
  return title;
}

}  // namespace gpuprof::analysis

#include "reader/chrome/json_trace.h"

#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "reader/chrome/contents.h"
#include "reader/gzip_input.h"

namespace gpuprof::reader::chrome {
namespace {

// The description of a large job can stand before the first event.
constexpr size_t kSniffedBytes = size_t{4} << 20;

bool IsUtf16(absl::string_view start) {
  return absl::StartsWith(start, "\xFF\xFE") ||
         absl::StartsWith(start, "\xFE\xFF");
}

}  // namespace

bool MayBeTrace(const std::string& path) {
  GzipInput input(path);
  const absl::string_view start = input.Read(kSniffedBytes);
  return absl::StrContains(start, "\"traceEvents\"") ||
         absl::StrContains(start, "\"ph\"") ||
         (IsUtf16(start) && absl::EndsWith(path, ".json"));
}

absl::StatusOr<ProcessSource> FindProcess(const std::string& path, bool keep) {
  if (IsUtf16(GzipInput(path).Read(2))) {
    return absl::InvalidArgumentError("it is UTF-16; save it as UTF-8");
  }
  absl::StatusOr<std::unique_ptr<Contents>> parsed = Parse(path);
  if (!parsed.ok()) return parsed.status();
  std::shared_ptr<Contents> contents = *std::move(parsed);
  ProcessSource source = {contents->summary.process, contents->clock};
  source.read = [summary = contents->summary, kept = keep ? contents : nullptr](
                    NameTable& names, const Audience& audience) mutable {
    if (kept != nullptr) {
      return Play(*std::exchange(kept, nullptr), names, audience);
    }
    const absl::StatusOr<std::unique_ptr<Contents>> again = Parse(summary.file);
    if (again.ok()) return Play(**again, names, audience);
    summary.damage = again.status();
    summary.finished = false;
    return summary;
  };
  return source;
}

}  // namespace gpuprof::reader::chrome

// `gpuprof doctor --bandwidth`: times a 64 MiB copy in each direction between
// each pair of GPUs, and warns if one direction has less than half the rate of
// the other.
#include "tools/doctor/bandwidth.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "tools/doctor/driver.h"

namespace gpuprof::doctor {
namespace {

constexpr size_t kCopyBytes = size_t{64} << 20;

// Judges the copy from GPU `from` to GPU `to`. `reverse` is the rate of the
// copy in the opposite direction.
Finding EvaluateCopy(uint32_t from, uint32_t to,
                     const absl::StatusOr<Driver::CopyRate>& rate,
                     const absl::StatusOr<Driver::CopyRate>& reverse) {
  Finding finding = {
      .subject = "copy",
      .detail = absl::StrCat("CUDA's GPU ", from, " to ", to, ": "),
      .from = from,
      .to = to};
  if (!rate.ok()) {
    finding.severity = Severity::kFailed;
    absl::StrAppend(&finding.detail, rate.status().message());
    finding.remedy =
        "Check in nvidia-smi whether either GPU is busy, full or lost.";
    return finding;
  }
  finding.bytes_per_s = rate->bytes_per_s;
  absl::StrAppend(
      &finding.detail,
      analysis::Readable(rate->bytes_per_s, analysis::Unit::kBytesPerSecond),
      rate->is_peer_to_peer ? "" : ", through the host");
  // Different pairs of GPUs may have different links, so only the two
  // directions of one pair are expected to match.
  if (reverse.ok() && 2 * rate->bytes_per_s < reverse->bytes_per_s) {
    finding.severity = Severity::kWarning;
    finding.remedy =
        "That is less than half the rate of the opposite direction. Try again "
        "while both GPUs are idle.";
  }
  return finding;
}

}  // namespace

void CheckBandwidth(const FindingCallback& report) {
  const auto report_error = [&](const absl::Status& status) {
    report({absl::IsNotFound(status) ? Severity::kAbsent : Severity::kFailed,
            "copy", std::string(status.message())});
  };
  const absl::StatusOr<cupti::Library> library = cupti::LoadDriver();
  if (!library.ok()) return report_error(library.status());
  const Driver driver(*library);
  const absl::StatusOr<std::vector<std::string>> models = driver.DeviceNames();
  if (!models.ok()) return report_error(models.status());
  if (models->size() < 2) {
    return report_error(absl::NotFoundError("CUDA shows fewer than two GPUs"));
  }
  std::vector<Driver::Buffer> buffers;
  for (int ordinal = 0; ordinal < std::ssize(*models); ++ordinal) {
    const auto buffer = driver.Allocate(ordinal, kCopyBytes);
    if (!buffer.ok()) return report_error(buffer.status());
    buffers.push_back(*buffer);
  }
  for (uint32_t a = 0; a < buffers.size(); ++a) {
    for (uint32_t b = a + 1; b < buffers.size(); ++b) {
      const auto a_to_b = driver.TimeCopy(buffers[a], buffers[b]);
      const auto b_to_a = driver.TimeCopy(buffers[b], buffers[a]);
      report(EvaluateCopy(a, b, a_to_b, b_to_a));
      report(EvaluateCopy(b, a, b_to_a, a_to_b));
    }
  }
}

}  // namespace gpuprof::doctor

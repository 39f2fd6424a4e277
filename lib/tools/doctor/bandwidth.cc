#include "tools/doctor/bandwidth.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "tools/doctor/driver.h"

namespace gpuprof::doctor {
namespace {

constexpr size_t kBytes = size_t{64} << 20;

Finding Judge(uint32_t from, uint32_t to,
              const absl::StatusOr<Driver::Rate>& rate,
              const absl::StatusOr<Driver::Rate>& back) {
  Finding finding = {
      .subject = "copy",
      .detail = absl::StrCat("CUDA's GPU ", from, " to ", to, ": "),
      .from = from,
      .to = to};
  if (!rate.ok()) {
    finding.verdict = Verdict::kFailed;
    absl::StrAppend(&finding.detail, rate.status().message());
    finding.remedy =
        "See whether nvidia-smi shows one of them busy, full or lost.";
    return finding;
  }
  finding.bytes_per_s = rate->bytes_per_s;
  absl::StrAppend(
      &finding.detail,
      analysis::Readable(rate->bytes_per_s, analysis::Unit::kBytesPerSecond),
      rate->direct ? "" : ", through the host");
  // Pairs may be wired differently, but a pair's two ways are not.
  if (back.ok() && 2 * rate->bytes_per_s < back->bytes_per_s) {
    finding.verdict = Verdict::kWarning;
    finding.remedy =
        "That is under half of the other way. Try again while both GPUs are "
        "idle.";
  }
  return finding;
}

}  // namespace

void CheckBandwidth(const Listener& tell) {
  const auto say = [&](const absl::Status& status) {
    tell({absl::IsNotFound(status) ? Verdict::kAbsent : Verdict::kFailed,
          "copy", std::string(status.message())});
  };
  const absl::StatusOr<cupti::Library> library = cupti::LoadDriver();
  if (!library.ok()) return say(library.status());
  const Driver driver(*library);
  const absl::StatusOr<std::vector<std::string>> models = driver.DeviceNames();
  if (!models.ok()) return say(models.status());
  if (models->size() < 2) {
    return say(absl::NotFoundError("CUDA shows no two GPUs to copy between"));
  }
  std::vector<Driver::Buffer> buffers;
  for (int ordinal = 0; ordinal < std::ssize(*models); ++ordinal) {
    const absl::StatusOr<Driver::Buffer> buffer =
        driver.Allocate(ordinal, kBytes);
    if (!buffer.ok()) return say(buffer.status());
    buffers.push_back(*buffer);
  }
  for (uint32_t a = 0; a < buffers.size(); ++a) {
    for (uint32_t b = a + 1; b < buffers.size(); ++b) {
      const absl::StatusOr<Driver::Rate> up =
          driver.TimeCopy(buffers[a], buffers[b]);
      const absl::StatusOr<Driver::Rate> down =
          driver.TimeCopy(buffers[b], buffers[a]);
      tell(Judge(a, b, up, down));
      tell(Judge(b, a, down, up));
    }
  }
}

}  // namespace gpuprof::doctor

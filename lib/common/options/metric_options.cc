// Defines the named sets of GPU hardware metrics, such as "roofline", and
// parses the options `metrics` (which counters to read) and `kernels` (regular
// expressions that select the kernel launches to measure).
#include "common/options/metric_options.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/format/hw_counter_names.h"

namespace gpuprof::common {
namespace {

namespace metric = format::metric;
using Metrics = std::vector<std::string>;

Metrics Concat(Metrics first, const Metrics& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The counts of executed floating-point instructions. The paired instructions
// (add2, mul2 and fma2) exist only for fp32, whose letter is "f".
Metrics Flops() {
  Metrics all;
  for (const metric::Precision& precision : metric::kPrecisions) {
    for (const metric::Operation& operation : metric::kOperations) {
      if (!operation.on_all_gpus && precision.letter != "f") continue;
      all.push_back(metric::InstructionCount(precision, operation));
    }
  }
  return all;
}

// The metrics from which the peak FLOP/s of each precision is computed.
Metrics PeakFlops() {
  Metrics all = {metric::kSmClock};
  for (const metric::Precision& precision : metric::kPrecisions) {
    all.push_back(metric::FmasPerCycle(precision));
  }
  return all;
}

// The L2 cache sectors read from and written to host memory and peer GPUs.
Metrics ZeroCopy() {
  Metrics all;
  for (const absl::string_view cache : metric::kCaches) {
    for (const char* aperture : {"sysmem", "peer"}) {
      all.push_back(metric::Sectors(cache, aperture, "read"));
      all.push_back(metric::Sectors(cache, aperture, "write"));
    }
  }
  return all;
}

// Splits the option `kernels` into CONTEXT:STREAM:NAME:INVOCATION, and anchors
// the numeric patterns. A C++ kernel name may contain colons too, so unless the
// first two fields and the last are patterns of numbers, the whole text is
// taken as NAME.
std::array<std::string, 4> SplitFields(absl::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, ':');
  const auto is_numeric = [](absl::string_view part) {
    return absl::c_none_of(absl::StrReplaceAll(part, {{"\\d", ""}}),
                           absl::ascii_isalpha);
  };
  if (parts.size() < 4 || !is_numeric(parts[0]) || !is_numeric(parts[1]) ||
      !is_numeric(parts.back())) {
    return {"", "", std::string(text), ""};
  }
  const auto anchored = [](absl::string_view part) {
    return part.empty() ? "" : absl::StrCat("^(", part, ")$");
  };
  text.remove_prefix(parts[0].size() + parts[1].size() + 2);
  text.remove_suffix(parts.back().size() + 1);
  return {anchored(parts[0]), anchored(parts[1]), std::string(text),
          anchored(parts.back())};
}

}  // namespace

std::vector<MetricSet> NamedMetricSets() {
  const Metrics memory = {metric::kDuration, metric::kDramBytes,
                          metric::kDramPerCycle, metric::kDramClock};
  const Metrics occupancy = {metric::kDuration, metric::kOccupancy};
  return {
      {"memory", "achieved bandwidth", memory},
      {"occupancy", "achieved occupancy", occupancy},
      {"flops", "floating-point operations", Flops()},
      {"zero-copy", "reads and writes of host and peer GPU memory", ZeroCopy()},
      {"roofline", "roofline analysis",
       Concat(Concat(memory, Flops()), PeakFlops())},
      {"limits", "whether compute, bandwidth or latency limits a kernel",
       Concat(memory,
              {metric::kOccupancy, metric::kCompute, metric::kMemory})}};
}

MetricSet ActivityMetrics() {
  return {"(sample-gpu)",
          "what --sample-gpu reads",
          {metric::kSmActive, metric::kTensorActive, metric::kDramReadPercent,
           metric::kDramWritePercent}};
}

std::optional<std::vector<MetricSet>> ParseMetrics(absl::string_view text) {
  const std::vector<MetricSet> named = NamedMetricSets();
  std::vector<MetricSet> sets;
  if (text.empty()) return sets;
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    const std::string word(absl::StripAsciiWhitespace(part));
    const auto found = absl::c_find_if(named, [&word](const MetricSet& set) {
      return absl::EqualsIgnoreCase(set.name, word);
    });
    if (found == named.end() && !format::IsMetric(word)) return std::nullopt;
    sets.push_back(found != named.end() ? *found : MetricSet{word, "", {word}});
  }
  return sets;
}

std::optional<KernelFilter> KernelFilter::Parse(absl::string_view text) {
  KernelFilter filter;
  const auto fields = SplitFields(text);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].empty()) continue;
    // nvprof takes Perl regular expressions, and POSIX has no \d.
    const std::string posix_regex =
        absl::StrReplaceAll(fields[i], {{"\\d", "[0-9]"}});
    auto pattern = std::make_unique<regex_t>();
    if (regcomp(pattern.get(), posix_regex.c_str(), REG_EXTENDED | REG_NOSUB) !=
        0) {
      return std::nullopt;
    }
    filter.patterns_[i].reset(pattern.release(), [](regex_t* compiled) {
      regfree(compiled);
      delete compiled;
    });
  }
  return filter;
}

bool KernelFilter::Matches(Field field, const std::string& text) const {
  return patterns_[field] == nullptr ||
         regexec(patterns_[field].get(), text.c_str(), 0, nullptr, 0) == 0;
}

bool KernelFilter::WantsName(const std::string& name) const {
  return Matches(kName, name);
}

bool KernelFilter::WantsLaunch(uint32_t context, uint32_t stream,
                               uint64_t invocation) const {
  return Matches(kContext, absl::StrCat(context)) &&
         Matches(kStream, absl::StrCat(stream)) &&
         Matches(kInvocation, absl::StrCat(invocation));
}

}  // namespace gpuprof::common

#include "common/options/metric_options.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/format/hw_counter_names.h"

namespace gpuprof::common {
namespace {

namespace metric = format::metric;
using Metrics = std::vector<std::string>;

Metrics Plus(Metrics first, const Metrics& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Metrics Flops() {
  Metrics all;
  for (const metric::Precision& precision : metric::kPrecisions) {
    for (const metric::Operation& operation : metric::kOperations) {
      if (!operation.everywhere && precision.letter != "f") continue;
      all.push_back(metric::Executed(precision, operation));
    }
  }
  return all;
}

Metrics PeakFlops() {
  Metrics all = {metric::kSmClock};
  for (const metric::Precision& precision : metric::kPrecisions) {
    all.push_back(metric::FmasPerCycle(precision));
  }
  return all;
}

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

// A name may hold colons too, so only numbers' patterns make the other fields.
std::array<std::string, 4> FieldsOf(absl::string_view text) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, ':');
  const auto is_of_numbers = [](absl::string_view part) {
    return absl::c_none_of(absl::StrReplaceAll(part, {{"\\d", ""}}),
                           absl::ascii_isalpha);
  };
  if (parts.size() < 4 || !is_of_numbers(parts[0]) ||
      !is_of_numbers(parts[1]) || !is_of_numbers(parts.back())) {
    return {"", "", std::string(text), ""};
  }
  const auto whole = [](absl::string_view part) {
    return part.empty() ? "" : absl::StrCat("^(", part, ")$");
  };
  text.remove_prefix(parts[0].size() + parts[1].size() + 2);
  text.remove_suffix(parts.back().size() + 1);
  return {whole(parts[0]), whole(parts[1]), std::string(text),
          whole(parts.back())};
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
      {"zero-copy", "reads and writes of the host's and peers' memory",
       ZeroCopy()},
      {"roofline", "the roofline", Plus(Plus(memory, Flops()), PeakFlops())},
      {"limits", "whether compute, bandwidth or latency limits a kernel",
       Plus(memory, {metric::kOccupancy, metric::kCompute, metric::kMemory})}};
}

MetricSet ActivityMetrics() {
  return {"(sample-gpu)",
          "what --sample-gpu reads",
          {metric::kSmActive, metric::kTensorActive, metric::kDramReading,
           metric::kDramWriting}};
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

std::optional<KernelChoice> KernelChoice::Parse(absl::string_view text) {
  KernelChoice choice;
  const auto fields = FieldsOf(text);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].empty()) continue;
    // nvprof's patterns are Perl's.
    const std::string posix =
        absl::StrReplaceAll(fields[i], {{"\\d", "[0-9]"}});
    auto pattern = std::make_unique<regex_t>();
    if (regcomp(pattern.get(), posix.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
      return std::nullopt;
    }
    choice.patterns_[i].reset(pattern.release(), [](regex_t* compiled) {
      regfree(compiled);
      delete compiled;
    });
  }
  return choice;
}

bool KernelChoice::Matches(Field field, const std::string& text) const {
  return patterns_[field] == nullptr ||
         regexec(patterns_[field].get(), text.c_str(), 0, nullptr, 0) == 0;
}

bool KernelChoice::WantsName(const std::string& name) const {
  return Matches(kName, name);
}

bool KernelChoice::WantsLaunch(uint32_t context, uint32_t stream,
                               uint64_t invocation) const {
  return Matches(kContext, absl::StrCat(context)) &&
         Matches(kStream, absl::StrCat(stream)) &&
         Matches(kInvocation, absl::StrCat(invocation));
}

}  // namespace gpuprof::common

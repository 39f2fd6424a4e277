// Parses the options that select what is recorded (`trace`: which APIs;
// `detail_ranks`: which ranks keep individual events) and when (`steps`: which
// iterations; `capture`: which events start and stop recording).
#include "common/options/recording_options.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/format/rank_list.h"
#include "common/os/environment.h"

namespace gpuprof::common {

std::optional<uint32_t> ParseTraced(absl::string_view text) {
  constexpr std::pair<absl::string_view, uint32_t> kWords[] = {
      {"cuda", kCuda},     {"nvtx", kNvtx},
      {"openmp", kOpenMp}, {"openacc", kOpenAcc},
      {"opencl", kOpenCl}, {"mpi", kMpi},
      {"os", kOs},         {"default", kTracedByDefault},
      {"kokkos", kKokkos}, {"itt", kItt},
      {"python", kPython}, {"none", 0}};
  if (text.empty()) return kTracedByDefault;
  uint32_t mask = 0;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    const auto* found = absl::c_find_if(kWords, [word](const auto& known) {
      return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(word),
                                    known.first);
    });
    if (found == std::end(kWords)) return std::nullopt;
    mask |= found->second;
  }
  return mask;
}

uint32_t TracedSources(const Options& options) {
  uint32_t mask = ParseTraced(options.trace).value_or(0);
  if (absl::StartsWith(options.capture, "range:")) mask |= kNvtx;
  return mask;
}

bool IsTracedByEnvironment(Traced source) {
  return IsTraced({.trace = std::string(GetEnvOrEmpty("GPUPROF_TRACE")),
                   .capture = std::string(GetEnvOrEmpty("GPUPROF_CAPTURE"))},
                  source);
}

std::optional<uint32_t> LevelIn(absl::string_view rules,
                                absl::string_view domain) {
  constexpr uint32_t kMaxLevel = 9;
  uint32_t result = 1;
  for (const absl::string_view rule :
       absl::StrSplit(rules, ',', absl::SkipWhitespace())) {
    const size_t equals = std::min(rule.rfind('='), rule.size());
    const absl::string_view name =
        absl::StripAsciiWhitespace(rule.substr(0, equals));
    const absl::string_view text =
        equals == rule.size()
            ? "all"
            : absl::StripAsciiWhitespace(rule.substr(equals + 1));
    uint32_t level = absl::EqualsIgnoreCase(text, "all") ? kMaxLevel : 0;
    const bool is_valid =
        level != 0 || absl::EqualsIgnoreCase(text, "off") ||
        (absl::SimpleAtoi(text, &level) && level <= kMaxLevel);
    if (!is_valid || name.empty()) return std::nullopt;
    if (name == domain || name == "*") result = level;
  }
  return result;
}

std::optional<std::vector<std::pair<std::string, std::string>>> ParseMetadata(
    absl::string_view text) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const absl::string_view part :
       absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const size_t equals = part.find('=');
    if (equals == absl::string_view::npos && !pairs.empty()) {
      absl::StrAppend(&pairs.back().second, ",", part);
      continue;
    }
    const absl::string_view key =
        absl::StripAsciiWhitespace(part.substr(0, equals));
    if (equals == absl::string_view::npos || key.empty()) return std::nullopt;
    pairs.emplace_back(key,
                       absl::StripAsciiWhitespace(part.substr(equals + 1)));
  }
  return pairs;
}

bool KeepsDetail(const Options& options, std::optional<uint32_t> rank) {
  if (options.detail_ranks == "all") return true;
  if (!rank || options.detail_ranks.empty()) {
    return options.detail == Detail::kFull;
  }
  const auto ranks = format::RankList::Parse(options.detail_ranks);
  return ranks && ranks->IndexOf(*rank);
}

bool IsDetailRanks(absl::string_view text) {
  return text.empty() || text == "all" || text == "none" ||
         format::RankList::Parse(text);
}

std::optional<Steps> ParseSteps(absl::string_view text) {
  Steps steps;
  if (text.empty()) return steps;
  const size_t colon = text.find(':');
  const auto parse_bound = [](absl::string_view part, uint64_t& number) {
    return part.empty() ||
           (absl::SimpleAtoi(part, &number) && number <= UINT32_MAX);
  };
  if (colon == absl::string_view::npos ||
      !parse_bound(text.substr(0, colon), steps.first) ||
      !parse_bound(text.substr(colon + 1), steps.end) ||
      steps.end <= steps.first) {
    return std::nullopt;
  }
  return steps;
}

std::optional<Capture> Capture::Parse(absl::string_view text) {
  if (text.empty() || text == "none") return Capture();
  if (text == "api") return Capture{kApi};
  // Nsight Systems spells this value cudaProfilerApi.
  if (text == "cuda-profiler" || text == "cudaProfilerApi") {
    return Capture{kCudaProfiler};
  }
  if (absl::ConsumePrefix(&text, "range:") && !text.empty()) {
    return Capture{kRange, std::string(text)};
  }
  return std::nullopt;
}

}  // namespace gpuprof::common

// The finding failed-calls: CUDA calls that returned an error. The cost is the
// time in those calls, but the finding is shown however small that is.
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/names/call_kind.h"
#include "analysis/rules/all.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr uint32_t kOutOfMemory = 2;

// The runtime and the driver have the same numbers for these errors.
std::string DescribeError(absl::string_view call, uint32_t result) {
  if (absl::StartsWith(call, "cl")) return absl::StrCat("error -", result);
  constexpr std::pair<uint32_t, absl::string_view> kErrors[] = {
      {1, "invalid value"},
      {kOutOfMemory, "out of memory"},
      {9, "invalid configuration"},
      {209, "no kernel image for this GPU"},
      {400, "invalid handle"},
      {700, "illegal address"},
      {701, "too many resources requested"},
      {710, "device-side assertion"},
      {719, "launch failure"},
      {900, "not permitted during a stream capture"}};
  for (const auto& [number, meaning] : kErrors) {
    if (number == result) {
      return absl::StrCat("error ", result, " (", meaning, ")");
    }
  }
  return absl::StrCat("error ", result);
}

class FailedCallsRule final : public Rule {
 public:
  explicit FailedCallsRule(ProcessContext& context)
      : Rule(context), host_(context.Use<HostTracker>()) {}

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    if (call.result == 0 || !WantsTime(call.span.start_ns) ||
        !IsFailure(names()[call.name], call.result)) {
      return;
    }
    Site site = host_.SiteOf(call.tid);
    site.call = call.name;
    site.line = call.line;
    Tally& tally = by_error_[{names()[call.name], call.result}];
    // At least 1 ns, so that the site of an instant call is named too.
    tally.Add(site, std::max<int64_t>(call.span.duration_ns, 1));
  }

  void Merge(FailedCallsRule& later) { AddByKey(by_error_, later.by_error_); }

  std::vector<Finding> Finish() override {
    if (by_error_.empty()) return {};
    const auto& [key, commonest] =
        *absl::c_max_element(by_error_, [](const auto& a, const auto& b) {
          return a.second.count < b.second.count;
        });
    Tally all;
    for (const auto& entry : by_error_) all += entry.second;
    all.by_site = commonest.by_site;
    return {
        {.rule = "failed-calls",
         .tally = all,
         .evidence = absl::StrCat(
             Counted(all.count, "call", "calls"), " failed. ", key.first,
             " returned ", DescribeError(key.first, key.second), " ",
             commonest.count == 1 ? "once"
                                  : Counted(commonest.count, "", "times"),
             "."),
         .remedy = key.second == kOutOfMemory
                       ? "Use less memory. A caching allocator, such as "
                         "PyTorch's, frees its cache and tries again, which "
                         "stalls the GPU."
                       : "Check the result of that call. A kernel whose launch "
                         "fails does not run, so results may be wrong.",
         .always_shown = true}};
  }

 private:
  const HostTracker& host_;
  // By the function's name and the error.
  std::map<std::pair<absl::string_view, uint32_t>, Tally> by_error_;
};

}  // namespace

const RuleKind kFailedCallsRule = {FactoryOf<FailedCallsRule>()};

}  // namespace gpuprof::analysis

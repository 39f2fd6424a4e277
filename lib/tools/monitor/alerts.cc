// Parses the --alert rules of `gpuprof monitor`, such as "temperature>85 for
// 30s", and evaluates them on each sample of each GPU and the host. An alert
// fires once its condition has held for the given time, and ends when the
// condition stops holding.
#include "tools/monitor/alerts.h"

#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"
#include "common/options/options.h"

namespace gpuprof::monitor {
namespace {

using format::MetricInfo;
using format::MetricUnit;

// Converts a limit such as "85", "90%" or "2G" to the metric's unit. K, M, G
// and T are powers of 1024 for sizes, and of 1000 for rates unless written as
// KiB, MiB and so on.
absl::StatusOr<double> ParseLimit(absl::string_view text,
                                  const MetricInfo& info) {
  const size_t end =
      std::min(text.find_first_not_of("0123456789.-"), text.size());
  absl::string_view unit = absl::StripAsciiWhitespace(text.substr(end));
  double number = 0;
  if (!absl::SimpleAtod(text.substr(0, end), &number) ||
      !std::isfinite(number)) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text, "\" is not a number"));
  }
  if (info.unit == MetricUnit::kShare && unit == "%") return number / 100;
  if (info.unit == MetricUnit::kShare && unit.empty() && number >= 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(info.key, " is a fraction; write ", text, "%"));
  }
  if (unit.empty() || absl::EqualsIgnoreCase(unit, info.unit_name())) {
    return number;
  }
  const bool is_rate = info.unit == MetricUnit::kBytesPerSecond;
  const size_t power =
      absl::string_view("KMGT").find(absl::ascii_toupper(unit[0]));
  const absl::string_view rest =
      absl::StripSuffix(unit.substr(1), is_rate ? "/s" : "");
  if ((is_rate || info.unit == MetricUnit::kBytes) &&
      power != absl::string_view::npos &&
      (rest.empty() || rest == "B" || rest == "iB")) {
    return number * std::pow(is_rate && rest != "iB" ? 1000 : 1024, power + 1);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("\"", unit, "\" is not a unit of ", info.key));
}

}  // namespace

absl::StatusOr<AlertRule> AlertRule::Parse(absl::string_view text) {
  const auto invalid = [text](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("in \"", text, "\", ", why));
  };
  AlertRule rule = {.text = std::string(absl::StripAsciiWhitespace(text))};
  const std::vector<absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(" for ", 1));
  if (parts.size() == 2) {
    const auto duration = common::ParseDuration(parts[1]);
    if (!duration) {
      return invalid("\"for\" needs a time with a unit, such as 30s or 5min");
    }
    rule.min_duration_ns = absl::ToInt64Nanoseconds(*duration);
  }
  const size_t comparison = parts[0].find_first_of("<>");
  if (comparison == absl::string_view::npos) {
    return invalid(
        "there is no < or >; write a rule as in 'temperature>85 for 30s'");
  }
  const absl::string_view key =
      absl::StripAsciiWhitespace(parts[0].substr(0, comparison));
  const absl::Span<const MetricInfo> metrics = format::AllMetrics();
  const auto* info = absl::c_find_if(metrics, [key](const MetricInfo& known) {
    return absl::EqualsIgnoreCase(known.key, key);
  });
  if (info == metrics.end()) {
    return invalid(absl::StrCat(
        "\"", key, "\" is not one of ",
        absl::StrJoin(metrics, ", ",
                      [](std::string* out, const MetricInfo& known) {
                        absl::StrAppend(out, known.key);
                      })));
  }
  absl::string_view rest = parts[0].substr(comparison + 1);
  rule.metric = info->metric;
  rule.above = parts[0][comparison] == '>';
  rule.or_equal = absl::ConsumePrefix(&rest, "=");
  const absl::StatusOr<double> limit =
      ParseLimit(absl::StripAsciiWhitespace(rest), *info);
  if (!limit.ok()) return invalid(limit.status().message());
  rule.limit = *limit;
  return rule;
}

bool AlertRule::IsViolatedBy(double value) const {
  return value == limit ? or_equal : above == (value > limit);
}

std::string Alert::LogLine() const {
  return absl::StrCat(is_firing ? "alert: " : "alert over: ", name,
                      device ? " " : ": ", message);
}

std::vector<Alert> AlertTracker::Check(const std::vector<Device>& devices) {
  std::vector<Alert> changes;
  for (size_t index = 0; index < rules_.size(); ++index) {
    const AlertRule& rule = rules_[index];
    for (const Device& device : devices) {
      State& state = states_[{index, device.Title()}];
      const std::optional<double> value = device.now()[rule.metric];
      const bool holds = value && rule.IsViolatedBy(*value);
      const int64_t now_ns = device.now().span.end_ns();
      const int64_t since_ns = state.since_ns.value_or(now_ns);
      state.since_ns = holds ? std::optional(since_ns) : std::nullopt;
      // A missing value neither fires an alert nor ends one.
      if (!value || holds == state.firing ||
          (holds && now_ns - since_ns < rule.min_duration_ns)) {
        continue;
      }
      state.firing = holds;
      changes.push_back(
          {.name = rule.text,
           .message = absl::StrCat(
               "on ", device.Title(), ", which has ",
               analysis::Readable(*value, analysis::UnitOf(rule.metric))),
           .is_firing = holds,
           .device = device.info,
           .value = *value,
           .host = device.host});
    }
  }
  return changes;
}

}  // namespace gpuprof::monitor

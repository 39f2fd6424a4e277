// Builds the tables of `gpuprof metrics` with CUPTI's profiler host API: either
// every hardware metric of a GPU chip, or the number of replay passes (runs of
// a kernel) that a set of metrics needs.
#include "tools/doctor/chip_metrics.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "record/sources/cupti/counters/metric_plan.h"
#include "tools/doctor/driver.h"

namespace gpuprof::doctor {
namespace {

// An Attempt makes CUPTI calls, keeps the first error and skips the later
// calls. GPUPROF_PARAMS(Type, name, ...) declares the CUpti_Type_Params for
// such a call.
using cupti::Attempt;
using cupti::Chip;
using cupti::CounterApi;

// Returns the chip `given` if CUPTI supports it, or the first GPU's chip if
// `given` is empty.
absl::StatusOr<std::string> ChooseChip(
    const CounterApi& api, const absl::StatusOr<cupti::Library>& driver,
    const std::string& given) {
  Attempt attempt;
  if (given.empty() && driver.ok() && Driver(*driver).DeviceNames().ok()) {
    std::string chip = cupti::ChipOf(api, 0, attempt);
    if (!attempt.ok()) return attempt.status();
    return chip;
  }
  GPUPROF_PARAMS(Profiler_Host_GetSupportedChips, supported, .numChips = 0);
  if (!attempt(api.cuptiProfilerHostGetSupportedChips, supported)) {
    if (driver.ok()) return attempt.status();
    return absl::UnavailableError(
        "this CUPTI does not work without NVIDIA's driver; CUDA 13.0's CUPTI "
        "does, so select that with --cupti-library");
  }
  const auto chips =
      absl::MakeConstSpan(supported.ppChipNames, supported.numChips);
  std::string chip = absl::AsciiStrToUpper(given);
  if (absl::c_linear_search(chips, chip)) return chip;
  return absl::InvalidArgumentError(absl::StrCat(
      given.empty()
          ? "there is no GPU here"
          : absl::StrCat("CUPTI does not know the chip \"", given, "\""),
      "; --chip takes one of ", absl::StrJoin(chips, ", ")));
}

// A table of replay passes. If `requested` (MetricsRequest::metrics) is empty,
// it has a row for each predefined set. Otherwise it has one row, for all the
// requested metrics together.
analysis::Table SetsTable(const CounterApi& api, const Chip& chip,
                          const std::string& requested, Attempt& attempt) {
  using analysis::Unit;
  analysis::Table table = {
      .report = "sets",
      .title = absl::StrCat("Metrics for --metrics on ", chip.name),
      .columns = {{"name", Unit::kText, "Set"},
                  {"passes", Unit::kCount, "Passes"},
                  {"purpose", Unit::kName, "Purpose"},
                  {"metrics", Unit::kText}},
      .notes = {"More than one pass needs --replay. --all lists NVIDIA's own "
                "names."}};
  const auto add_row = [&](const std::string& name, absl::string_view purpose,
                           const Chip& target,
                           const std::vector<common::MetricSet>& sets,
                           Attempt& set_attempt) {
    const cupti::MetricPlan plan(api, target, sets, set_attempt);
    table.rows.push_back(
        {name, analysis::NumberIf(set_attempt.ok(), plan.passes()),
         std::string(set_attempt.ok() ? purpose : "not on this chip"),
         absl::StrJoin(plan.metrics(), " ")});
  };
  if (!requested.empty()) {
    add_row(requested, "all of these at once", chip,
            common::ParseMetrics(requested).value(), attempt);
    return table;
  }
  // Each set has its own Attempt, so that one which the chip lacks does not
  // fail the others.
  for (const common::MetricSet& set : common::NamedMetricSets()) {
    Attempt set_attempt;
    add_row(set.name, set.purpose, chip, {set}, set_attempt);
  }
  // The metrics of --sample-gpu are read at intervals by CUPTI's PM
  // (performance monitor) sampling, not per kernel.
  const common::MetricSet sampled = common::ActivityMetrics();
  Attempt set_attempt;
  add_row(sampled.name, sampled.purpose,
          {chip.name, CUPTI_PROFILER_TYPE_PM_SAMPLING}, {sampled}, set_attempt);
  return table;
}

// Every base metric of the chip, with the usual suffix for its type.
analysis::Table AllMetricsTable(const CounterApi& api, const Chip& chip,
                                Attempt& attempt) {
  using analysis::Unit;
  constexpr std::pair<CUpti_MetricType, const char*> kSuffixes[] = {
      {CUPTI_METRIC_TYPE_COUNTER, ".sum"},
      {CUPTI_METRIC_TYPE_RATIO, ".ratio"},
      {CUPTI_METRIC_TYPE_THROUGHPUT, ".avg.pct_of_peak_sustained_elapsed"}};
  analysis::Table table = {
      .report = "metrics",
      .title = absl::StrCat("Metrics of ", chip.name),
      .columns = {{"name", Unit::kName, "Name"},
                  {"unit", Unit::kText},
                  {"description", Unit::kText, "Description"}},
      .notes = {"Each metric is shown with its most common suffix."}};
  const cupti::HostObject host = chip.Open(api, attempt);
  for (const auto& [type, suffix] : kSuffixes) {
    GPUPROF_PARAMS(Profiler_Host_GetBaseMetrics, list,
                   .pHostObject = host.get(), .metricType = type);
    attempt(api.cuptiProfilerHostGetBaseMetrics, list);
    for (const std::string& base : std::vector<std::string>(
             list.ppMetricNames, list.ppMetricNames + list.numMetrics)) {
      // CUDA 12 describes a metric only by its full name, with the suffix.
      const std::string name = base + suffix;
      GPUPROF_PARAMS(Profiler_Host_GetMetricProperties, properties,
                     .pHostObject = host.get(), .pMetricName = name.c_str());
      api.cuptiProfilerHostGetMetricProperties(&properties);
      table.rows.push_back(
          {name, std::string(absl::NullSafeStringView(properties.pDimUnit)),
           std::string(absl::NullSafeStringView(properties.pDescription))});
    }
  }
  absl::c_sort(table.rows);
  return table;
}

}  // namespace

absl::StatusOr<analysis::Table> ListMetrics(const MetricsRequest& request) {
  const absl::StatusOr<cupti::Library> driver = cupti::LoadDriver();
  const absl::StatusOr<cupti::Library> library =
      driver.ok() ? cupti::LoadCupti(*driver, request.cupti_library)
                  : cupti::LoadCuptiAlone(request.cupti_library);
  if (!library.ok()) return library.status();
  const absl::StatusOr<CounterApi> api = CounterApi::Of(*library);
  if (!api.ok()) return api.status();
  const absl::StatusOr<std::string> name =
      ChooseChip(*api, driver, request.chip);
  if (!name.ok()) return name.status();
  const Chip chip = {*name};
  Attempt attempt;
  analysis::Table table = request.all
                              ? AllMetricsTable(*api, chip, attempt)
                              : SetsTable(*api, chip, request.metrics, attempt);
  if (!attempt.ok()) return attempt.status();
  return table;
}

}  // namespace gpuprof::doctor

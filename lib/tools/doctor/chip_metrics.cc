#include "tools/doctor/chip_metrics.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/doctor/driver.h"
#include "record/sources/cupti/counters/metric_plan.h"

namespace gpuprof::doctor {
namespace {

using cupti::Attempt;
using cupti::Chip;
using cupti::CounterApi;

absl::StatusOr<std::string> ChooseChip(
    const CounterApi& api, const absl::StatusOr<cupti::Library>& driver,
    const std::string& given) {
  Attempt attempt;
  if (given.empty() && driver.ok() && Driver(*driver).DeviceNames().ok()) {
    std::string chip = cupti::ChipOf(api, 0, attempt);
    if (!attempt.ok()) return attempt.status();
    return chip;
  }
  GPUPROF_PARAMS(Profiler_Host_GetSupportedChips, known, .numChips = 0);
  if (!attempt(api.cuptiProfilerHostGetSupportedChips, known)) {
    if (driver.ok()) return attempt.status();
    return absl::UnavailableError(
        "this CUPTI does not work without NVIDIA's driver; that of CUDA 13.0 "
        "does, and --cupti-library names it");
  }
  const auto chips = absl::MakeConstSpan(known.ppChipNames, known.numChips);
  std::string chip = absl::AsciiStrToUpper(given);
  if (absl::c_linear_search(chips, chip)) return chip;
  return absl::InvalidArgumentError(absl::StrCat(
      given.empty() ? "there is no GPU here"
                    : absl::StrCat("CUPTI knows no chip \"", given, "\""),
      "; --chip takes one of ", absl::StrJoin(chips, ", ")));
}

analysis::Table SetsOf(const CounterApi& api, const Chip& chip,
                       const std::string& asked, Attempt& attempt) {
  using analysis::Unit;
  analysis::Table table = {
      .report = "sets",
      .title = absl::StrCat("Metrics for --metrics on ", chip.name),
      .columns = {{"name", Unit::kText, "Set"},
                  {"passes", Unit::kCount, "Passes"},
                  {"purpose", Unit::kName, "For"},
                  {"metrics", Unit::kText}},
      .notes = {"More than one pass needs --replay. --all lists NVIDIA's own "
                "names."}};
  const auto add = [&](const std::string& name, absl::string_view purpose,
                       const Chip& on, const std::vector<common::MetricSet>& sets,
                       Attempt& own) {
    const cupti::MetricPlan plan(api, on, sets, own);
    table.rows.push_back({name, analysis::NumberIf(own.ok(), plan.passes()),
                          std::string(own.ok() ? purpose : "not on this chip"),
                          absl::StrJoin(plan.metrics(), " ")});
  };
  if (!asked.empty()) {
    add(asked, "all of these at once", chip, common::ParseMetrics(asked).value(),
        attempt);
    return table;
  }
  for (const common::MetricSet& set : common::NamedMetricSets()) {
    Attempt own;
    add(set.name, set.purpose, chip, {set}, own);
  }
  const common::MetricSet sampled = common::ActivityMetrics();
  Attempt own;
  add(sampled.name, sampled.purpose,
      {chip.name, CUPTI_PROFILER_TYPE_PM_SAMPLING}, {sampled}, own);
  return table;
}

analysis::Table AllMetricsOf(const CounterApi& api, const Chip& chip,
                             Attempt& attempt) {
  using analysis::Unit;
  constexpr std::pair<CUpti_MetricType, const char*> kEndings[] = {
      {CUPTI_METRIC_TYPE_COUNTER, ".sum"},
      {CUPTI_METRIC_TYPE_RATIO, ".ratio"},
      {CUPTI_METRIC_TYPE_THROUGHPUT, ".avg.pct_of_peak_sustained_elapsed"}};
  analysis::Table table = {
      .report = "metrics",
      .title = absl::StrCat("Metrics of ", chip.name),
      .columns = {{"name", Unit::kName, "Name"},
                  {"unit", Unit::kText},
                  {"description", Unit::kText, "Description"}},
      .notes = {"Each has the usual one of its endings."}};
  const cupti::HostObject host = chip.Open(api, attempt);
  for (const auto& [type, ending] : kEndings) {
    GPUPROF_PARAMS(Profiler_Host_GetBaseMetrics, list,
                   .pHostObject = host.get(), .metricType = type);
    attempt(api.cuptiProfilerHostGetBaseMetrics, list);
    for (const std::string& base : std::vector<std::string>(
             list.ppMetricNames, list.ppMetricNames + list.numMetrics)) {
      // CUDA 12 describes a metric only by its whole name.
      const std::string name = base + ending;
      GPUPROF_PARAMS(Profiler_Host_GetMetricProperties, about,
                     .pHostObject = host.get(), .pMetricName = name.c_str());
      api.cuptiProfilerHostGetMetricProperties(&about);
      table.rows.push_back(
          {name, std::string(absl::NullSafeStringView(about.pDimUnit)),
           std::string(absl::NullSafeStringView(about.pDescription))});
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
                              ? AllMetricsOf(*api, chip, attempt)
                              : SetsOf(*api, chip, request.metrics, attempt);
  if (!attempt.ok()) return attempt.status();
  return table;
}

}  // namespace gpuprof::doctor

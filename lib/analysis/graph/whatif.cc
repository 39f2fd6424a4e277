// Implements `gpuprof whatif`. It reads the job into a dependency graph, turns
// the names that the user gave into a Scenario on the graph's places (paths of
// nested scopes), replays that scenario, and returns the predicted run time.
#include "analysis/graph/whatif.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "analysis/graph/diagnosis.h"
#include "analysis/warnings/warnings.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

constexpr double kMaxScaleFactor = 1e6;

// Puts every process into the graph, even one that is not a rank.
struct WholeGraph final : Analyzer {
  explicit WholeGraph(ProcessContext& context)
      : Analyzer(context), analysis(context.Use<JobAnalysis>()) {
    context.Use<JobGraph>().IncludeAnyProcess();
  }
  void Merge(WholeGraph& /*later*/) {}

  JobAnalysis& analysis;
};

// Whether the user's `wanted` means `name`: in full, as an operator without its
// shapes, or as a kernel without its return type, template arguments and
// parameters.
bool IsMeant(absl::string_view wanted, absl::string_view name) {
  if (name == wanted || format::WithoutShapes(name) == wanted) return true;
  absl::ConsumePrefix(&name, "void ");
  return absl::ConsumePrefix(&name, wanted) &&
         (absl::StartsWith(name, "(") || absl::StartsWith(name, "<"));
}

// Returns the places that `name` stands for, on `ranks` or else on all ranks.
absl::StatusOr<PlaceSet> PlacesNamed(
    const JobGraph& graph, const std::string& name,
    const std::optional<format::RankList>& ranks,
    std::vector<std::string>& warnings) {
  NameCache<bool> is_meant(
      [&](format::NameId id) { return IsMeant(name, graph.names()[id]); });
  const bool is_outside = name == kOutsideAnyScope;
  PlaceSet places = SelectPlaces(
      graph, /*with_children=*/!is_outside,
      [&](uint32_t process, const Place& place) {
        if (ranks && !ranks->IndexOf(graph.RankOf(process))) return false;
        if (is_outside) return place.is_outside_scopes;
        return (place.name != format::kNoId && is_meant[place.name]) ||
               (place.label != format::kNoId && is_meant[place.label]);
      });
  bool is_on_lane = false;
  bool is_off_lane = false;
  for (size_t process = 0; process < places.size(); ++process) {
    for (size_t i = 0; i < places[process].size(); ++i) {
      const Place& place = graph.processes()[process].places[i];
      is_on_lane |= places[process][i] && place.is_on_lane;
      is_off_lane |= places[process][i] && place.is_off_lane;
    }
  }
  constexpr char kOtherThreads[] =
      " on threads that neither communicate, launch GPU work nor mark steps. "
      "The trace does not show who waits for those threads";
  const std::string quoted = absl::StrCat("\"", name, "\"");
  if (!is_on_lane) {
    return absl::InvalidArgumentError(
        is_off_lane
            ? absl::StrCat(quoted, " runs only", kOtherThreads)
            : absl::StrCat(
                  "no time was spent in a scope, operator or kernel named ",
                  quoted, ranks ? " on the chosen ranks" : "",
                  "; gpuprof stats lists the names"));
  }
  if (is_off_lane && !is_outside) {
    warnings.push_back(absl::StrCat(quoted, " also runs", kOtherThreads,
                                    ", so they are unchanged"));
  }
  return places;
}

absl::StatusOr<Scenario> MakeScenario(const JobGraph& graph,
                                      const WhatIfChanges& changes,
                                      std::vector<std::string>& warnings) {
  Scenario scenario = {.has_ideal_network = changes.has_ideal_network};
  for (const WhatIfChanges::Scale& scale : changes.scales) {
    auto places = PlacesNamed(graph, scale.name, scale.ranks, warnings);
    if (!places.ok()) return places.status();
    scenario.scalings.push_back({*std::move(places), scale.factor});
  }
  PlaceSet balanced =
      SelectPlaces(graph, /*with_children=*/false,
                   [](uint32_t, const Place&) { return false; });
  for (const std::string& name : changes.balanced) {
    auto places = PlacesNamed(graph, name, std::nullopt, warnings);
    if (!places.ok()) return places.status();
    // Balance each place only once, under the first name that covers it.
    for (size_t process = 0; process < balanced.size(); ++process) {
      for (size_t i = 0; i < balanced[process].size(); ++i) {
        if (balanced[process][i]) (*places)[process][i] = false;
        if ((*places)[process][i]) balanced[process][i] = true;
      }
    }
    scenario.plans.push_back(MeasureImbalance(graph, *places).balanced);
  }
  return scenario;
}

// Returns an error if a replay of the job would be wrong.
absl::Status CheckReplayable(const JobGraph& graph,
                             const MissingRecords& missing,
                             const WhatIfChanges& changes) {
  if (missing.gpu_work) {
    return absl::FailedPreconditionError(
        "some GPU work is missing from the trace, so it cannot be replayed");
  }
  const bool has_streams = absl::c_any_of(
      graph.lanes(),
      [](const JobGraph::JobLane& lane) { return lane.lane->is_stream; });
  if (missing.calls && has_streams) {
    return absl::FailedPreconditionError(
        "a replay needs the CUDA calls; record with "
        "GPUPROF_GPU_DETAIL=standard");
  }
  if (changes.has_ideal_network && !graph.is_complete()) {
    return absl::FailedPreconditionError(
        "--ideal-network needs the individual calls of all ranks, to tell "
        "transfers from waits");
  }
  if (graph.measured_ns() <= 0) {
    return absl::FailedPreconditionError(
        "the trace has no scopes, calls or GPU work to replay in the chosen "
        "time");
  }
  return graph.status();
}

std::string Describe(const WhatIfChanges& changes) {
  std::vector<std::string> parts;
  parts.reserve(changes.scales.size() + changes.balanced.size() + 1);
  for (const auto& scale : changes.scales) {
    parts.push_back("scale " + scale.text);
  }
  for (const auto& name : changes.balanced) parts.push_back("balance " + name);
  if (changes.has_ideal_network) parts.emplace_back("ideal network");
  return parts.empty() ? "none" : absl::StrJoin(parts, "; ");
}

}  // namespace

absl::StatusOr<WhatIfChanges::Scale> WhatIfChanges::Scale::Parse(
    const std::string& text) {
  const size_t equals = text.rfind('=');
  Scale scale = {text, text.substr(0, equals)};
  if (equals == std::string::npos || equals == 0 ||
      !absl::SimpleAtod(text.substr(equals + 1), &scale.factor) ||
      std::isnan(scale.factor) || scale.factor < 0 ||
      scale.factor > kMaxScaleFactor) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text,
                     "\" is not NAME=FACTOR or NAME@RANK=FACTOR, with a factor "
                     "from 0 to 1000000"));
  }
  // An "@" that no list of ranks follows is part of the name.
  const size_t at = scale.name.rfind('@');
  if (at == std::string::npos || at + 1 == scale.name.size()) return scale;
  scale.ranks = format::RankList::Parse(scale.name.substr(at + 1));
  if (scale.ranks) scale.name.resize(at);
  return scale;
}

absl::StatusOr<Stats> ComputeWhatIf(const reader::JobRequest& job,
                                    const Filter& filter,
                                    const WhatIfChanges& changes) {
  AnalysisPass pass(job, filter);
  const auto whole = pass.Add<WholeGraph>();
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  JobGraph& graph = whole->analysis.graph();
  if (absl::Status status = CheckReplayable(graph, pass.missing(), changes);
      !status.ok()) {
    return status;
  }
  Stats stats = {.warnings = pass.warnings()};
  const absl::StatusOr<Scenario> scenario =
      MakeScenario(graph, changes, stats.warnings);
  if (!scenario.ok()) return scenario.status();
  const int64_t saving_ns = PredictSavings(graph, {*scenario}).front();
  if (absl::Status status = graph.status(); !status.ok()) return status;
  AddNewWarnings(whole->analysis.Warnings(), stats.warnings);
  if (!graph.is_complete()) {
    stats.warnings.emplace_back(
        "some ranks or operations are missing from the traces; the prediction "
        "takes the time spent waiting for them as fixed");
  }
  const int64_t measured_ns = graph.measured_ns();
  const int64_t predicted_ns = measured_ns - saving_ns;
  stats.tables.push_back(
      {.report = "whatif",
       .title = "Predicted run time",
       .columns = {{"measured_ns", Unit::kNs, "Measured"},
                   {"predicted_ns", Unit::kNs, "Predicted"},
                   {"saving_ns", Unit::kNs, "Saving"},
                   {"speedup", Unit::kFactor, "Speedup"},
                   {"changes", Unit::kName, "Changes"}},
       .rows = {{measured_ns, predicted_ns, saving_ns,
                 Ratio(measured_ns, predicted_ns), Describe(changes)}}});
  return stats;
}

}  // namespace gpuprof::analysis

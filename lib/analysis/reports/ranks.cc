// The report `ranks`: the ranks side by side. A row is one process and GPU,
// with its step (iteration), compute and communication times, which RankLoads
// collects as one RankLoad. Straggler::Find finds the straggler, the rank that
// delays the others, and how long each other rank waits for the straggler.
#include <vector>

#include "analysis/graph/diagnosis.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/rank_loads.h"

namespace gpuprof::analysis {
namespace {

class Ranks final : public ProcessReport {
 public:
  explicit Ranks(ProcessContext& context)
      : ProcessReport(context),
        tracker_(context.Use<RankLoads>()),
        job_(context.Use<JobAnalysis>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    loads_ = tracker_.Get();
  }

  // The rows depend on all ranks, so the loads are merged and Finish() makes
  // the rows.
  void Merge(Ranks& later) {
    absl::c_move(later.loads_, std::back_inserter(loads_));
  }

  void Serialize(reader::Archive& archive) override { archive(loads_); }

  Table Finish() override {
    // Find() has three outcomes: a straggler; no straggler; or an error that
    // says why the ranks cannot be compared, which leaves the column
    // `straggler` missing.
    const auto found = FindStraggler();
    const std::optional<Straggler> straggler = found.value_or(std::nullopt);
    if (!found.ok()) AddNote(std::string(found.status().message()));
    for (size_t i = 0; i < loads_.size(); ++i) {
      const RankLoad& load = loads_[i];
      const BusyTimes times = load.times.value_or(BusyTimes());
      const auto gpu_cell = [&](int64_t ns) {
        return NumberIf(load.times.has_value(), ns);
      };
      AddRowOf(
          load.process,
          {TextIfAny(load.process.host), IdIfAny(load.device),
           Number(load.steps),
           load.steps > 0 ? Number(load.steps_ns / load.steps) : Cell(),
           gpu_cell(times.span_ns), gpu_cell(times.compute_ns),
           gpu_cell(times.comm_ns), gpu_cell(times.exposed_comm_ns),
           gpu_cell(times.idle_ns()),
           straggler ? Number(straggler->waits_ns[i]) : Cell(),
           found.ok() ? Cell(straggler && straggler->index == i) : Cell()});
    }
    if (straggler) {
      AddNote(straggler->evidence);
    } else if (!loads_.empty() && loads_[0].process.communicates) {
      AddNote(
          "This compares GPU work or steps; --report waits shows which rank is "
          "late in MPI.");
    }
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table =
        TakeTable("Ranks", {{"host", Unit::kText, "Host"},
                            {"device", Unit::kId, "GPU"},
                            {"steps", Unit::kCount, "Steps", true},
                            {"mean_step_ns", Unit::kNs, "Mean step"},
                            {"span_ns", Unit::kNs, "Span"},
                            {"compute_ns", Unit::kNs, "Compute"},
                            {"comm_ns", Unit::kNs, "Comm", true},
                            {"exposed_comm_ns", Unit::kNs, "Exposed", true},
                            {"idle_ns", Unit::kNs, "Idle"},
                            {"wait_ns", Unit::kNs, "Waited"},
                            {"straggler", Unit::kFlag, "Straggler"}});
    table.top_rows_by = "straggler";
    // Without a straggler, show the table only on request.
    table.is_redundant = !straggler;
    return table;
  }

 private:
  // Finds the straggler from the ranks' totals. If the job's dependency graph
  // has links between the ranks, the straggler is accepted only if the graph
  // also shows that it caused the most waiting. Otherwise it may only have
  // passed on another rank's delay.
  absl::StatusOr<std::optional<Straggler>> FindStraggler() {
    auto found = Straggler::Find(loads_);
    if (!found.ok() || !*found || !job_.graph().has_links()) return found;
    const std::optional<uint32_t> rank = loads_[(*found)->index].process.rank;
    std::map<uint32_t, WideInt> caused_ns;
    for (const Delay& delay : job_.delays().delays) {
      for (const Delay::Cost& cost : delay.costs) {
        caused_ns[job_.graph().RankOf(delay.process)] += cost.ns;
      }
    }
    const bool caused_most =
        rank && absl::c_all_of(
                    caused_ns,
                    [&, own_ns = caused_ns[rank.value_or(0)]](
                        const auto& other) { return other.second <= own_ns; });
    return caused_most ? found : std::nullopt;
  }

  const RankLoads& tracker_;
  JobAnalysis& job_;
  std::vector<RankLoad> loads_;
};

}  // namespace

const ReportKind kRanks = {"ranks", "the ranks side by side, and the straggler",
                           FactoryOf<Ranks>()};

}  // namespace gpuprof::analysis

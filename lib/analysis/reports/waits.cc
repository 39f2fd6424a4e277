// The reports on waits between ranks, which JobAnalysis charges to their root
// causes (graph/delays.h). A wait is time that a rank spends in a call or NCCL
// kernel because another rank is late. A row of `waits` is one cause: a kind of
// wait, the rank in which the delay began, and where that rank lost its time. A
// row of `waits-ranks` is one rank. A row of `clocks` is one node's clock, with
// the offset and drift by which its timestamps are corrected before ranks are
// compared.
#include <map>

#include "analysis/graph/diagnosis.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/site.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

// By WaitKind.
constexpr const char* kWaitKindNames[kReportedWaitKinds] = {
    "late-sender", "late-receiver", "collective", "nccl"};

// The base class of the three reports, which share one JobAnalysis.
class WaitReport : public JobReport {
 public:
  explicit WaitReport(ProcessContext& context)
      : JobReport(context), job_(context.Use<JobAnalysis>()) {}

 protected:
  JobAnalysis& job() { return job_; }

 private:
  JobAnalysis& job_;
};

class Waits final : public WaitReport {
 public:
  using WaitReport::WaitReport;

  Table Finish() override {
    Table table = {.title = "Waits, by the rank and scope that caused them",
                   .columns = {{"kind", Unit::kText, "Kind"},
                               {"rank", Unit::kId, "Late rank"},
                               {"count", Unit::kCount, "Count"},
                               {"wait_ns", Unit::kNs, "Others waited"},
                               {"indirect_ns", Unit::kNs, "Passed on", true},
                               {"call", Unit::kText, "Late for"},
                               {"call_scope", Unit::kText},
                               {"scope", Unit::kName, "Was busy in"}}};
    // By kind, rank, call, the scope around the call, and the scope of the
    // delay. The key holds strings instead of NameIds, so that the order of the
    // rows does not depend on how names were numbered.
    std::map<
        std::tuple<size_t, uint32_t, std::string, std::string, std::string>,
        Delay::Cost>
        costs;
    for (const Delay& delay : job().delays().delays) {
      for (size_t kind = 0; kind < kReportedWaitKinds; ++kind) {
        if (delay.costs[kind].ns == 0) continue;
        costs[{kind, job().graph().RankOf(delay.process),
               names()[delay.late_for.call],
               ScopeText(names(), delay.late_for.scope),
               ScopeText(names(), delay.label)}] += delay.costs[kind];
      }
    }
    for (const auto& [key, cost] : costs) {
      const auto& [kind, rank, call, call_scope, scope] = key;
      table.rows.push_back({std::string(kWaitKindNames[kind]), Number(rank),
                            Number(cost.count), cost.ns, cost.indirect_ns, call,
                            call_scope, scope});
    }
    table.notes = job().Notes();
    table.warnings = job().Warnings();
    table.SortBy("wait_ns");
    table.PrependShareOf("wait_ns");
    return table;
  }
};

class WaitsByRank final : public WaitReport {
 public:
  using WaitReport::WaitReport;

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = {
        .title = "Waits by rank",
        .columns = {{"rank", Unit::kId, "Rank"},
                    {"caused_ns", Unit::kNs, "Made others wait"},
                    {"wait_ns", Unit::kNs, "Waited"},
                    {"late_sender_ns", Unit::kNs, "For senders", true},
                    {"late_receiver_ns", Unit::kNs, "For receivers", true},
                    {"collective_ns", Unit::kNs, "In collectives", true},
                    {"nccl_ns", Unit::kNs, "In NCCL", true}},
        .top_rows_by = "caused_ns"};
    const JobDelays& delays = job().delays();
    JobGraph& graph = job().graph();
    std::map<uint32_t, WideInt> caused_ns;
    for (const Delay& delay : delays.delays) {
      for (size_t kind = 0; kind < kReportedWaitKinds; ++kind) {
        caused_ns[graph.RankOf(delay.process)] += delay.costs[kind].ns;
      }
    }
    // One sum for each kind of wait, in the order of the last four columns. The
    // waits of a rank without matched operations are unknown, not zero.
    std::map<uint32_t, std::array<WideInt, kReportedWaitKinds>> by_rank;
    for (uint32_t process = 0; process < delays.processes.size(); ++process) {
      if (!graph.links().matched_ranks.contains(graph.RankOf(process))) {
        continue;
      }
      for (size_t kind = 0; kind < kReportedWaitKinds; ++kind) {
        by_rank[graph.RankOf(process)][kind] +=
            delays.processes[process].waited_ns[kind];
      }
    }
    table.warnings = job().Warnings();
    for (const auto& [rank, waited_ns] : by_rank) {
      table.rows.push_back(
          Join<Cell>({{Number(rank), caused_ns[rank],
                       absl::c_accumulate(waited_ns, WideInt{0})},
                      Row(waited_ns.begin(), waited_ns.end())}));
    }
    return table;
  }
};

class ClockOffsets final : public WaitReport {
 public:
  using WaitReport::WaitReport;

  Table Finish() override {
    Table table = {
        .title = "Clock offsets, relative to the first row",
        .columns = {{"host", Unit::kText, "Host"},
                    {"rank_list", Unit::kText, "Ranks"},
                    {"measured", Unit::kFlag, "Measured"},
                    {"offset_ns", Unit::kNs, "Ahead by"},
                    {"bound_ns", Unit::kNs, "Max error"},
                    {"drift_ppm", Unit::kRounded, "Drift, ppm"},
                    {"drift_bound_ppm", Unit::kRounded, "Error, ppm"},
                    {"max_step_ns", Unit::kNs, "Largest step", true},
                    {"job_bound_ns", Unit::kNs},
                    {"arrivals", Unit::kCount},
                    {"min_latency_ns", Unit::kNs}},
        .top_rows_by = "bound_ns",
        .warnings = job().Warnings()};
    const Clocks* clocks = job().graph().host_clocks();
    if (clocks == nullptr || !job().graph().status().ok()) return table;
    for (const Clocks::Clock& clock : clocks->all()) {
      const ClockModel& model = clock.model;
      // Offsets are estimated from the program's messages, none of which can
      // arrive before it was sent. `arrivals` counts those constraints. The
      // column `max_step_ns` is the largest jump between two consecutive
      // segments of the fitted offset. A clock without traffic in both
      // directions has no error bound, and so no figures.
      const bool measured = model.bound_ns.has_value();
      const auto ppm = [measured](double slope) {
        return measured ? Cell(slope * 1e6) : Cell();
      };
      table.rows.push_back(
          {TextIfAny(clock.host), format::RankList::Format(clock.ranks),
           measured, NumberIf(measured, clock.offset_ns),
           Number(model.bound_ns), ppm(model.drift), ppm(model.drift_bound),
           NumberIf(measured, model.largest_step_ns),
           NumberIf(measured, clocks->bound_ns()), Number(clock.arrivals),
           NumberIf(clock.arrivals != 0, clock.min_latency_ns)});
    }
    table.notes = {clocks->Summary()};
    // With a single clock, show the table only on request.
    table.is_redundant = table.rows.size() < 2;
    return table;
  }
};

}  // namespace

const ReportKind kWaits = {
    "waits",
    "late senders, late receivers and waits in collectives",
    FactoryOf<Waits>(),
    /*by_default=*/true,
    {"waits-ranks"}};
const ReportKind kWaitsRanks = {
    "waits-ranks", "how long each rank waited, and made others wait",
    FactoryOf<WaitsByRank>(), /*by_default=*/false};
const ReportKind kClocks = {
    "clocks", "each node's clock offset and drift, with error bounds",
    FactoryOf<ClockOffsets>()};

}  // namespace gpuprof::analysis

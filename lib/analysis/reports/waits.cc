// The reports on MPI and NCCL wait states, which WaitStates finds. A wait state
// is time that a rank spends in a call because another rank is late, as defined
// by the MPI analysis tool Scalasca. A row of `waits` is one cause of waiting:
// a kind of wait, the late rank, and where that rank was. A row of
// `waits-ranks` is one rank. A row of `clocks` is one node's clock, with the
// offset and drift by which its timestamps are corrected before ranks are
// compared.
#include <map>

#include "analysis/communication/wait_states.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/site.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

// The base class of the three reports, which share one WaitStates.
class WaitReport : public JobReport {
 public:
  explicit WaitReport(ProcessContext& context)
      : JobReport(context), states_(context.Use<WaitStates>()) {}

 protected:
  const WaitStates::Result& result() { return states_.Get(); }

 private:
  WaitStates& states_;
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
                               {"call", Unit::kText, "Late for"},
                               {"call_scope", Unit::kText},
                               {"scope", Unit::kName, "Was busy in"}},
                   .notes = result().notes,
                   .warnings = result().warnings};
    for (const auto& [cause, sum] : result().by_cause) {
      // `cause.site` describes the late rank: the call that it was late for,
      // the scope around that call, and the scope that made it late.
      table.rows.push_back({std::string(WaitStates::kKindNames[cause.kind]),
                            Number(cause.rank), Number(sum.count), sum.ns,
                            names()[cause.site.call],
                            ScopeText(names(), cause.site.scope),
                            ScopeText(names(), cause.site.busy_scope)});
    }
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
        .top_rows_by = "caused_ns",
        .warnings = result().warnings};
    std::map<uint32_t, WideInt> caused_ns;
    for (const auto& [cause, sum] : result().by_cause) {
      caused_ns[cause.rank] += sum.ns;
    }
    // `waited_ns` has one sum for each kind of wait, in the order of the last
    // four columns.
    for (const auto& [rank, waited_ns] : result().waited_ns) {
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
        .warnings = result().warnings};
    const std::optional<Clocks>& clocks = result().clocks;
    if (!clocks) return table;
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

// Who made others wait, who waited, and the clocks that this rests on.
#include <map>

#include "analysis/communication/wait_states.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/site.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

class OfWaitStates : public JobReport {
 public:
  explicit OfWaitStates(ProcessContext& context)
      : JobReport(context), states_(context.Use<WaitStates>()) {}

 protected:
  const WaitStates::Found& found() { return states_.Get(); }

 private:
  WaitStates& states_;
};

class Waits final : public OfWaitStates {
 public:
  using OfWaitStates::OfWaitStates;

  Table Finish() override {
    Table table = {.title = "Waits, by the rank and scope that caused them",
                   .columns = {{"kind", Unit::kText, "Kind"},
                               {"rank", Unit::kId, "Late rank"},
                               {"count", Unit::kCount, "Count"},
                               {"wait_ns", Unit::kNs, "Others waited"},
                               {"call", Unit::kText, "Late for"},
                               {"call_scope", Unit::kText},
                               {"scope", Unit::kName, "It was busy in"}},
                   .notes = found().notes,
                   .warnings = found().warnings};
    for (const auto& [cause, sum] : found().by_cause) {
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

class WaitsOfRanks final : public OfWaitStates {
 public:
  using OfWaitStates::OfWaitStates;

  Table Finish() override {
    Table table = {
        .title = "Waits by rank",
        .columns = {{"rank", Unit::kId, "Rank"},
                    {"caused_ns", Unit::kNs, "Made others wait"},
                    {"wait_ns", Unit::kNs, "Waited"},
                    {"late_sender_ns", Unit::kNs, "For senders", true},
                    {"late_receiver_ns", Unit::kNs, "For receivers", true},
                    {"collective_ns", Unit::kNs, "In collectives", true},
                    {"nccl_ns", Unit::kNs, "In NCCL", true}},
        .first_by = "caused_ns",
        .warnings = found().warnings};
    std::map<uint32_t, WideInt> caused_ns;
    for (const auto& [cause, sum] : found().by_cause) {
      caused_ns[cause.rank] += sum.ns;
    }
    for (const auto& [rank, waited_ns] : found().waited_ns) {
      table.rows.push_back(
          Join<Cell>({{Number(rank), caused_ns[rank],
                       absl::c_accumulate(waited_ns, WideInt{0})},
                      Row(waited_ns.begin(), waited_ns.end())}));
    }
    return table;
  }
};

class ClocksOfRanks final : public OfWaitStates {
 public:
  using OfWaitStates::OfWaitStates;

  Table Finish() override {
    Table table = {
        .title = "Clocks, against the first",
        .columns = {{"host", Unit::kText, "Host"},
                    {"rank_list", Unit::kText, "Ranks"},
                    {"measured", Unit::kFlag, "Measured"},
                    {"offset_ns", Unit::kNs, "Ahead by"},
                    {"bound_ns", Unit::kNs, "Give or take"},
                    {"drift_ppm", Unit::kRounded, "Drift, ppm"},
                    {"drift_bound_ppm", Unit::kRounded, "Give or take"},
                    {"max_step_ns", Unit::kNs, "Largest step", true},
                    {"job_bound_ns", Unit::kNs},
                    {"arrivals", Unit::kCount},
                    {"min_latency_ns", Unit::kNs}},
        .first_by = "bound_ns",
        .warnings = found().warnings};
    const std::optional<Clocks>& clocks = found().clocks;
    if (!clocks) return table;
    for (const Clocks::Clock& clock : clocks->all()) {
      const ClockModel& course = clock.course;
      const bool measured = course.bound_ns.has_value();
      const auto ppm = [measured](double slope) {
        return measured ? Cell(slope * 1e6) : Cell();
      };
      table.rows.push_back(
          {TextIfAny(clock.host), format::RankList::TextOf(clock.ranks),
           measured, NumberIf(measured, clock.offset_ns),
           Number(course.bound_ns), ppm(course.slope), ppm(course.slope_bound),
           NumberIf(measured, course.largest_step_ns),
           NumberIf(measured, clocks->bound_ns()), Number(clock.arrivals),
           NumberIf(clock.arrivals != 0, clock.least_latency_ns)});
    }
    table.notes = {clocks->Summary()};
    table.redundant = table.rows.size() < 2;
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
    FactoryOf<WaitsOfRanks>(), /*by_default=*/false};
const ReportKind kClocks = {"clocks",
                            "each node's offset and drift, and the error bound",
                            FactoryOf<ClocksOfRanks>()};

}  // namespace gpuprof::analysis

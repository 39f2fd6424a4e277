// The report `overview`. A row is one process: its identity, how much it
// recorded, and how many records of each kind it lost.
//
// The column `scopes` also counts ranges, which are like scopes but need not
// nest. `steps` counts iterations of the main loop, and `windows` the periods
// from start() to stop(). A chunk is one compressed block of the file: it is
// missing if it is damaged or was never written, and evicted if a ring buffer
// or file rotation discarded it. A totals-only rank, one that --detail-ranks
// excludes, stores counts and sums instead of individual events.
#include "analysis/endings/phrases.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/step_tracker.h"

namespace gpuprof::analysis {
namespace {

class Overview final : public ProcessReport {
 public:
  explicit Overview(ProcessContext& context) : ProcessReport(context) {
    context.Use<StepTracker>().Subscribe([this](const Step& step) {
      if (step.end_ns) ++totals_.steps;
    });
  }

  void OnThreadEvents(uint32_t /*tid*/,
                      absl::Span<const reader::ThreadEvent> events) override {
    if (process().totals_only) {
      // Scopes that ended are counted in OnTotals(), so count only the rest.
      totals_.scopes += absl::c_count_if(events, [](const auto& event) {
        return event.kind == reader::ThreadEvent::Kind::kScopeLeftOpen;
      });
      return;
    }
    // Fast path: the events are in time order, so if the first and the last
    // pass the filter, all do.
    if (WantsTime(events.front().time_ns) && WantsTime(events.back().time_ns)) {
      uint64_t begins = 0;
      for (const reader::ThreadEvent& event : events) {
        begins += event.begins_scope() ? 1 : 0;
      }
      totals_.scopes += begins;
      return;
    }
    for (const reader::ThreadEvent& event : events) {
      if (event.begins_scope() && WantsTime(event.time_ns)) ++totals_.scopes;
    }
  }

  void OnRange(const format::Range& range,
               reader::RangeChange change) override {
    // A scope that turns out not to nest, as when it ends on another thread,
    // continues as a range. It was counted when it began as a scope.
    if (change == reader::RangeChange::kBegin && WantsTime(range.begin_ns) &&
        (range.flags & format::Range::kBeganAsScope) == 0) {
      ++totals_.scopes;
    }
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (!Wants(work)) return;
    ++totals_.gpu_ops;
    totals_.gpu_ns += work.span.duration_ns;
  }

  // Counts the events of a summary.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    using Kind = format::Total::Kind;
    if (!WantsTime(time_ns)) return;
    for (const format::Total& total : totals) {
      if (total.kind == Kind::kScope ||
          (total.kind == Kind::kRange && !total.is_openmp)) {
        totals_.scopes += total.count;
      } else if (total.is_gpu_work() && WantsDevice(total.device)) {
        totals_.gpu_ops += total.count;
        totals_.gpu_ns += total.total_ns;
      }
    }
  }

  void OnOverhead(const format::Overhead& overhead) override {
    if (overhead.from_profiling && WantsTime(overhead.span.start_ns)) {
      totals_.overhead_ns += overhead.span.duration_ns;
    }
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    const format::Process& info = summary.process;
    const bool has_gpu = summary.gpu_recorded;
    const bool counts_drops = summary.counts_drops;
    const int64_t start_unix_ns = UnixTime(info.start_ns);
    // A count of lost records is unknown, not zero, if the trace could not have
    // contained it. Without GPU activity, only the counts that do not concern
    // the GPU (LossKind::kRecording) are known. In another tool's trace
    // (`counts_drops` is false), only the counts that are made while reading
    // (kGpuReading) are known, because the others come from gpuprof's recorder.
    Row losses;
    for (const format::LossCounter& counter : format::kLossCounters) {
      losses.push_back(NumberIf(
          (has_gpu || counter.kind == format::LossKind::kRecording) &&
              (counts_drops || counter.kind == format::LossKind::kGpuReading),
          summary.losses.*counter.count));
    }
    AddRow(Join<Cell>(
        {{Number(info.world_size), TextIfAny(info.host),
          TextIfAny(info.program), TextIfAny(info.name), summary.file,
          NumberIf(start_unix_ns != 0, start_unix_ns),
          Number(summary.recorded_ns), Number(summary.windows),
          summary.finished,
          TextIfAny(summary.ending ? EndingName(*summary.ending) : ""),
          info.totals_only, Number(totals_.scopes), Number(totals_.steps),
          has_gpu, GpuProblems(summary), NumberIf(has_gpu, totals_.gpu_ops),
          NumberIf(has_gpu, totals_.gpu_ns),
          NumberIf(has_gpu && counts_drops && !info.totals_only,
                   totals_.overhead_ns)},
         losses,
         {Number(summary.missing_chunks), Number(summary.evicted_chunks),
          Number(summary.kept_from_ns), TextIfAny(summary.snapshot_reason)}}));
    if (!summary.snapshot_reason.empty()) {
      AddNote("This is a snapshot: " + summary.snapshot_reason + ".");
    }
  }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    std::vector<Column> losses;
    for (const format::LossCounter& counter : format::kLossCounters) {
      losses.push_back({counter.column, Unit::kCount, counter.heading, true});
    }
    Table table = TakeTable(
        "Processes",
        Join<Column>(
            {{{"world_size", Unit::kCount},
              {"host", Unit::kText, "Host"},
              {"program", Unit::kText, "Program"},
              {"process_name", Unit::kText, "Name"},
              {"file", Unit::kText},
              {"start_unix_ns", Unit::kId},
              {"recorded_ns", Unit::kNs, "Recorded"},
              {"windows", Unit::kCount},
              {"finished", Unit::kFlag, "Finished"},
              {"ending", Unit::kText, "Ended by"},
              {"totals_only", Unit::kFlag},
              {"scopes", Unit::kCount, "Scopes"},
              {"steps", Unit::kCount, "Steps", true},
              {"gpu_recorded", Unit::kFlag},
              {"gpu_problem", Unit::kText},
              {"gpu_ops", Unit::kCount, "GPU ops"},
              {"gpu_ns", Unit::kNs, "GPU time"},
              {"cupti_overhead_ns", Unit::kNs, "CUPTI overhead", true}},
             losses,
             {{"missing_chunks", Unit::kCount, "Lost chunks", true},
              {"evicted_chunks", Unit::kCount},
              {"kept_from_ns", Unit::kNs, "Kept from", true},
              {"snapshot_reason", Unit::kText}}}));
    table.SetHeading("pid", "PID");
    // With many ranks, one "This is a snapshot" note per rank would bury the
    // tables.
    if (table.rows.size() > 1) table.notes.clear();
    return table;
  }

 private:
  struct Totals {
    uint64_t scopes = 0;
    uint64_t steps = 0;
    uint64_t gpu_ops = 0;
    WideInt gpu_ns = 0;
    WideInt overhead_ns = 0;
  };

  // Returns why GPU activity is missing or incomplete, if a source of records,
  // such as CUPTI, stored a reason.
  static Cell GpuProblems(const reader::ProcessSummary& summary) {
    for (const format::SourceStatus& source : summary.sources) {
      if (format::DescribeSource(source.name).reports_gpu_problems &&
          !source.detail.empty()) {
        return source.detail;
      }
    }
    return Missing();
  }

  Totals totals_;
};

}  // namespace

const ReportKind kOverview = {"overview",
                              "each process, what it recorded and what it lost",
                              FactoryOf<Overview>(),
                              /*by_default=*/true,
                              {"metadata"}};

}  // namespace gpuprof::analysis

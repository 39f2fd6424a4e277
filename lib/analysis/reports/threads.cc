// The report `threads`. A row is one thread of one process, with its name and
// the number of scopes and CUDA or OpenCL calls that it recorded.
#include <map>

#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class Threads final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnThreadName(uint32_t tid, absl::string_view name) override {
    by_tid_[tid].name = std::string(name);
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    by_tid_[tid].scopes +=
        absl::c_count_if(events, [this](const reader::ThreadEvent& event) {
          return event.begins_scope() && WantsTime(event.time_ns);
        });
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    if (WantsTime(call.span.start_ns)) ++by_tid_[call.tid].calls;
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    for (const auto& [tid, thread] : by_tid_) {
      // A rank that --detail-ranks excludes stores sums instead of individual
      // events, so its counts per thread are unknown.
      const bool has_events = !process().totals_only;
      AddRow({Number(tid), thread.name, NumberIf(has_events, thread.scopes),
              NumberIf(has_events && summary.gpu_recorded, thread.calls)});
    }
  }

  Table Finish() override {
    Table table =
        TakeTable("Threads", {{"tid", Unit::kId, "TID"},
                              {"name", Unit::kName, "Name"},
                              {"scopes", Unit::kCount, "Scopes"},
                              {"api_calls", Unit::kCount, "API calls"}});
    table.SetHeading("pid", "PID");
    return table;
  }

 private:
  struct Thread {
    std::string name;
    uint64_t scopes = 0;
    uint64_t calls = 0;
  };

  std::map<uint32_t, Thread> by_tid_;
};

}  // namespace

const ReportKind kThreads = {"threads", "each thread's name, scopes and calls",
                             FactoryOf<Threads>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

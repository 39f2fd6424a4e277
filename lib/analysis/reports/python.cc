// The reports on Python's threads, from samples of their stacks by wall-clock
// time. A row of `python-lines` is one line of the program's own files. A row
// of `python-stacks` is one frame of a thread's last stack.
#include <map>

#include "analysis/reports/all.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

class PythonLines final : public Report {
 public:
  using Report::Report;

  void OnPythonSample(const format::PythonSample& sample) override {
    // A summary keeps only the longest samples.
    if (!WantsTime(sample.span.start_ns) || process().totals_only) return;
    Times& times = (sample.tid == process().pid ? main_ : others_)[sample.line];
    times += {sample.wall_ns, sample.waits_for_gil ? sample.wall_ns : 0};
  }

  void Merge(PythonLines& later) {
    AddByKey(main_, later.main_);
    AddByKey(others_, later.others_);
  }
  void Serialize(reader::Archive& archive) override { archive(main_, others_); }

  Table Finish() override {
    Table table = TableOf(main_, "main");
    absl::c_move(TableOf(others_, "other").rows,
                 std::back_inserter(table.rows));
    table.notes = {
        "The times are sampled, and include waiting. Percentages are of the "
        "main threads, or of all others."};
    return table;
  }

 private:
  struct Times {
    Times& operator+=(const Times& other) {
      wall_ns += other.wall_ns;
      gil_wait_ns += other.gil_wait_ns;
      return *this;
    }
    void Serialize(auto& archive) { archive(wall_ns, gil_wait_ns); }

    WideInt wall_ns = 0;
    WideInt gil_wait_ns = 0;
  };
  using ByLine = std::map<format::NameId, Times>;

  Table TableOf(const ByLine& lines, const std::string& thread) {
    Table table = {.title = "Wall-clock time by Python line",
                   .columns = {{"wall_ns", Unit::kNs, "Time"},
                               {"gil_wait_ns", Unit::kNs, "GIL wait", true},
                               {"thread_role", Unit::kText, "Thread"},
                               {"name", Unit::kName, "Line"}}};
    for (const auto& [line, times] : lines) {
      table.rows.push_back(
          {times.wall_ns, times.gil_wait_ns, thread, names()[line]});
    }
    table.SortBy("wall_ns");
    table.PrependShareOf("wall_ns");
    return table;
  }

  ByLine main_;
  ByLine others_;
};

class PythonStacks final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnPythonSample(const format::PythonSample& sample) override {
    if (WantsTime(sample.span.start_ns)) latest_[sample.tid] = sample;
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    if (summary.intervals.empty()) return;
    const int64_t end_ns = summary.intervals.back().end_ns();
    for (const auto& [tid, sample] : latest_) {
      int depth = 0;
      for (const format::Frame* frame : sample.CallStack()) {
        AddRow({Number(tid),
                Number(std::max<int64_t>(end_ns - sample.span.start_ns, 0)),
                sample.waits_for_gil, Number(depth++),
                NameIfAny(names(), frame->line),
                NameIfAny(names(), frame->function)});
      }
    }
  }

  Table Finish() override {
    return TakeTable("The last Python stack of each thread",
                     {{"tid", Unit::kId, "TID"},
                      {"age_ns", Unit::kNs, "Before the end"},
                      {"waits_for_gil", Unit::kFlag, "Waits for GIL"},
                      {"depth", Unit::kCount, "Depth"},
                      {"line", Unit::kText, "Line"},
                      {"name", Unit::kName, "Function"}});
  }

 private:
  std::map<uint32_t, format::PythonSample> latest_;  // By thread id.
};

}  // namespace

const ReportKind kPythonLines = {
    "python-lines", "wall-clock time and GIL waits by Python line",
    FactoryOf<PythonLines>(), /*by_default=*/false};
const ReportKind kPythonStacks = {
    "python-stacks", "the last Python stack of each thread",
    FactoryOf<PythonStacks>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

// The report `launches`: how long kernels spent in the launch call, in their
// stream's queue, and running, like Nsight Systems' cuda_kern_exec_sum. A row
// is one combination of process, thread, GPU, launch function and kernel.
#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/util/duration_histogram.h"

namespace gpuprof::analysis {
namespace {

// The largest queue depth that is tracked. The driver blocks the host long
// before that many launches are queued, so only the nodes of a large CUDA graph
// can exceed it.
constexpr size_t kMaxDepth = size_t{1} << 16;

class Launches final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnGpuWork(const reader::GpuWork& work) override {
    std::deque<int64_t>& starts =
        starts_[{work.stream_id.device, work.stream_id.stream}];
    if (starts.size() == kMaxDepth) starts.pop_front();
    starts.push_back(work.span.start_ns);
    if (work.kernel == nullptr || !Wants(work)) return;
    if (work.launch == nullptr) {
      AddNote("Kernels whose launch call was not recorded are left out.");
      return;
    }
    const format::Span& call = work.launch->span;
    Totals& totals = by_key_[{work.launch->tid, work.stream_id.device,
                              work.launch->name, work.kernel->name}];
    totals.overall.Add(std::max(call.end_ns(), work.span.end_ns()) -
                       call.start_ns);
    totals.call.Add(call.duration_ns);
    totals.kernel.Add(work.span.duration_ns);
    const int64_t queue_ns = work.span.start_ns - call.end_ns();
    if (queue_ns > 0) totals.queue.Add(queue_ns);
    // The queue depth is the number of the stream's operations that had not
    // started when the launch call began, including this kernel. Work arrives
    // in order of start time, so `starts` is sorted. Its last entry is this
    // kernel, which the search leaves out so that it always counts.
    const auto last = std::prev(starts.end());
    const uint64_t depth =
        starts.end() - std::upper_bound(starts.begin(), last, call.start_ns);
    totals.depth_sum += depth;
    totals.max_depth = std::max(totals.max_depth, depth);
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [key, totals] : by_key_) {
      const auto& [tid, device, call, kernel] = key;
      AddRow(Join<Cell>(
          {{Number(tid), IdIfAny(device), names()[call], names()[kernel]},
           totals.overall.Cells(),
           totals.call.Cells(),
           totals.queue.Cells(),
           totals.kernel.Cells(),
           {Ratio(totals.depth_sum, totals.overall.count()),
            Number(totals.max_depth)}}));
    }
  }

  Table Finish() override {
    Table table =
        TakeTable("Kernel launches: mean call, queue and kernel times",
                  Join<Column>({{{"tid", Unit::kId},
                                 {"device", Unit::kId, "GPU"},
                                 {"call", Unit::kText},
                                 {"name", Unit::kKernelName, "Name"}},
                                PrefixedColumns("", "count", "Count"),
                                PrefixedColumns("call_", "mean_ns", "Call"),
                                PrefixedColumns("queue_", "mean_ns", "Queue"),
                                PrefixedColumns("kernel_", "mean_ns", "Kernel"),
                                {{"mean_depth", Unit::kRounded, "Mean depth"},
                                 {"max_depth", Unit::kCount, "Max depth"}}}));
    table.SortBy("kernel_total_ns");
    return table;
  }

 private:
  struct Totals {
    // From the call's start until both the call and the kernel have ended.
    DurationHistogram overall;
    DurationHistogram call;
    DurationHistogram queue;  // Call end to kernel start, if positive.
    DurationHistogram kernel;
    uint64_t depth_sum = 0;
    uint64_t max_depth = 0;
  };

  // Returns the columns of a DurationHistogram with `prefix` before each key.
  // The terminal shows only the column `shown`, under `heading`.
  static std::vector<Column> PrefixedColumns(absl::string_view prefix,
                                             absl::string_view shown,
                                             absl::string_view heading) {
    std::vector<Column> columns = DurationHistogram::Columns(false);
    for (Column& column : columns) {
      column.heading = column.key == shown ? std::string(heading) : "";
      column.key = absl::StrCat(prefix, column.key);
    }
    return columns;
  }

  // By thread, GPU, call and kernel.
  std::map<std::tuple<uint32_t, uint32_t, format::NameId, format::NameId>,
           Totals>
      by_key_;
  // The start times of the latest operations, by device and stream.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::deque<int64_t>>
      starts_;
};

}  // namespace

const ReportKind kLaunches = {"launches",
                              "call time, queue time and queue depth by kernel",
                              FactoryOf<Launches>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

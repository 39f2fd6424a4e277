// How long kernels took to launch, waited in their queue, and ran.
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

// Far more than a driver lets a stream hold, but for a large graph's nodes.
constexpr size_t kMaxDepth = size_t{1} << 16;

class Launches final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnGpuWork(const reader::GpuWork& work) override {
    std::deque<int64_t>& starts =
        starts_[{work.place.device, work.place.stream}];
    if (starts.size() == kMaxDepth) starts.pop_front();
    starts.push_back(work.span.start_ns);
    if (work.kernel == nullptr || !Wants(work)) return;
    if (work.launch == nullptr) {
      AddNote("Kernels whose launch is not on record are left out.");
      return;
    }
    const format::Span& call = work.launch->span;
    Totals& totals = by_key_[{work.launch->tid, work.place.device,
                              work.launch->name, work.kernel->name}];
    totals.whole.Add(std::max(call.end_ns(), work.span.end_ns()) -
                     call.start_ns);
    totals.call.Add(call.duration_ns);
    totals.kernel.Add(work.span.duration_ns);
    const int64_t queue_ns = work.span.start_ns - call.end_ns();
    if (queue_ns > 0) totals.queue.Add(queue_ns);
    const auto last = std::prev(starts.end());
    const uint64_t depth =
        starts.end() - std::upper_bound(starts.begin(), last, call.start_ns);
    totals.depth_sum += depth;
    totals.most_depth = std::max(totals.most_depth, depth);
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [key, totals] : by_key_) {
      const auto& [tid, device, call, kernel] = key;
      AddRow(Join<Cell>(
          {{Number(tid), IdIfAny(device), names()[call], names()[kernel]},
           totals.whole.Cells(),
           totals.call.Cells(),
           totals.queue.Cells(),
           totals.kernel.Cells(),
           {Ratio(totals.depth_sum, totals.whole.count()),
            Number(totals.most_depth)}}));
    }
  }

  Table Finish() override {
    Table table = TakeTable(
        "Kernel launches, with the mean times in the call, the queue and the "
        "kernel",
        Join<Column>({{{"tid", Unit::kId},
                       {"device", Unit::kId, "GPU"},
                       {"call", Unit::kText},
                       {"name", Unit::kKernelName, "Name"}},
                      Part("", "count", "Count"),
                      Part("call_", "mean_ns", "Call"),
                      Part("queue_", "mean_ns", "Queue"),
                      Part("kernel_", "mean_ns", "Kernel"),
                      {{"mean_depth", Unit::kRounded, "Mean depth"},
                       {"max_depth", Unit::kCount, "Max depth"}}}));
    table.SortBy("kernel_total_ns");
    return table;
  }

 private:
  struct Totals {
    DurationHistogram whole;
    DurationHistogram call;
    DurationHistogram queue;
    DurationHistogram kernel;
    uint64_t depth_sum = 0;
    uint64_t most_depth = 0;
  };

  // The columns of one Durations, of which the terminal shows one.
  static std::vector<Column> Part(absl::string_view prefix,
                                  absl::string_view shown,
                                  absl::string_view heading) {
    std::vector<Column> columns = DurationHistogram::Columns(false);
    for (Column& column : columns) {
      column.heading = column.key == shown ? heading : "";
      column.key = absl::StrCat(prefix, column.key);
    }
    return columns;
  }

  // By thread, GPU, call and kernel.
  std::map<std::tuple<uint32_t, uint32_t, format::NameId, format::NameId>,
           Totals>
      by_key_;
  // Of each stream's latest work.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, std::deque<int64_t>>
      starts_;
};

}  // namespace

const ReportKind kLaunches = {"launches",
                              "call time, queue time and queue depth by kernel",
                              FactoryOf<Launches>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

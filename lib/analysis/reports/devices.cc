// How much of the time each GPU was busy, and with what.
#include <algorithm>
#include <map>
#include <queue>
#include <utility>

#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

using reader::GpuWork;

// The length of the time that intervals cover, given in the order of their
// starts.
class Union {
 public:
  void Add(const GpuWork& work) {
    const int64_t end_ns = work.start_ns + work.duration_ns;
    if (end_ns <= end_ns_) return;
    ns_ += end_ns - std::max(work.start_ns, end_ns_);
    end_ns_ = end_ns;
  }
  [[nodiscard]] int64_t ns() const { return ns_; }
  [[nodiscard]] int64_t end_ns() const { return end_ns_; }

 private:
  int64_t ns_ = 0;
  int64_t end_ns_ = INT64_MIN;
};

class Devices final : public Report {
 public:
  using Report::Report;

  void OnGpuWork(const GpuWork& work) override {
    if (Wants(work)) waiting_.push(work);
  }

  void OnGpuProgress(int64_t time_ns) override {
    for (; !waiting_.empty() && waiting_.top().start_ns <= time_ns;
         waiting_.pop()) {
      const GpuWork& work = waiting_.top();
      Device& device = devices_[work.device];
      device.first_ns = std::min(device.first_ns, work.start_ns);
      device.busy.Add(work);
      has_whole_graphs_ |= work.kind == GpuWork::Kind::kGraph;
      if (work.kind == GpuWork::Kind::kCompute) {
        device.compute.Add(work);
        device.kernels.Add(work);
      } else if (work.kind == GpuWork::Kind::kCommunication) {
        device.communication.Add(work);
        device.kernels.Add(work);
      }
    }
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    OnGpuProgress(INT64_MAX);
    for (const auto& [id, device] : std::exchange(devices_, {})) {
      const int64_t span = device.busy.end_ns() - device.first_ns;
      const int64_t busy = device.busy.ns();
      const int64_t exposed = device.kernels.ns() - device.compute.ns();
      rows_.push_back(
          {Number(process().rank), Number(process().pid),
           NumberIf(id != format::kNoId, id), Number(span), Number(busy),
           span > 0
               ? Cell(static_cast<double>(busy) / static_cast<double>(span))
               : Missing(),
           Number(span - busy), Number(device.compute.ns()),
           Number(device.communication.ns()),
           Number(device.communication.ns() - exposed), Number(exposed)});
    }
  }

  Table Finish(const reader::NameTable& /*names*/) override {
    Table table = {
        .title = "GPU use, from its first work to its last",
        .columns = {{"rank", Unit::kId, "Rank"},
                    {"pid", Unit::kId},
                    {"device", Unit::kId, "GPU"},
                    {"span_ns", Unit::kNs, "Span"},
                    {"busy_ns", Unit::kNs, "Busy"},
                    {"busy_share", Unit::kShare, "Share"},
                    {"idle_ns", Unit::kNs, "Idle"},
                    {"compute_ns", Unit::kNs, "Compute"},
                    {"comm_ns", Unit::kNs, "NCCL", true},
                    {"overlap_ns", Unit::kNs, "Overlap", true},
                    {"exposed_comm_ns", Unit::kNs, "Exposed NCCL", true}},
        .rows = std::move(rows_)};
    if (has_whole_graphs_) {
      table.notes.emplace_back(
          "Graphs that were recorded whole count as busy, but not as compute "
          "or NCCL.");
    }
    return table;
  }

 private:
  struct Device {
    int64_t first_ns = INT64_MAX;
    Union busy;
    Union compute;
    Union communication;
    Union kernels;
  };
  struct StartsLater {
    bool operator()(const GpuWork& a, const GpuWork& b) const {
      return a.start_ns > b.start_ns;
    }
  };

  std::priority_queue<GpuWork, std::vector<GpuWork>, StartsLater> waiting_;
  std::map<uint32_t, Device> devices_;
  bool has_whole_graphs_ = false;
  std::vector<Row> rows_;
};

}  // namespace

const ReportKind kDevices = {
    "devices", "how long each GPU was busy, idle, computing and communicating",
    Make<Devices>};

}  // namespace gpuprof::analysis

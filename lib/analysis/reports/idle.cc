// The report `idle`: the gaps between consecutive operations of each GPU
// stream. A row is one stream of one process. As in the PyTorch tool Holistic
// Trace Analysis, each gap is attributed as a whole to one of three causes: a
// late launch by the host, the normal delay between queued operations, or
// anything else, such as waiting for an event.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "analysis/reports/all.h"
#include "analysis/trackers/idle_gaps.h"

namespace gpuprof::analysis {
namespace {

class Idle final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnGpuWork(const reader::GpuWork& work) override {
    if (!Wants(work) || work.kind == format::kMigration) return;
    Stream& stream = streams_[{work.stream_id.device, work.stream_id.stream}];
    ++stream.ops;
    has_launches_ |= work.launch != nullptr;
    const int64_t idle_since_ns =
        stream.busy_until_ns.value_or(work.span.start_ns);
    stream.busy_until_ns = std::max(idle_since_ns, work.span.end_ns());
    const int64_t gap_ns = work.span.start_ns - idle_since_ns;
    // A gap in which records may be missing is not known to be idle time.
    if (gap_ns <= 0 || unknown_.UnknownSince(idle_since_ns, format::kNoId)) {
      return;
    }
    // A launch call that began after the stream had run empty came too late, so
    // the gap is due to the host. Otherwise the work was already on its way,
    // and a gap under kBackToBackNs is the normal delay between two operations.
    if (work.launch == nullptr) stream.unknown_ns += gap_ns;
    if (work.launch != nullptr && work.launch->span.start_ns > idle_since_ns) {
      stream.host_wait_ns += gap_ns;
    } else {
      (gap_ns < kBackToBackNs ? stream.kernel_wait_ns : stream.other_ns) +=
          gap_ns;
    }
  }

  // Open work is GPU work that was not seen to finish. Its record also says
  // until when GPU records may be missing, which `unknown_` keeps track of.
  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }

  void OnStreamName(const format::StreamName& name) override {
    stream_names_[name.stream] = names()[name.name];
  }

  // Recording was stopped or part of the trace is missing, so the time until
  // the next operation is not a gap.
  void OnBreak() override {
    for (auto& [key, stream] : streams_) stream.busy_until_ns.reset();
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [key, stream] : streams_) {
      AddRow({IdIfAny(key.first), IdIfAny(key.second),
              TextIfAny(stream_names_[key.second]), Number(stream.ops),
              stream.host_wait_ns + stream.kernel_wait_ns + stream.other_ns,
              NumberIf(has_launches_, stream.host_wait_ns),
              stream.kernel_wait_ns, stream.other_ns, stream.unknown_ns});
    }
  }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = TakeTable(
        "Idle gaps in each stream, by cause",
        {{"device", Unit::kId, "GPU"},
         {"stream", Unit::kId, "Stream"},
         {"stream_name", Unit::kText, "Name"},
         {"gpu_ops", Unit::kCount, "GPU ops"},
         {"idle_ns", Unit::kNs, "Idle"},
         {"host_wait_ns", Unit::kNs, "Not launched yet"},
         {"kernel_wait_ns", Unit::kNs, "Back to back"},
         {"other_ns", Unit::kNs, "Other"},
         {"unknown_ns", Unit::kNs, "Of these, launch unknown", true}});
    table.top_rows_by = "gpu_ops";
    return table;
  }

 private:
  struct Stream {
    // The latest end of the stream's work. Unset at first, and by OnBreak().
    std::optional<int64_t> busy_until_ns;
    uint64_t ops = 0;
    // The next launch call began after the stream had become idle.
    int64_t host_wait_ns = 0;
    int64_t kernel_wait_ns = 0;  // Otherwise, gaps shorter than kBackToBackNs.
    int64_t other_ns = 0;        // Otherwise, such as waits for an event.
    // The part of `kernel_wait_ns` and `other_ns` that precedes work whose
    // launch call was not recorded.
    int64_t unknown_ns = 0;
  };

  // By device and stream.
  std::map<std::pair<uint32_t, uint32_t>, Stream> streams_;
  std::map<uint32_t, std::string> stream_names_;
  UnknownTimes unknown_;
  // Without any recorded launch call, `host_wait_ns` is unknown, not zero.
  bool has_launches_ = false;
};

}  // namespace

const ReportKind kIdle = {"idle",
                          "each stream's idle gaps, by cause",
                          FactoryOf<Idle>(),
                          /*by_default=*/false,
                          {"idle-scopes"}};

}  // namespace gpuprof::analysis

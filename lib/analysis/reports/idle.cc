// Each stream's gaps, by cause.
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
    if (!Wants(work) || work.kind == reader::GpuWork::kMigration) return;
    Stream& stream = streams_[{work.place.device, work.place.stream}];
    ++stream.ops;
    has_launches_ |= work.launch != nullptr;
    const int64_t dry_ns = stream.busy_until_ns.value_or(work.span.start_ns);
    stream.busy_until_ns = std::max(dry_ns, work.span.end_ns());
    const int64_t gap_ns = work.span.start_ns - dry_ns;
    if (gap_ns <= 0 || unknown_.Since(dry_ns, format::kNoId)) return;
    if (work.launch == nullptr) stream.unknown_ns += gap_ns;
    if (work.launch != nullptr && work.launch->span.start_ns > dry_ns) {
      stream.host_wait_ns += gap_ns;
    } else {
      (gap_ns < kBackToBackNs ? stream.kernel_wait_ns : stream.other_ns) +=
          gap_ns;
    }
  }

  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }

  void OnStreamName(const format::StreamName& name) override {
    stream_names_[name.stream] = names()[name.name];
  }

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
    Table table = TakeTable(
        "Gaps between the work of each stream",
        {{"device", Unit::kId, "GPU"},
         {"stream", Unit::kId, "Stream"},
         {"stream_name", Unit::kText, "Name"},
         {"gpu_ops", Unit::kCount, "GPU ops"},
         {"idle_ns", Unit::kNs, "Idle"},
         {"host_wait_ns", Unit::kNs, "Not launched yet"},
         {"kernel_wait_ns", Unit::kNs, "Back to back"},
         {"other_ns", Unit::kNs, "Other"},
         {"unknown_ns", Unit::kNs, "Of these, launch unknown", true}});
    table.first_by = "gpu_ops";
    return table;
  }

 private:
  struct Stream {
    std::optional<int64_t> busy_until_ns;
    uint64_t ops = 0;
    int64_t host_wait_ns = 0;
    int64_t kernel_wait_ns = 0;
    int64_t other_ns = 0;
    int64_t unknown_ns = 0;
  };

  std::map<std::pair<uint32_t, uint32_t>, Stream> streams_;
  std::map<uint32_t, std::string> stream_names_;
  UnknownTimes unknown_;
  bool has_launches_ = false;
};

}  // namespace

const ReportKind kIdle = {"idle",
                          "each stream's gaps, by cause",
                          FactoryOf<Idle>(),
                          /*by_default=*/false,
                          {"idle-scopes"}};

}  // namespace gpuprof::analysis

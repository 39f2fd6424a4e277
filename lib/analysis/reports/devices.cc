// How much of the time each GPU was busy, and with what.
#include "analysis/reports/all.h"
#include "analysis/trackers/gpu_use.h"

namespace gpuprof::analysis {
namespace {

class Devices final : public ProcessReport {
 public:
  explicit Devices(Reading& reading)
      : ProcessReport(reading), use_(reading.Use<GpuUse>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.graph == nullptr || !Wants(work)) return;
    AddNote(
        "Graphs that were recorded whole count as busy, but not as compute or "
        "NCCL.");
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [id, device] : use_.devices()) {
      const BusyTimes& times = device.times;
      AddRow({IdIfAny(id), times.span_ns, times.busy_ns,
              times.has_busy_share() ? Ratio(times.busy_ns, times.span_ns)
                                     : Cell(),
              times.idle_ns(), times.compute_ns, times.comm_ns,
              times.comm_ns - times.exposed_comm_ns, times.exposed_comm_ns,
              times.exposed_transfer_ns, times.unknown_ns});
    }
  }

  Table Finish() override {
    return TakeTable("GPU use, from its first work to its last",
                     {{"device", Unit::kId, "GPU"},
                      {"span_ns", Unit::kNs, "Span"},
                      {"busy_ns", Unit::kNs, "Busy"},
                      {"busy_share", Unit::kShare, "Share"},
                      {"idle_ns", Unit::kNs, "Idle"},
                      {"compute_ns", Unit::kNs, "Compute"},
                      {"comm_ns", Unit::kNs, "NCCL", true},
                      {"overlap_ns", Unit::kNs, "Overlap", true},
                      {"exposed_comm_ns", Unit::kNs, "Exposed NCCL", true},
                      {"exposed_copy_ns", Unit::kNs, "Exposed copies", true},
                      {"unknown_ns", Unit::kNs, "Unknown", true}});
  }

 private:
  const GpuUse& use_;
};

}  // namespace

const ReportKind kDevices = {
    "devices", "how long each GPU was busy, idle, computing and communicating",
    Make<Devices>};

}  // namespace gpuprof::analysis

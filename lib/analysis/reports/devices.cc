// The report `devices`: how long each GPU was busy, idle, computing and
// communicating, from its first work to its last. A row is one GPU of one
// process; a GPU that several processes share has one row for all of them. The
// times come from PhysicalGpuUse, which counts overlapping work once.
//
// Communication means kernels such as those of NCCL. It is "exposed" while no
// compute kernel runs, and a copy is exposed while no kernel runs. "Unknown" is
// time in which the GPU may have run work that the trace lacks.
#include "analysis/reports/all.h"
#include "analysis/trackers/shared_gpus.h"

namespace gpuprof::analysis {
namespace {

class Devices final : public ProcessReport {
 public:
  explicit Devices(ProcessContext& context)
      : ProcessReport(context), use_(context.Use<PhysicalGpuUse>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.graph == nullptr || !Wants(work)) return;
    AddNote(
        "Graphs that were recorded whole count as busy, but not as compute or "
        "communication.");
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [id, device] : use_.gpus()) {
      const BusyTimes& times = device.times;
      const format::Device* info = context().DeviceOf(id);
      const bool is_shared = device.processes > 1;
      if (is_shared) {
        AddNote(
            "A GPU that several processes use has one row, with all their "
            "work; --rank shows one process's own.");
      }
      if (process().totals_only) {
        AddNote(
            "A summary has only its own process's work, also on a shared GPU.");
      }
      // A shared GPU's row belongs to no process, so it has no rank or pid.
      AddRowOf(is_shared ? format::Process() : process(),
               {IdIfAny(id), times.span_ns, times.busy_ns,
                times.has_busy_share() ? Ratio(times.busy_ns, times.span_ns)
                                       : Cell(),
                times.idle_ns(), times.compute_ns, times.comm_ns,
                times.comm_ns - times.exposed_comm_ns, times.exposed_comm_ns,
                times.exposed_transfer_ns, times.unknown_ns,
                Number(device.processes),
                info == nullptr ? Cell() : TextIfAny(info->uuid)});
    }
  }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = TakeTable(
        "GPU utilization, from each GPU's first operation to its last",
        {{"device", Unit::kId, "GPU"},
         {"span_ns", Unit::kNs, "Span"},
         {"busy_ns", Unit::kNs, "Busy"},
         {"busy_share", Unit::kShare, "Busy%"},
         {"idle_ns", Unit::kNs, "Idle"},
         {"compute_ns", Unit::kNs, "Compute"},
         {"comm_ns", Unit::kNs, "Comm", true},
         {"overlap_ns", Unit::kNs, "Overlap", true},
         {"exposed_comm_ns", Unit::kNs, "Exposed comm", true},
         {"exposed_copy_ns", Unit::kNs, "Exposed copies", true},
         {"unknown_ns", Unit::kNs, "Unknown", true},
         {"processes", Unit::kCount},
         {"uuid", Unit::kText}});
    // The terminal shows this column only if some GPU is shared.
    if (table.SumOf("processes") > table.rows.size()) {
      table.SetHeading("processes", "Processes");
    }
    return table;
  }

 private:
  const PhysicalGpuUse& use_;
};

}  // namespace

const ReportKind kDevices = {
    "devices", "how long each GPU was busy, idle, computing and communicating",
    FactoryOf<Devices>()};

}  // namespace gpuprof::analysis

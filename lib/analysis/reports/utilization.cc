// The report `utilization`: the busy, compute and communication times of the
// report `devices`, over time. A row is one time bin of one GPU in one process;
// a shared GPU appears once for all its processes. The terminal draws the rows
// as charts.
#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/shared_gpus.h"
#include "analysis/util/format_units.h"
#include "analysis/util/time_bins.h"

namespace gpuprof::analysis {
namespace {

class Utilization final : public ProcessReport {
 public:
  explicit Utilization(ProcessContext& context)
      : ProcessReport(context), processes_{{context.process()}} {
    // PhysicalGpuUse reports intervals of a GPU with the kinds of work that ran
    // throughout each, and separately the intervals in which the GPU may have
    // run work that the trace lacks.
    auto& use = context.Use<PhysicalGpuUse>();
    use.Subscribe([this](uint32_t device, int64_t from_ns, int64_t to_ns,
                         WorkKinds running) {
      Spread(device, from_ns, to_ns,
             [running](BusyTimes& bin, int64_t ns) { bin.Add(running, ns); });
    });
    use.SubscribeToUnknown(
        [this](uint32_t device, int64_t from_ns, int64_t to_ns, WorkKinds) {
          Spread(device, from_ns, to_ns,
                 [](BusyTimes& bin, int64_t ns) { bin.unknown_ns += ns; });
        });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [id, gpu] : context().Use<PhysicalGpuUse>().gpus()) {
      if (gpu.processes > 1) processes_[0].shared_gpus.insert(id);
    }
  }

  void Merge(Utilization& later) {
    processes_.push_back(std::move(later.processes_[0]));
  }

  void Serialize(reader::Archive& archive) override { archive(processes_); }

  Table Finish() override {
    // TimeBins doubles its width whenever it has too many bins, so the GPUs'
    // widths can differ. Give all the widest width, so that the charts are
    // comparable.
    int64_t width_ns = filter().bin_ns.value_or(0);
    for (const ProcessBins& entry : processes_) {
      for (const auto& [id, bins] : entry.gpus) {
        width_ns = std::max(width_ns, bins.width_ns());
      }
    }
    for (ProcessBins& entry : processes_) {
      for (auto& [id, bins] : entry.gpus) {
        while (bins.width_ns() < width_ns) bins.Widen();
        AddGpu(
            entry.shared_gpus.contains(id) ? format::Process() : entry.process,
            id, bins);
      }
    }
    WarnIfWidened(width_ns);
    return TakeTable("GPU utilization over time; a full block is 100% busy",
                     {{"device", Unit::kId},
                      {"start_ns", Unit::kNs},
                      {"end_ns", Unit::kNs},
                      {"span_ns", Unit::kNs},
                      {"busy_ns", Unit::kNs},
                      {"busy_share", Unit::kShare},
                      {"compute_ns", Unit::kNs},
                      {"comm_ns", Unit::kNs},
                      {"overlap_ns", Unit::kNs},
                      {"exposed_comm_ns", Unit::kNs}});
  }

 private:
  struct ProcessBins {
    void Serialize(auto& archive) { archive(process, gpus, shared_gpus); }

    format::Process process;
    std::map<uint32_t, TimeBins<BusyTimes>> gpus;
    std::set<uint32_t> shared_gpus;  // These include other processes' work.
  };

  // Calls add(bin, ns) for each of the GPU's bins that the interval overlaps.
  void Spread(uint32_t device, int64_t from_ns, int64_t to_ns, auto add) {
    const int64_t start_ns = process().start_ns;
    processes_[0]
        .gpus.try_emplace(device, filter().bin_ns)
        .first->second.Spread(from_ns - start_ns, to_ns - start_ns, add);
  }

  // Adds the rows and charts of one GPU. `owner` is empty for a shared GPU,
  // whose rows then have no rank or pid.
  void AddGpu(const format::Process& owner, uint32_t device,
              const TimeBins<BusyTimes>& bins) {
    Chart busy = {
        .label = NameOfGpu(owner, device),
        .caption = absl::StrCat(Time(bins.width_ns()), " per block, from ",
                                Time(bins.start_ns(0)))};
    Chart comm = {.label = "  communicating"};
    int64_t comm_ns = 0;
    for (size_t i = 0; i < bins.values().size(); ++i) {
      const BusyTimes& bin = bins.values()[i];
      comm_ns += bin.comm_ns;
      busy.heights.push_back(
          bin.has_busy_share() ? Ratio(bin.busy_ns, bin.span_ns) : Cell());
      comm.heights.push_back(Ratio(bin.comm_ns, bin.span_ns));
      AddRowOf(owner, {IdIfAny(device), bins.start_ns(i), bins.start_ns(i + 1),
                       bin.span_ns, bin.busy_ns, busy.heights.back(),
                       bin.compute_ns, bin.comm_ns,
                       bin.comm_ns - bin.exposed_comm_ns, bin.exposed_comm_ns});
    }
    AddChart(owner, busy);
    if (comm_ns > 0) AddChart(owner, comm);
  }

  // The first entry is this process. Merge() appends the others.
  std::vector<ProcessBins> processes_;
};

}  // namespace

const ReportKind kUtilization = {"utilization", "GPU utilization over time",
                                 FactoryOf<Utilization>()};

}  // namespace gpuprof::analysis

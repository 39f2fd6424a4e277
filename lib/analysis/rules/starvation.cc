// A GPU that had nothing to run.
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/gap_causes.h"
#include "analysis/trackers/gpu_use.h"
#include "analysis/util/format_units.h"
#include "analysis/util/time_bins.h"

namespace gpuprof::analysis {
namespace {

// In a shorter gap the host did nothing but get to its next launch.
constexpr int64_t kHostWorkNs = 1'000'000;

class StarvationRule final : public Rule {
 public:
  explicit StarvationRule(ProcessContext& context)
      : Rule(context), kinds_(context.names(), KindOfCall) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) { Note(gap); });
    context.Use<GpuUse>().Subscribe([this](uint32_t device, int64_t from_ns,
                                           int64_t to_ns, Running running) {
      const int64_t start_ns = process().start_ns;
      BinsOf(device).Spread(
          from_ns - start_ns, to_ns - start_ns,
          [running](Bin& bin, int64_t ns) { bin.times.Add(running, ns); });
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    // Bins take nothing from before their first time, so the gap has waited for
    // the work before it to be binned.
    if (const int64_t ns = std::exchange(unexplained_ns_, 0); ns != 0) {
      const int64_t to_ns = work.span.start_ns - process().start_ns;
      BinsOf(work.place.device)
          .Spread(to_ns - ns, to_ns, [](Bin& bin, int64_t part_ns) {
            bin.unexplained_ns += part_ns;
          });
    }
    if (!Wants(work) || work.kernel == nullptr) return;
    ++sums_.kernels;
    sums_.kernel_ns += work.span.duration_ns;
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [device, bins] : bins_) {
      bool was_low = false;
      for (const Bin& bin : bins.values()) {
        const bool low = 2 * bin.times.busy_ns < bin.times.span_ns;
        if (low) {
          sums_.low.count += was_low ? 0 : 1;
          sums_.low.cost_ns += bin.unexplained_ns;
          sums_.low_times += bin.times;
        }
        was_low = low;
      }
    }
  }

  void Merge(StarvationRule& later) {
    const Sums& other = later.sums_;
    for (Tally Sums::*tally :
         {&Sums::loader, &Sums::code, &Sums::host, &Sums::in_mpi,
          &Sums::launches, &Sums::long_gaps, &Sums::low}) {
      sums_.*tally += other.*tally;
    }
    sums_.low_times += other.low_times;
    sums_.longest_ns = std::max(sums_.longest_ns, other.longest_ns);
    sums_.in_graphs_ns += other.in_graphs_ns;
    sums_.no_launch_ns += other.no_launch_ns;
    sums_.kernels += other.kernels;
    sums_.kernel_ns += other.kernel_ns;
  }

  std::vector<Finding> Finish() override {
    const auto gaps = [](const Tally& tally) {
      return absl::StrCat(Time(tally.cost_ns), " in ",
                          Counted(tally.count, "gap", "gaps"));
    };
    const auto mean = [](WideInt ns, uint64_t count) {
      return Time(ns / std::max<uint64_t>(count, 1));
    };
    return {
        {"data-loader", sums_.loader,
         absl::StrCat(
             "The GPU waited for the data loader: ", gaps(sums_.loader), "."),
         "Load the next batches while the GPU works. In PyTorch, raise the "
         "DataLoader's num_workers and set pin_memory=True. Or preprocess "
         "ahead of time, or on the GPU."},
        {"kernel-loading", sums_.code,
         absl::StrCat("The GPU waited while kernels were loaded or compiled, "
                      "at their first use: ",
                      gaps(sums_.code), "."),
         "This happens once for each kernel, so leave it out with --from, or "
         "warm up first. To load at start-up, set CUDA_MODULE_LOADING=EAGER; "
         "to avoid compiling, build for this GPU's architecture."},
        {"launch-overhead", sums_.launches,
         absl::StrCat(
             "The GPU ran its work faster than the host launched it: it waited "
             "for the next launch for ",
             gaps(sums_.launches), ", of ",
             mean(sums_.launches.cost_ns, sums_.launches.count), " on average.",
             sums_.kernels == 0
                 ? ""
                 : absl::StrCat(" The average kernel takes ",
                                mean(sums_.kernel_ns, sums_.kernels), ".")),
         "Launch less often: replay the work as a CUDA graph, fuse kernels (in "
         "PyTorch, torch.compile), or give each more to do with a larger "
         "batch."},
        {"host-bound", sums_.host,
         absl::StrCat("The GPU had nothing to run while the host was busy: ",
                      gaps(sums_.host), " of 1 ms or more."),
         "Make that host code faster, move it to another thread, or launch the "
         "GPU's next work before it."},
        {"host-in-mpi", sums_.in_mpi,
         absl::StrCat("The GPU had nothing to run while the host was in MPI: ",
                      gaps(sums_.in_mpi), "."),
         "If --report waits names a late rank, mend that first. Otherwise "
         "launch GPU work before the call, or use its non-blocking form."},
        {"gpu-gaps", sums_.long_gaps,
         absl::StrCat("The GPU had ",
                      Counted(sums_.long_gaps.count, "gap", "gaps"),
                      " of 500 ms or more; the longest was ",
                      Time(sums_.longest_ns), "."),
         "If this is start-up, leave it out with --from. Otherwise overlap it "
         "with GPU work; more scopes will show what it is.",
         true},
        {"low-utilization", sums_.low,
         absl::StrCat("The GPU was less than half busy in ",
                      Counted(sums_.low.count, "stretch", "stretches"), " of ",
                      Time(sums_.low_times.span_ns), " in all, and ",
                      Percent(sums_.low_times.busy_ns, sums_.low_times.span_ns),
                      " busy on average there. ", WhyLow()),
         "See when with --report utilization, and on which stream with "
         "--report idle.",
         true}};
  }

 private:
  struct Bin {
    Bin& operator+=(const Bin& other) {
      times += other.times;
      unexplained_ns += other.unexplained_ns;
      return *this;
    }

    BusyTimes times;
    int64_t unexplained_ns = 0;
  };
  struct Sums {
    Tally loader;
    Tally code;
    Tally host;
    Tally in_mpi;
    Tally launches;
    Tally long_gaps;
    Tally low;
    JobBusyTimes low_times;
    int64_t longest_ns = 0;
    WideInt in_graphs_ns = 0;
    WideInt no_launch_ns = 0;
    uint64_t kernels = 0;
    WideInt kernel_ns = 0;
  };

  [[nodiscard]] std::string WhyLow() const {
    const WideInt ns = sums_.low.cost_ns;
    if (ns == 0) return "The other findings explain it.";
    if (2 * sums_.no_launch_ns > ns) {
      return absl::StrCat("The cause of ", Time(ns),
                          " of it is unknown, because the work that follows "
                          "has no launch on record.");
    }
    return absl::StrCat("For ", Time(ns),
                        " of it the next work was launched already, and so "
                        "waited for an event, another GPU or the driver.",
                        2 * sums_.in_graphs_ns > ns
                            ? " Most of that work is in CUDA graphs, so the "
                              "trace may also lack some of their nodes."
                            : "");
  }

  TimeBins<Bin>& BinsOf(uint32_t device) {
    return bins_.try_emplace(device, std::nullopt).first->second;
  }

  void Count(const GapCauses::Sites& sites, Tally& tally) {
    if (Sum(sites) == 0) return;
    ++tally.count;
    for (auto [site, ns] : sites) {
      // That a launch was among the calls goes without saying.
      if (site.call != format::kNoId &&
          absl::StrContains(names()[site.call], "aunch")) {
        site.call = format::kNoId;
      }
      tally.Add(site, ns, 0);
    }
  }

  void Note(const Gap& gap) {
    const GapCauses causes(gap, kinds_);
    Count(causes.loading, sums_.loader);
    Count(causes.loading_code, sums_.code);
    if (causes.is_long && gap.ns() - Sum(causes.loading_code) >= kLongGapNs) {
      sums_.longest_ns = std::max(sums_.longest_ns, gap.ns());
      if (Sum(causes.on_host) == 0) ++sums_.long_gaps.count;
      Count(causes.on_host, sums_.long_gaps);
      sums_.long_gaps.cost_ns += causes.unexplained_ns;
      return;
    }
    GapCauses::Sites in_mpi;
    GapCauses::Sites elsewhere;
    for (const auto& entry : causes.on_host) {
      const format::NameId scope = entry.first.scope;
      (scope != format::kNoId && absl::StartsWith(names()[scope], "MPI_")
           ? in_mpi
           : elsewhere)
          .push_back(entry);
    }
    Count(in_mpi, sums_.in_mpi);
    const bool worked = Sum(elsewhere) + causes.drained_ns >= kHostWorkNs;
    Count(elsewhere, worked ? sums_.host : sums_.launches);
    if (causes.unexplained_ns < kBackToBackNs) return;
    if (gap.next.launch == nullptr) {
      sums_.no_launch_ns += causes.unexplained_ns;
    } else if (kinds_[gap.next.launch->name] == CallKind::kGraphLaunch) {
      sums_.in_graphs_ns += causes.unexplained_ns;
    }
    unexplained_ns_ = causes.unexplained_ns;
  }

  NameCache<CallKind> kinds_;
  std::map<uint32_t, TimeBins<Bin>> bins_;
  int64_t unexplained_ns_ = 0;  // Before the work that is being told.
  Sums sums_;
};

}  // namespace

const RuleKind kStarvationRule = {FactoryOf<StarvationRule>(),
                                  /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis

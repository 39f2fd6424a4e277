// The findings on a GPU that had nothing to run: data-loader, kernel-loading,
// launch-overhead, host-bound, host-in-mpi, gpu-gaps and low-utilization.
// GapCauses splits each idle gap by cause, and this rule adds up the parts.
//
// A gap is an interval in which a GPU ran nothing. A finding's cost is the time
// that a fix could save, and a Tally sums it by site: the scope, PyTorch
// operator and CUDA call that a host thread was in.
//
// low-utilization works differently. It divides each GPU's time into bins, and
// reports those that are less than half busy. Its cost is only their
// "unexplained" idle time: the time that cannot be attributed to the host,
// because the next work was already launched or its launch was not recorded.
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

using absl::StrCat;

// With less host time than this, a gap counts as launch overhead: the host did
// nothing but get to its next launch. With more, it counts as host-bound.
constexpr int64_t kMinHostBoundNs = 1'000'000;

class StarvationRule final : public Rule {
 public:
  explicit StarvationRule(ProcessContext& context)
      : Rule(context), call_kinds_(context.names(), KindOfCall) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) { OnGap(gap); });
    context.Use<GpuUse>().Subscribe([this](uint32_t device, int64_t from_ns,
                                           int64_t to_ns, WorkKinds running) {
      const int64_t start_ns = process().start_ns;
      BinsOf(device).Spread(
          from_ns - start_ns, to_ns - start_ns,
          [running](Bin& bin, int64_t ns) { bin.times.Add(running, ns); });
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    // Add the unexplained part of the gap before this work to the bins. OnGap()
    // cannot do that: TimeBins ignores anything earlier than the first interval
    // that it was given, so the busy time before the gap must be added first,
    // and GpuUse reports that busy time only after OnGap() has run.
    if (const int64_t ns = std::exchange(unexplained_ns_, 0); ns != 0) {
      const int64_t to_ns = work.span.start_ns - process().start_ns;
      BinsOf(work.stream_id.device)
          .Spread(to_ns - ns, to_ns, [](Bin& bin, int64_t part_ns) {
            bin.unexplained_ns += part_ns;
          });
    }
    if (!Wants(work) || work.kernel == nullptr) return;
    ++kernels_;
    kernel_ns_ += work.span.duration_ns;
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    // Each run of consecutive bins that are less than half busy is one interval
    // of low utilization.
    for (const auto& [device, bins] : bins_) {
      bool was_low = false;
      for (const Bin& bin : bins.values()) {
        const bool is_low = 2 * bin.times.busy_ns < bin.times.span_ns;
        if (is_low) {
          low_usage_.count += was_low ? 0 : 1;
          low_usage_.cost_ns += bin.unexplained_ns;
          low_times_ += bin.times;
        }
        was_low = is_low;
      }
    }
  }

  void Merge(StarvationRule& later) {
    data_loader_ += later.data_loader_;
    kernel_loading_ += later.kernel_loading_;
    host_bound_ += later.host_bound_;
    in_mpi_ += later.in_mpi_;
    late_launches_ += later.late_launches_;
    long_gaps_ += later.long_gaps_;
    low_usage_ += later.low_usage_;
    low_times_ += later.low_times_;
    longest_gap_ns_ = std::max(longest_gap_ns_, later.longest_gap_ns_);
    in_graphs_ns_ += later.in_graphs_ns_;
    no_launch_ns_ += later.no_launch_ns_;
    kernels_ += later.kernels_;
    kernel_ns_ += later.kernel_ns_;
  }

  std::vector<Finding> Finish() override {
    // A last field of `true` below is `always_shown`: gpu-gaps and
    // low-utilization match rules of Nsight Systems, and are reported however
    // little they cost.
    const auto gaps = [](const Tally& tally) {
      return StrCat(Time(tally.cost_ns), " in ",
                    Counted(tally.count, "gap", "gaps"));
    };
    const auto mean = [](WideInt ns, uint64_t count) {
      return Time(ns / std::max<uint64_t>(count, 1));
    };
    return {
        {"data-loader", data_loader_,
         StrCat("The GPU waited for the data loader: ", gaps(data_loader_),
                "."),
         "Prefetch batches while the GPU computes. In PyTorch, increase the "
         "DataLoader's num_workers and set pin_memory=True. Or preprocess "
         "ahead of time, or on the GPU."},
        {"kernel-loading", kernel_loading_,
         StrCat("The GPU waited while kernels were loaded or compiled on first "
                "use: ",
                gaps(kernel_loading_), "."),
         "This happens once per kernel, so exclude it with --from or warm up "
         "first. To load kernels at start-up, set CUDA_MODULE_LOADING=EAGER; "
         "to avoid JIT compilation, build for this GPU's architecture."},
        {"launch-overhead", late_launches_,
         StrCat("The host launched work more slowly than the GPU ran it. The "
                "GPU waited for launches for ",
                gaps(late_launches_), ", ",
                mean(late_launches_.cost_ns, late_launches_.count),
                " per gap on average.",
                kernels_ == 0 ? ""
                              : StrCat(" The average kernel takes ",
                                       mean(kernel_ns_, kernels_), ".")),
         "Launch less often: replay the work as a CUDA graph, fuse kernels (in "
         "PyTorch, with torch.compile), or use a larger batch size."},
        {"host-bound", host_bound_,
         StrCat("The GPU was idle while the host was busy: ", gaps(host_bound_),
                " of 1 ms or more."),
         "Make that host code faster, move it to another thread, or launch the "
         "GPU's next work before it."},
        {"host-in-mpi", in_mpi_,
         StrCat("The GPU was idle while the host was in MPI: ", gaps(in_mpi_),
                "."),
         "If --report waits names a late rank, fix that first. Otherwise "
         "launch GPU work before the call, or use its non-blocking form."},
        {"gpu-gaps", long_gaps_,
         StrCat("The GPU had ", Counted(long_gaps_.count, "gap", "gaps"),
                " of 500 ms or more; the longest was ", Time(longest_gap_ns_),
                "."),
         "If this is start-up, exclude it with --from. Otherwise overlap the "
         "host's work with GPU work; add scopes to see what the host is doing.",
         true},
        {"low-utilization", low_usage_,
         StrCat("The GPU was less than half busy in ",
                Counted(low_usage_.count, "interval", "intervals"),
                " totaling ", Time(low_times_.span_ns),
                ", where its mean utilization was ",
                Percent(low_times_.busy_ns, low_times_.span_ns), ". ",
                ExplainLowUsage()),
         "--report utilization shows when the GPU was idle, and --report idle "
         "on which stream.",
         true}};
  }

 private:
  // One time bin of one GPU.
  struct Bin {
    Bin& operator+=(const Bin& other) {
      times += other.times;
      unexplained_ns += other.unexplained_ns;
      return *this;
    }

    BusyTimes times;
    int64_t unexplained_ns = 0;
  };

  // Describes the idle time in low-utilization bins that no other finding
  // claims.
  [[nodiscard]] std::string ExplainLowUsage() const {
    const WideInt ns = low_usage_.cost_ns;
    if (ns == 0) return "The other findings explain the idle time.";
    if (2 * no_launch_ns_ > ns) {
      return StrCat("The cause of ", Time(ns),
                    " of idle time is unknown, because the launch of the next "
                    "work was not recorded.");
    }
    return StrCat("For ", Time(ns),
                  " of idle time, the next work had already been launched and "
                  "was waiting for an event, another GPU or the driver.",
                  2 * in_graphs_ns_ > ns
                      ? " Most of that work is in CUDA graphs, so the trace "
                        "may also be missing some of their nodes."
                      : "");
  }

  TimeBins<Bin>& BinsOf(uint32_t device) {
    return bins_.try_emplace(device, std::nullopt).first->second;
  }

  // Adds one gap's time at `sites` to `tally`, unless that time is zero. The
  // gap counts once, so each site's time is added with a count of 0.
  void AddGap(const Gap& gap, const GapCauses::Sites& sites, Tally& tally) {
    if (SumNs(sites) == 0) return;
    ++tally.count;
    for (auto [site, ns] : sites) {
      gap.AddPythonLines(site, tally.python);
      // Every gap ends with a launch, so naming that call would add nothing.
      // "aunch" matches both "Launch" and "launch".
      if (site.call != format::kNoId &&
          absl::StrContains(names()[site.call], "aunch")) {
        site.call = format::kNoId;
      }
      tally.Add(site, ns, 0);
    }
  }

  // Distributes a gap's time among the findings.
  void OnGap(const Gap& gap) {
    const GapCauses causes(gap, call_kinds_);
    AddGap(gap, causes.data_loading, data_loader_);
    AddGap(gap, causes.code_loading, kernel_loading_);
    // A long gap goes to gpu-gaps, unless loading kernels is what made it long.
    // AddGap() counts the gap only if it has host work, so count it here
    // otherwise.
    if (causes.is_long && gap.ns() - SumNs(causes.code_loading) >= kLongGapNs) {
      longest_gap_ns_ = std::max(longest_gap_ns_, gap.ns());
      if (SumNs(causes.host_work) == 0) ++long_gaps_.count;
      AddGap(gap, causes.host_work, long_gaps_);
      long_gaps_.cost_ns += causes.unexplained_ns;
      return;
    }
    // An MPI call is recorded as a scope with the name of its function.
    GapCauses::Sites in_mpi;
    GapCauses::Sites elsewhere;
    for (const auto& entry : causes.host_work) {
      const format::NameId scope = entry.first.scope;
      const bool is_mpi =
          scope != format::kNoId && absl::StartsWith(names()[scope], "MPI_");
      (is_mpi ? in_mpi : elsewhere).push_back(entry);
    }
    AddGap(gap, in_mpi, in_mpi_);
    // `serialized_ns` is host work that stalls.cc charges to a blocking call.
    // It is not added to a tally here, but it does show how busy the host was.
    const bool is_host_bound =
        SumNs(elsewhere) + causes.serialized_ns >= kMinHostBoundNs;
    AddGap(gap, elsewhere, is_host_bound ? host_bound_ : late_launches_);
    // An unexplained part under kBackToBackNs is the normal delay between two
    // queued operations. A longer one goes to low-utilization.
    if (causes.unexplained_ns < kBackToBackNs) return;
    if (gap.next.launch == nullptr) {
      no_launch_ns_ += causes.unexplained_ns;
    } else if (call_kinds_[gap.next.launch->name] == CallKind::kGraphLaunch) {
      in_graphs_ns_ += causes.unexplained_ns;
    }
    unexplained_ns_ = causes.unexplained_ns;
  }

  NameCache<CallKind> call_kinds_;
  std::map<uint32_t, TimeBins<Bin>> bins_;
  // The unexplained part of the latest gap, until OnGpuWork() bins it.
  int64_t unexplained_ns_ = 0;

  // One tally per finding.
  Tally data_loader_;
  Tally kernel_loading_;
  Tally host_bound_;
  Tally in_mpi_;
  Tally late_launches_;
  Tally long_gaps_;
  Tally low_usage_;

  JobBusyTimes low_times_;  // The sum of the low-utilization bins.
  int64_t longest_gap_ns_ = 0;
  // Unexplained idle time before work that a CUDA graph launched, and before
  // work whose launch was not recorded.
  WideInt in_graphs_ns_ = 0;
  WideInt no_launch_ns_ = 0;
  uint64_t kernels_ = 0;
  WideInt kernel_ns_ = 0;
};

}  // namespace

const RuleKind kStarvationRule = {FactoryOf<StarvationRule>(),
                                  /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis

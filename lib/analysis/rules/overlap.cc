// The findings on exposed copies and communication, which no compute kernel
// overlaps: copy-not-overlapped, copy-bound and exposed-communication. Waiting
// for other ranks is left out of the last, since late_ranks.cc explains it. If
// the ranks' operations cannot be matched, this rule finds the straggler
// instead.
//
// A finding's cost is the time that a fix could save, and a Tally sums it by
// site: the scope, PyTorch operator and CUDA call that a host thread was in.
// The straggler is the one rank that the others wait for, and a RankLoad holds
// the GPU times of one process on one GPU.
#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/framework/report.h"
#include "analysis/graph/diagnosis.h"
#include "analysis/rules/all.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/rank_loads.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;
using reader::GpuWork;

class OverlapRule final : public Rule {
 public:
  explicit OverlapRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        rank_loads_(context.Use<RankLoads>()),
        job_(context.Use<JobAnalysis>()) {
    // GpuUse reports intervals of a GPU with the kinds of work that ran
    // throughout each. Charge an exposed interval to the site that launched the
    // latest work of that kind. The 0 leaves the tally's count unchanged;
    // OnGpuWork() does the counting.
    context.Use<GpuUse>().Subscribe([this](uint32_t device, int64_t from_ns,
                                           int64_t to_ns, WorkKinds running) {
      BusyTimes times;
      times.Add(running, to_ns - from_ns);
      if (times.exposed_comm_ns > 0) {
        comm_.Add(last_sites_[device][format::kCommunication],
                  times.exposed_comm_ns, 0);
      } else if (times.exposed_transfer_ns > 0) {
        copies_.Add(last_sites_[device][format::kTransfer],
                    times.exposed_transfer_ns, 0);
      }
    });
  }

  void OnGpuWork(const GpuWork& work) override {
    if (!Wants(work)) return;
    last_sites_[work.stream_id.device][work.kind] = host_.launch_site();
    if (work.kind == format::kCommunication) ++comm_.count;
    if (work.kind == format::kTransfer) ++copies_.count;
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    loads_ = rank_loads_.Get();
  }

  void Merge(OverlapRule& later) {
    comm_ += later.comm_;
    copies_ += later.copies_;
    absl::c_move(later.loads_, std::back_inserter(loads_));
  }

  std::vector<Finding> Finish() override {
    JobBusyTimes total;
    // A copy can be hidden only behind compute, so each GPU can hide
    // min(exposed copy time, compute time). That part is copy-not-overlapped,
    // and the rest is copy-bound.
    WideInt hideable_ns = 0;
    for (const RankLoad& load : loads_) {
      const BusyTimes times = load.times.value_or(BusyTimes());
      total += times;
      hideable_ns += std::min(times.exposed_transfer_ns, times.compute_ns);
    }
    Tally excess = copies_;
    excess.cost_ns -= hideable_ns;
    copies_.cost_ns = hideable_ns;
    std::vector<Finding> findings = {
        {"copy-not-overlapped", copies_,
         StrCat("Copies to and from the GPU ran for ",
                Time(total.exposed_transfer_ns),
                " without overlapping a kernel. Compute took ",
                Time(total.compute_ns), "."),
         "Copy the next chunk of data from pinned memory on a separate stream "
         "while kernels process the current one."},
        {"copy-bound", excess,
         StrCat("Copies to and from the GPU took ", Time(excess.cost_ns),
                " longer than all its compute, so overlap cannot hide them."),
         "Transfer less: keep data on the GPU between uses, or use a smaller "
         "data type. --report matrix shows the bandwidths; pinned memory is "
         "the fastest."}};
    // Waiting for other ranks is a finding of its own, so subtract it from the
    // exposed communication. late_ranks.cc explains the waits between ranks
    // whose operations could be matched. Otherwise the GPUs' totals are
    // compared.
    WideInt waiting_ns = 0;
    for (const JobDelays::Process& process : job_.delays().processes) {
      waiting_ns +=
          process.waited_ns[static_cast<size_t>(WaitKind::kNcclKernel)];
    }
    const std::optional<Straggler> straggler =
        Straggler::Find(loads_).value_or(std::nullopt);
    if (straggler && !job_.graph().has_links()) {
      findings.push_back(StragglerFinding(*straggler));
      if (straggler->by_communication) {
        waiting_ns = findings.back().tally.cost_ns;
      }
    }
    // A wait has a cost only while the GPU did nothing else.
    waiting_ns = std::min(waiting_ns, comm_.cost_ns);
    comm_.cost_ns -= waiting_ns;
    const std::string explained =
        waiting_ns == 0
            ? ""
            : StrCat(" Late ranks explain ", Time(waiting_ns), " of that.");
    findings.push_back(
        {"exposed-communication", comm_,
         StrCat("Communication kernels ran for ", Time(total.comm_ns), ", and ",
                Time(total.exposed_comm_ns),
                " of that did not overlap compute.", explained),
         "Start each collective as soon as its data is ready, on a separate "
         "stream, and compute in the meantime. Or send less data, less often. "
         "This time includes waiting for other ranks."});
    return findings;
  }

 private:
  // The cost is the sum of the times that the other ranks waited for the
  // straggler. The run can shrink only by the shortest of those times.
  [[nodiscard]] Finding StragglerFinding(const Straggler& straggler) const {
    Tally waits = {.count = 1};
    int64_t shortest_ns = INT64_MAX;
    for (size_t i = 0; i < loads_.size(); ++i) {
      const BusyTimes times = loads_[i].times.value_or(BusyTimes());
      // Waiting has a cost only while the GPU did nothing else. So cap each
      // rank's waiting time at the exposed communication if the ranks waited in
      // NCCL kernels, and otherwise at the idle time. A rank without GPU work
      // has no cap.
      const int64_t max_ns = straggler.by_communication ? times.exposed_comm_ns
                             : loads_[i].times          ? times.idle_ns()
                                                        : INT64_MAX;
      const int64_t ns = std::min(straggler.waits_ns[i].value_or(0), max_ns);
      waits.cost_ns += ns;
      if (i != straggler.index && straggler.waits_ns[i]) {
        shortest_ns = std::min(shortest_ns, ns);
      }
    }
    const RankLoad& late = loads_[straggler.index];
    return {.rule = "straggler",
            .tally = waits,
            .evidence = straggler.evidence,
            .remedy =
                "Inspect the straggler with --rank or --device. Balance the "
                "work, or check its data loading, CPU binding and GPU clocks.",
            .place = NameOfGpu(late.process, late.device),
            .rank = late.process.rank,
            .saving_ns = shortest_ns};
  }

  const HostTracker& host_;
  const RankLoads& rank_loads_;
  JobAnalysis& job_;
  // For each GPU and kind of work, the site that launched the latest such work.
  std::map<uint32_t, std::array<Site, format::kNumKinds>> last_sites_;
  Tally comm_;
  Tally copies_;
  std::vector<RankLoad> loads_;
};

}  // namespace

const RuleKind kOverlapRule = {FactoryOf<OverlapRule>(),
                               /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis

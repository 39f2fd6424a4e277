// Copies and communication with no computing beside them, and the rank that the
// others wait for.
#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/framework/report.h"
#include "analysis/rules/all.h"
#include "analysis/rules/wait_findings.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/rank_loads.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using reader::GpuWork;

class OverlapRule final : public Rule {
 public:
  explicit OverlapRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        own_(context.Use<RankLoads>()),
        waits_(context.Use<WaitStates>()) {
    context.Use<GpuUse>().Subscribe([this](uint32_t device, int64_t from_ns,
                                           int64_t to_ns, Running running) {
      BusyTimes times;
      times.Add(running, to_ns - from_ns);
      if (times.exposed_comm_ns > 0) {
        comm_.Add(latest_[device][GpuWork::kCommunication],
                  times.exposed_comm_ns, 0);
      } else if (times.exposed_transfer_ns > 0) {
        copies_.Add(latest_[device][GpuWork::kTransfer],
                    times.exposed_transfer_ns, 0);
      }
    });
  }

  void OnGpuWork(const GpuWork& work) override {
    if (!Wants(work)) return;
    latest_[work.place.device][work.kind] = host_.launch_site();
    if (work.kind == GpuWork::kCommunication) ++comm_.count;
    if (work.kind == GpuWork::kTransfer) ++copies_.count;
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    loads_ = own_.Get();
  }

  void Merge(OverlapRule& later) {
    comm_ += later.comm_;
    copies_ += later.copies_;
    absl::c_move(later.loads_, std::back_inserter(loads_));
  }

  std::vector<Finding> Finish() override {
    JobBusyTimes all;
    WideInt hideable_ns = 0;  // There must be computing to hide a copy behind.
    for (const RankLoad& load : loads_) {
      const BusyTimes times = load.times.value_or(BusyTimes());
      all += times;
      hideable_ns += std::min(times.exposed_transfer_ns, times.compute_ns);
    }
    Tally beyond = copies_;
    beyond.cost_ns -= hideable_ns;
    copies_.cost_ns = hideable_ns;
    std::vector<Finding> findings = {
        {"copy-not-overlapped", copies_,
         absl::StrCat("Copies to and from the GPU ran for ",
                      Time(all.exposed_transfer_ns),
                      " with no kernel beside them; it computed for ",
                      Time(all.compute_ns), "."),
         "Copy the next piece of data from pinned memory, on a stream of its "
         "own, while kernels work on this one."},
        {"copy-bound", beyond,
         absl::StrCat(
             "Copies to and from the GPU took ", Time(beyond.cost_ns),
             " longer than all its computing, so overlap cannot hide them."),
         "Move less: keep data on the GPU between uses, or send a smaller "
         "type. --report matrix gives the rates; pinned memory is the "
         "fastest."}};
    std::string besides;
    if (const std::optional<Straggler> straggler =
            Straggler::Among(loads_).value_or(std::nullopt)) {
      findings.push_back(OfStraggler(*straggler));
      if (straggler->by_communication) {
        comm_.cost_ns -= findings.back().tally.cost_ns;
        besides =
            absl::StrCat(" The straggler explains ",
                         Time(findings.back().tally.cost_ns), " of that.");
      }
    }
    if (besides.empty()) {
      findings.push_back(OfLateRanks());
      comm_.cost_ns -= findings.back().tally.cost_ns;
      if (findings.back().tally.cost_ns != 0) {
        besides =
            absl::StrCat(" Late ranks explain ",
                         Time(findings.back().tally.cost_ns), " of that.");
      }
    }
    findings.push_back(
        {"exposed-communication", comm_,
         absl::StrCat("Communication kernels ran for ", Time(all.comm_ns),
                      ", and ", Time(all.exposed_comm_ns),
                      " of it with no computing beside them.", besides),
         "Start each collective as soon as its data is ready, on a stream of "
         "its own, and compute meanwhile. Or send less, less often. The time "
         "includes waiting for other ranks."});
    return findings;
  }

 private:
  // No one rank is always the last.
  Finding OfLateRanks() {
    Finding finding =
        FindingOfWaits(waits_.Get(), WaitStates::kNccl, "late-collectives",
                       " in NCCL for the last rank to come",
                       "Even out the work before them. --report waits has each "
                       "rank and scope.");
    // A wait costs only as far as the GPU did nothing else.
    finding.tally.cost_ns = std::min(finding.tally.cost_ns, comm_.cost_ns);
    return finding;
  }

  [[nodiscard]] Finding OfStraggler(const Straggler& straggler) const {
    Tally waits = {.count = 1};
    for (size_t i = 0; i < loads_.size(); ++i) {
      const BusyTimes times = loads_[i].times.value_or(BusyTimes());
      // A wait costs only as far as the GPU did nothing else.
      const int64_t most_ns = straggler.by_communication ? times.exposed_comm_ns
                              : loads_[i].times          ? times.idle_ns()
                                                         : INT64_MAX;
      waits.cost_ns += std::min(straggler.waits_ns[i].value_or(0), most_ns);
    }
    const RankLoad& late = loads_[straggler.index];
    return {
        .rule = "straggler",
        .tally = waits,
        .evidence = straggler.evidence,
        .remedy =
            "Look at it alone, with --rank or --device. Even out the work, or "
            "check its data loading, its CPU binding and its GPU's clocks.",
        .place = NameOfGpu(late.process, late.device),
        .rank = late.process.rank};
  }

  const HostTracker& host_;
  const RankLoads& own_;
  WaitStates& waits_;
  // By GPU, from where its latest work of each kind was launched.
  std::map<uint32_t, std::array<Site, GpuWork::kKinds>> latest_;
  Tally comm_;
  Tally copies_;
  std::vector<RankLoad> loads_;
};

}  // namespace

const RuleKind kOverlapRule = {FactoryOf<OverlapRule>(),
                               /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis

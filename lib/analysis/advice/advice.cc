#include "analysis/advice/advice.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/advice/finding_place.h"
#include "analysis/advice/remedies.h"
#include "analysis/advice/telemetry_verdict.h"
#include "analysis/communication/pop.h"
#include "analysis/rules/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/trackers/rank_loads.h"
#include "analysis/trackers/shared_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// The time that the findings are shares of.
class JobTime final : public Analyzer {
 public:
  explicit JobTime(ProcessContext& context)
      : Analyzer(context),
        own_(context.Use<RankLoads>()),
        use_(context.Use<PhysicalGpuUse>()),
        of_ranks_(context.Use<JobTimes>()),
        boards_(context.Use<PhysicalGpus>()),
        host_(context.Use<HostTracker>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    enclosing_ = host_.enclosing();
    const std::vector<RankLoad> loads = own_.Get();
    if (loads.empty()) return;
    steps_ns_ += loads.front().steps_ns;
    for (const auto& [id, gpu] : use_.gpus()) times_ += gpu.times;
    gpus_ = use_.gpus().size();
  }

  void OnHwCounterSample(
      const format::HwCounterSample& /*measurement*/) override {
    has_counters_ = true;
  }

  void Merge(JobTime& later) {
    has_counters_ |= later.has_counters_;
    enclosing_.merge(later.enclosing_);
    gpus_ += later.gpus_;
    times_ += later.times_;
    steps_ns_ += later.steps_ns_;
  }

  [[nodiscard]] bool has_verdict() const { return gpus_ > 0 || mpi(); }
  [[nodiscard]] const HostTracker::Enclosing& enclosing() const {
    return enclosing_;
  }
  [[nodiscard]] WideInt ns() const {
    if (gpus_ > 0) return times_.span_ns;
    const std::optional<MpiEfficiency> ranks = mpi();
    return ranks ? WideInt{ranks->elapsed_ns} * ranks->ranks : steps_ns_;
  }

  [[nodiscard]] std::string Verdict() const {
    const std::optional<MpiEfficiency> ranks = mpi();
    if (!ranks) return OfGpus();
    const auto percent = [](double value) {
      return Readable(value, Unit::kShare);
    };
    return absl::StrCat(
        ranks->ranks < ranks->ranks_of_job ? absl::StrCat(ranks->ranks, " of ")
                                           : "",
        Counted(ranks->ranks_of_job, "rank", "ranks"), " ran for ",
        Time(ranks->elapsed_ns), " at a parallel efficiency of ",
        percent(ranks->parallel()), ": load balance ",
        percent(ranks->load_balance()), ", communication ",
        percent(ranks->communication()), ".", gpus_ == 0 ? "" : " " + OfGpus());
  }

 private:
  [[nodiscard]] std::optional<MpiEfficiency> mpi() const {
    return MpiEfficiency::Of(of_ranks_.processes());
  }

  [[nodiscard]] std::string OfGpus() const {
    if (gpus_ == 0) {
      if (std::string sampled = UtilizationSentence(boards_);
          !sampled.empty()) {
        return sampled;
      }
      const bool filtered =
          !filter().devices.empty() || filter().from_ns || filter().to_ns;
      if (filtered) return "No GPU work passes the filters.";
      if (has_counters_) {
        return "There is no GPU timeline to advise on; gpuprof stats shows "
               "what the counters say.";
      }
      return absl::StrCat(steps_ns_ == 0
                              ? "No GPU work is on record"
                              : "The steps took " + Time(steps_ns_) +
                                    " in all, with no GPU work on record",
                          "; gpuprof stats shows the CPU's time.");
    }
    const auto share = [this](WideInt part_ns) {
      return Percent(part_ns, ns());
    };
    const auto part = [&](const char* doing, WideInt part_ns) {
      return Ratio(part_ns, ns()) < Cell(kShareThatMatters)
                 ? ""
                 : doing + share(part_ns);
    };
    return absl::StrCat(
        gpus_ == 1 ? "The GPU was" : absl::StrCat("The ", gpus_, " GPUs were"),
        " idle for ", share(times_.idle_ns()), " of ", Time(ns()),
        gpus_ == 1 ? "" : " in all",
        part(", copying for ", times_.exposed_transfer_ns),
        part(", communicating for ", times_.exposed_comm_ns),
        ", and computing for ", share(times_.compute_ns), ".");
  }

  const RankLoads& own_;
  const PhysicalGpuUse& use_;
  const JobTimes& of_ranks_;
  const PhysicalGpus& boards_;
  const HostTracker& host_;
  HostTracker::Enclosing enclosing_;
  bool has_counters_ = false;
  uint64_t gpus_ = 0;
  JobBusyTimes times_;
  WideInt steps_ns_ = 0;
};

using Rules =
    std::vector<std::pair<const RuleKind*, AnalysisPass::Result<Rule>>>;

Advice CollectFindings(const AnalysisPass& pass, const Rules& rules,
                       const Remedies& remedies, const JobTime& time) {
  std::vector<std::string> warnings = pass.warnings();
  Table table = {.report = "findings",
                 .title = time.Verdict(),
                 .columns = {{"rule", Unit::kName},
                             {"count", Unit::kCount},
                             {"cost_ns", Unit::kNs},
                             {"share", Unit::kShare},
                             {"message", Unit::kText},
                             {"remedy", Unit::kText},
                             {"kernel", Unit::kText},
                             {"scope", Unit::kText},
                             {"scope_share", Unit::kShare},
                             {"rank", Unit::kId}}};
  const MissingRecords& lacking = pass.missing();
  if (lacking.gpu_work) {
    table.title =
        "Some GPU work is missing from the trace, so there is no advice on "
        "idle "
        "time.";
  } else if (lacking.calls) {
    warnings.emplace_back(
        "the causes of idle time cannot be told without the CUDA calls; record "
        "with GPUPROF_GPU_DETAIL=standard");
  }
  std::vector<Cell> leading;
  for (const auto& [kind, rule] : rules) {
    if ((lacking.gpu_work || lacking.calls) && kind->explains_idle_time)
      continue;
    absl::c_copy(rule->Warnings(), std::back_inserter(warnings));
    for (const Finding& finding : rule->Finish()) {
      if (finding.comes_first) leading.emplace_back(std::string(finding.rule));
      const Tally& tally = finding.tally;
      const Cell share =
          Ratio(tally.cost_ns, finding.whole_ns.value_or(time.ns()));
      if (tally.count == 0 ||
          (!finding.whatever_it_costs && share < Cell(kShareThatMatters))) {
        continue;
      }
      table.rows.push_back(Join<Cell>(
          {{std::string(finding.rule), Number(tally.count), tally.cost_ns,
            share, finding.evidence, std::string(remedies.For(finding)),
            TextIfAny(finding.kernel)},
           PlaceOf(finding, time.enclosing(), pass.names()),
           {Number(finding.rank)}}));
    }
  }
  table.SortBy("cost_ns");
  absl::c_stable_partition(table.rows, [&](const Row& row) {
    return absl::c_linear_search(leading, row[0]);
  });
  return Advice{std::move(table), std::move(warnings),
                time.has_verdict() || lacking.gpu_work};
}

}  // namespace

std::function<Advice()> AddAdvice(AnalysisPass& pass) {
  Rules rules;
  for (const RuleKind* kind : kAllRules)
    rules.emplace_back(kind, pass.Add(kind->factory));
  return [&pass, rules, remedies = pass.Add<Remedies>(),
          time = pass.Add<JobTime>()] {
    return CollectFindings(pass, rules, *remedies, *time);
  };
}

absl::StatusOr<Advice> ComputeAdvice(const reader::JobRequest& job,
                                     const Filter& filter) {
  AnalysisPass pass(job, filter);
  const auto finish = AddAdvice(pass);
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  return finish();
}

}  // namespace gpuprof::analysis

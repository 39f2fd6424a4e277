// The findings on why ranks wait for each other: load-imbalance, late-sender,
// late-receiver and shared-core, and for waits in NCCL kernels straggler and
// late-collectives. JobAnalysis (graph/diagnosis.h) finds the causes, and
// predicts what each fix would save by replaying the job. This file turns those
// results into text.
//
// A period is a step or, without steps, the time between two collectives. A
// rank's Excess (graph/balance.h) is how much longer than its peers it worked
// in each period.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/graph/diagnosis.h"
#include "analysis/names/pauses.h"
#include "analysis/rules/all.h"
#include "analysis/util/format_units.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;

constexpr char kLateStartRemedy[] =
    "The trace does not show what a rank did before its recording began. Start "
    "recording earlier, or call a barrier first. --from leaves this time out.";

class LateRanksRule final : public Rule {
 public:
  explicit LateRanksRule(ProcessContext& context)
      : Rule(context), job_(context.Use<JobAnalysis>()) {}

  void Merge(LateRanksRule& /*later*/) {}

  std::vector<Finding> Finish() override {
    const JobDiagnosis& diagnosis = job_.diagnosis();
    std::vector<Finding> findings;
    findings.reserve(diagnosis.uneven.size() + 3);
    for (const UnevenWork& work : diagnosis.uneven) {
      findings.push_back(work.culprits.empty() ? Unattributed(work)
                                               : Attributed(work));
      AddPythonCause(work, findings.back());
    }
    findings.push_back(
        {.rule = "late-sender",
         .evidence = " for messages that had not been sent yet",
         .remedy = "Send earlier, before work that the message does not depend "
                   "on. Or post the receive with MPI_Irecv and compute in the "
                   "meantime. In a pipeline, use more and smaller pieces. "
                   "--report waits lists each sender."});
    AddWaits(WaitKind::kLateSender, diagnosis.late_sender_saving_ns,
             findings.back());
    findings.push_back(
        {.rule = "late-receiver",
         .evidence = " to send, because the receiver was not ready",
         .remedy = "Post receives early with MPI_Irecv. Or send with MPI_Isend "
                   "and compute in the meantime."});
    AddWaits(WaitKind::kLateReceiver, diagnosis.late_receiver_saving_ns,
             findings.back());
    if (!diagnosis.shared_cores.empty()) {
      findings.push_back(SharedCoreFinding(diagnosis));
    }
    const int64_t run_ns = job_.graph().measured_ns();
    for (Finding& finding : findings) {
      finding.whole_ns = WideInt{run_ns} * job_.graph().processes().size();
      finding.run_ns = run_ns;
    }
    return findings;
  }

  std::vector<std::string> Warnings() override { return job_.Warnings(); }

 private:
  // Returns text such as "rank 3" or "ranks 0-2,4".
  std::string RanksText(const std::vector<uint32_t>& processes) {
    std::set<uint32_t> ranks;
    for (const uint32_t process : processes) {
      ranks.insert(job_.graph().RankOf(process));
    }
    return StrCat(
        ranks.size() == 1 ? "rank " : "ranks ",
        format::RankList::Format(std::vector(ranks.begin(), ranks.end())));
  }

  [[nodiscard]] bool IsLateStart(const UnevenWork& work) const {
    const format::NameId label = work.labels.front().first;
    return label != format::kNoId && names()[label] == kBeforeRecording;
  }

  // Returns text such as "in physics" or "outside any scope, before MPI_Send".
  [[nodiscard]] std::string PlaceText(const UnevenWork& work) const {
    const format::NameId label = work.labels.front().first;
    std::string text =
        StrCat("outside any scope, before ", names()[work.late_for]);
    if (label != format::kNoId) {
      text = IsLateStart(work) ? "before its recording began"
                               : "in " + names()[label];
    }
    if (work.labels.size() > 1) {
      absl::StrAppend(
          &text, " and ",
          Counted(work.labels.size() - 1, "other place", "other places"));
    }
    return text;
  }

  // Returns a finding with its rule, its cost, and the scopes of `work` filled
  // in.
  static Finding Located(const UnevenWork& work, absl::string_view rule) {
    Finding finding = {
        .rule = rule,
        .tally = {.count = work.cost.count, .cost_ns = work.cost.ns},
        .place = kOutsideAnyScope};
    for (const auto& [label, weight] : work.labels) {
      finding.tally.by_site[{label}] = NearestInt(weight);
    }
    return finding;
  }

  // Returns the sentence on how long the other ranks waited. It mentions
  // indirect waiting, for ranks that were themselves delayed, if that is over
  // 5%.
  static std::string WaitsText(const UnevenWork& work) {
    const bool is_passed_on = 20 * work.cost.indirect_ns > work.cost.ns;
    return StrCat(
        " Other ranks waited for ", Time(work.cost.ns), " in total",
        is_passed_on
            ? StrCat(", ", Percent(work.cost.indirect_ns, work.cost.ns),
                     " of it for ranks that only passed the delay on")
            : "",
        ".");
  }

  // Returns text such as "Steps 7, 15 and 23", for a rank that is slow only in
  // some periods. A period counts as late if its excess is at least a third of
  // the typical excess.
  std::string WhenText(const Excess& excess) {
    std::vector<uint32_t> steps;
    for (const auto& [ns, period] : excess.largest) {
      if (3 * ns < excess.typical_ns()) break;
      if (period < kFirstStepPeriod) break;
      steps.push_back(period - kFirstStepPeriod);
    }
    const auto times =
        static_cast<uint64_t>(std::max(std::round(excess.late_periods()), 1.0));
    if (!job_.graph().has_steps()) {
      return times == 1 ? "Once" : StrCat("About ", times, " times");
    }
    if (steps.empty()) return "Before the first step";
    if (steps.size() == 1) return StrCat("Step ", steps[0]);
    const bool has_more =
        steps.size() == Excess::kMaxListed && times > steps.size();
    absl::c_sort(steps);
    const uint32_t last = steps.back();
    steps.pop_back();
    return StrCat(
        has_more ? StrCat("About ", times, " steps, such as ") : "Steps ",
        absl::StrJoin(steps, ", "), " and ", last);
  }

  // Returns the mean excess of the periods in which the rank was late.
  static WideInt LateNs(const Excess& excess) {
    double sum_ns = 0;
    double count = 0;
    for (const auto& [ns, period] : excess.largest) {
      if (3 * ns < excess.typical_ns()) break;
      sum_ns += ns;
      ++count;
    }
    return NearestInt(count == 0 || count == Excess::kMaxListed
                          ? excess.typical_ns()
                          : sum_ns / count);
  }

  // Returns the finding for uneven work that is blamed on particular ranks.
  Finding Attributed(const UnevenWork& work) {
    const Excess& excess = work.excess;
    Finding finding =
        Located(work, work.is_in_nccl ? "straggler" : "load-imbalance");
    finding.rank = job_.graph().RankOf(work.culprits.front());
    finding.saving_ns = work.levelled_saving_ns;
    const std::string others =
        work.culprits.size() == 1
            ? ""
            : StrCat(
                  " The same holds for ",
                  RanksText({work.culprits.begin() + 1, work.culprits.end()}),
                  ".");
    const bool starts_late = IsLateStart(work);
    if (starts_late || !excess.is_steady()) {
      finding.evidence = StrCat(WhenText(excess), ": rank ", *finding.rank,
                                " was ", Time(LateNs(excess)), " late, ",
                                PlaceText(work), ".", others, WaitsText(work));
      finding.remedy =
          starts_late ? kLateStartRemedy
                      : "Find out what the rank does only then, such as "
                        "garbage collection, I/O, logging or a slow batch. Do "
                        "it in the background, or on all ranks at once. "
                        "--report waits lists each rank and scope.";
      return finding;
    }
    const bool has_steps = excess.steps > 1;
    const double divisor = has_steps ? static_cast<double>(excess.steps) : 1;
    finding.evidence = StrCat(
        "Rank ", *finding.rank, " is always slow ", PlaceText(work), ": ",
        Time(NearestInt(excess.own_ns / divisor)), has_steps ? " per step" : "",
        ", against ",
        Time(NearestInt((excess.own_ns - excess.net_ns) / divisor)),
        " on the others.", others, WaitsText(work),
        " If the extra work can only be moved to other ranks, the saving is ",
        Time(std::max<int64_t>(work.balanced_saving_ns, 0)), ".");
    finding.remedy =
        "Divide the work evenly among the ranks. If it is even already, check "
        "that rank's node, CPU binding and GPU clocks. --report scopes-ranks "
        "compares the ranks.";
    return finding;
  }

  // Returns the finding for uneven work for which no rank can be blamed.
  [[nodiscard]] Finding Unattributed(const UnevenWork& work) const {
    Finding finding =
        Located(work, work.is_in_nccl ? "late-collectives" : "load-imbalance");
    finding.saving_ns = work.balanced_saving_ns;
    finding.evidence = StrCat(
        IsLateStart(work) ? "The ranks began recording at different times"
                          : "The ranks take unequal times " + PlaceText(work),
        ", but the evidence singles out no rank. The ranks waited for ",
        Time(work.cost.ns), " in total.");
    finding.remedy = IsLateStart(work) ? kLateStartRemedy
                                       : "Even out the work within each step, "
                                         "or synchronize less often. Noise "
                                         "from other processes looks the same. "
                                         "--report waits lists each rank "
                                         "and scope.";
    return finding;
  }

  // Names the Python line at which the first culprit spent more time than its
  // peers. If a pause explains the delay, the finding gets that pause's name
  // and remedy.
  void AddPythonCause(const UnevenWork& work, Finding& finding) {
    const auto& processes = job_.graph().processes();
    const auto peers =
        static_cast<double>(processes.size() - work.culprits.size());
    PythonTimes gil_holders;
    for (uint32_t i = 0; i < processes.size(); ++i) {
      // Without culprits, all processes count.
      const double factor =
          work.culprits.empty() || i == work.culprits.front() ? 1
          : absl::c_linear_search(work.culprits, i)           ? 0
                                                              : -1 / peers;
      gil_holders.Add(processes[i].gil_holders, factor);
      for (const auto& [label, weight] : work.labels) {
        const auto found = processes[i].python.find(label);
        if (found == processes[i].python.end()) continue;
        finding.tally.python.Add(found->second, factor);
      }
    }
    std::optional<Pause> pause = PauseOf(names(), work.labels.front().first);
    if (2 * finding.tally.by_site[{work.labels.front().first}] <
        WeightOf(work)) {
      pause.reset();
    }
    if (!pause && !work.culprits.empty() &&
        2 * gil_holders.total_ns() > work.excess.net_ns &&
        gil_holders.total_ns() > finding.tally.python.total_ns()) {
      pause = kGilWait;
      finding.tally.python = gil_holders;
      absl::StrAppend(&finding.evidence, " The rank waited about ",
                      Time(NearestInt(gil_holders.total_ns())),
                      " longer for the GIL than the others.",
                      kGilHolderSentence);
    }
    if (!pause) return;
    finding.rule = kPauseNames[*pause].rule;
    finding.remedy = kPauseNames[*pause].remedy;
  }

  static WideInt WeightOf(const UnevenWork& work) {
    WideInt sum = 0;
    for (const auto& [label, weight] : work.labels) sum += NearestInt(weight);
    return sum;
  }

  // Completes a finding on the waits of one kind. Its evidence so far continues
  // the sentence "The ranks waited for T".
  void AddWaits(WaitKind kind, int64_t saving_ns, Finding& finding) {
    for (const Delay& delay : job_.delays().delays) {
      const Delay::Cost& cost = delay.costs[static_cast<size_t>(kind)];
      if (cost.count != 0) {
        finding.tally.Add({delay.label}, cost.ns, cost.count);
      }
    }
    finding.saving_ns = saving_ns;
    finding.is_loose_bound = true;
    finding.evidence = StrCat(
        "The ranks waited for ", Time(finding.tally.cost_ns), finding.evidence,
        ". They take turns instead of working at the same time.");
  }

  // Counts all ranks that compete for CPUs, and describes the first group.
  Finding SharedCoreFinding(const JobDiagnosis& diagnosis) {
    const SharedCores& first = diagnosis.shared_cores.front();
    const JobGraph& graph = job_.graph();
    Finding finding = {.rule = "shared-core",
                       .saving_ns = diagnosis.own_cores_saving_ns};
    finding.tally.cost_ns =
        WideInt{diagnosis.own_cores_saving_ns} * graph.processes().size();
    for (const SharedCores& group : diagnosis.shared_cores) {
      finding.tally.count += group.processes.size();
    }
    const std::string cpus =
        StrCat("CPU ", first.cpus, " of ",
               graph.processes()[first.processes.front()].process.host);
    const std::string waited =
        first.waiting_share
            ? StrCat(" waited for a CPU for ",
                     Readable(*first.waiting_share, Unit::kShare),
                     " of the time.")
            : "";
    if (first.is_overbooked()) {
      finding.evidence =
          StrCat("The CPU binding gives ", RanksText(first.processes), " only ",
                 Counted(first.cpu_count, "core", "cores"), " to share: ", cpus,
                 ".", waited.empty() ? "" : " They" + waited);
      finding.remedy =
          "Bind each rank to a core of its own, or run fewer ranks per node. "
          "Check the binding with mpirun --report-bindings or srun "
          "--cpu-bind=verbose.";
    } else {
      finding.evidence = StrCat("Other threads or processes compete with ",
                                RanksText(first.processes), " for ", cpus,
                                ". The rank", waited);
      finding.remedy =
          "Check what else runs on the node, and that the rank's binding has a "
          "core for each of its busy threads and worker processes.";
    }
    if (finding.tally.count > first.processes.size()) {
      absl::StrAppend(&finding.evidence, " In all, ", finding.tally.count,
                      " ranks share cores.");
    }
    return finding;
  }

  JobAnalysis& job_;
};

}  // namespace

const RuleKind kLateRanksRule = {FactoryOf<LateRanksRule>()};

}  // namespace gpuprof::analysis

// Finds why a job's ranks wait, and predicts what each fix would save. The
// delay analysis (delays.h) yields proposals: sets of labels (scope, operator
// or kernel names) in which the work may be uneven. Each proposal is tested by
// replaying the job with a change, called a scenario (replay.h).
//
// A rank's excess is its time beyond the median of the other ranks. To level a
// rank is to remove its excess, and to balance is to give every rank the mean.
#include "analysis/graph/diagnosis.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

using format::NameId;
// Labels, each with a weight in nanoseconds.
using Labels = std::vector<std::pair<NameId, double>>;

// Thresholds, as shares of the run time. A cause below kMinProposal is not
// tested. A rank is blamed only if removing its excess saves kMinCulpritSaving.
// A rank that was late only once may have been held up by the operating system,
// so blaming it requires kMinSingleSaving.
constexpr double kMinProposal = 0.01;
constexpr double kMinCulpritSaving = 0.05;
constexpr double kMinSingleSaving = 0.1;
// The most ranks whose scopes are tested.
constexpr size_t kMaxProposals = 2;
// A proposal has the fewest labels that hold this share of its weight.
constexpr double kLabelCoverage = 0.9;

double WeightOf(const Labels& labels) {
  double sum = 0;
  for (const auto& [label, weight] : labels) sum += weight;
  return sum;
}

bool HasLabel(const Labels& labels, NameId label) {
  return std::ranges::find(labels, label, &Labels::value_type::first) !=
         labels.end();
}

// Sorts the labels by weight, and keeps the heaviest that together hold
// kLabelCoverage of the total.
Labels Heaviest(Labels labels) {
  std::ranges::stable_sort(labels, std::greater<>(),
                           &Labels::value_type::second);
  double left = kLabelCoverage * WeightOf(labels);
  size_t count = 0;
  while (count < labels.size() && left > 0) left -= labels[count++].second;
  labels.resize(count);
  return labels;
}

class Diagnoser {
 public:
  Diagnoser(JobGraph& graph, const JobDelays& delays)
      : graph_(graph),
        delays_(delays),
        count_(graph.processes().size()),
        run_ns_(static_cast<double>(graph.measured_ns())) {}

  JobDiagnosis Run() {
    JobDiagnosis result = {.shared_cores = FindSharedCores(graph_)};
    const size_t network = Add({.has_ideal_network = true});
    const auto cores = AddOwnCores(result.shared_cores);
    for (Labels& labels : Propose()) AddProposal(std::move(labels));
    const auto senders = AddIgnoring(WaitKind::kLateSender);
    const auto receivers = AddIgnoring(WaitKind::kLateReceiver);
    const auto levelled =
        suspects_levelled_.empty() || (!senders && !receivers)
            ? std::nullopt
            : std::optional(Add({.plans = suspects_levelled_}));

    const std::vector<int64_t> savings_ns = PredictSavings(graph_, scenarios_);
    const auto saving_ns = [&](std::optional<size_t> scenario) {
      return scenario ? savings_ns[*scenario] : 0;
    };
    if (graph_.is_complete()) result.network_saving_ns = saving_ns(network);
    result.late_sender_saving_ns = saving_ns(senders) - saving_ns(levelled);
    result.late_receiver_saving_ns = saving_ns(receivers) - saving_ns(levelled);
    result.own_cores_saving_ns = saving_ns(cores);
    for (Proposal& proposal : proposals_) {
      UnevenWork& work = proposal.work;
      work.levelled_saving_ns = saving_ns(proposal.culprits_levelled);
      work.balanced_saving_ns = saving_ns(proposal.balanced);
      if (!IsConvincing(work, saving_ns(proposal.all_levelled))) {
        work.culprits.clear();
      }
      Keep(std::move(work), result.uneven);
    }
    return result;
  }

 private:
  // Uneven work that is being tested, and the indices of its scenarios.
  struct Proposal {
    UnevenWork work;
    size_t balanced = 0;
    std::optional<size_t> culprits_levelled;
    std::optional<size_t> all_levelled;
  };

  size_t Add(Scenario scenario) {
    scenarios_.push_back(std::move(scenario));
    return scenarios_.size() - 1;
  }

  // Adds a scenario without the waits of one kind, if they are long enough. It
  // also levels the suspects, so that the waits they cause do not count twice.
  std::optional<size_t> AddIgnoring(WaitKind kind) {
    WideInt ns = 0;
    for (const JobDelays::Process& process : delays_.processes) {
      ns += process.waited_ns[static_cast<size_t>(kind)];
    }
    if (static_cast<double>(ns) < kMinProposal * run_ns_) return std::nullopt;
    return Add({.plans = suspects_levelled_, .ignored_waits = kind});
  }

  // Returns a lower bound on the time that a process waited for a CPU during
  // its own work: its total wait for a CPU - its time in communication and
  // other blocking calls.
  [[nodiscard]] double PreemptedNs(uint32_t process) const {
    const JobDelays::Process& sums = delays_.processes[process];
    const auto blocked_ns = static_cast<double>(sums.host_blocked_ns);
    const double total_ns = blocked_ns + static_cast<double>(sums.host_work_ns);
    return std::max(
        CpuWaitingShare(graph_.processes()[process].process) * total_ns -
            blocked_ns,
        0.0);
  }

  // Adds a scenario in which every rank of `groups` has its own core, so that
  // their work excludes the time for which they were preempted. Preemption
  // inside a communication call looks like a slow transfer, so the scenario
  // also has an ideal network.
  std::optional<size_t> AddOwnCores(const std::vector<SharedCores>& groups) {
    if (groups.empty()) return std::nullopt;
    Scenario scenario = {.host_factors = std::vector<double>(count_, 1),
                         .has_ideal_network = graph_.is_complete()};
    for (const SharedCores& group : groups) {
      for (const uint32_t process : group.processes) {
        const auto work_ns =
            static_cast<double>(delays_.processes[process].host_work_ns);
        if (work_ns > 0) {
          scenario.host_factors[process] -= PreemptedNs(process) / work_ns;
        }
      }
    }
    return Add(std::move(scenario));
  }

  // Returns each process's work in a label over the whole run or, without a
  // label, all its work.
  [[nodiscard]] std::vector<double> WorkIn(std::optional<NameId> label) const {
    std::vector<double> ns(count_);
    for (size_t i = 0; i < count_; ++i) {
      const auto& work_ns = delays_.processes[i].work_ns;
      if (!label) {
        for (const auto& [any, part_ns] : work_ns) {
          ns[i] += static_cast<double>(part_ns);
        }
      } else if (const auto found = work_ns.find(*label);
                 found != work_ns.end()) {
        ns[i] = static_cast<double>(found->second);
      }
    }
    return ns;
  }

  // Returns the sets of labels to test. A rank's weight in a label is the
  // waiting that it caused there, but at most its excess over the whole run.
  // That leaves out waits that the program's structure causes, as while a
  // pipeline fills.
  [[nodiscard]] std::vector<Labels> Propose() const {
    // By label and process.
    std::map<NameId, std::map<uint32_t, double>> costs_ns;
    for (const Delay& delay : delays_.delays) {
      for (const Delay::Cost& cost : delay.costs) {
        costs_ns[delay.label][delay.process] += static_cast<double>(cost.ns);
      }
    }
    std::vector<Labels> by_process(count_);
    Labels by_cost;
    const PeerComparison totals(WorkIn(std::nullopt));
    for (const auto& [label, by_late] : costs_ns) {
      const PeerComparison inside(WorkIn(label));
      double sum_ns = 0;
      for (const auto& [process, cost_ns] : by_late) {
        if (inside.values()[process] > 0) sum_ns += cost_ns;
        const double weight =
            std::min(cost_ns, inside.ExcessOf(process, totals));
        if (weight > 0) by_process[process].emplace_back(label, weight);
      }
      if (sum_ns > 0) {
        by_cost.emplace_back(label, sum_ns / static_cast<double>(count_));
      }
    }
    std::vector<std::pair<double, uint32_t>> order;
    order.reserve(count_);
    for (uint32_t i = 0; i < count_; ++i) {
      order.emplace_back(WeightOf(by_process[i]), i);
    }
    absl::c_sort(order, std::greater<>());
    std::vector<Labels> proposals;
    const auto propose = [&](Labels labels) {
      std::erase_if(labels, [&](const auto& entry) {
        return absl::c_any_of(proposals, [&](const Labels& earlier) {
          return HasLabel(earlier, entry.first);
        });
      });
      if (WeightOf(labels) < kMinProposal * run_ns_) return;
      proposals.push_back(Heaviest(std::move(labels)));
    };
    for (const auto& [weight, process] : order) {
      if (proposals.size() < kMaxProposals) {
        propose(std::move(by_process[process]));
      }
    }
    // If a different rank is late each time, no rank has an excess over the
    // run.
    propose(std::move(by_cost));
    return proposals;
  }

  // Returns the processes whose excess is at least half of the largest, unless
  // they are most of the job. A process is left out if it is ahead of its peers
  // about as often as behind, or if its wait for a CPU explains its excess.
  [[nodiscard]] std::vector<uint32_t> Suspects(
      const std::vector<Excess>& excess) const {
    const double max_ns = std::ranges::max(excess, {}, &Excess::net_ns).net_ns;
    std::vector<uint32_t> suspects;
    for (uint32_t i = 0; i < count_; ++i) {
      const double net_ns = excess[i].net_ns;
      if (net_ns > 0 && 2 * net_ns >= std::max(max_ns, excess[i].positive_ns) &&
          2 * PreemptedNs(i) < net_ns) {
        suspects.push_back(i);
      }
    }
    if (2 * suspects.size() > count_) return {};
    std::ranges::stable_sort(suspects, std::greater<>(),
                             [&](uint32_t i) { return excess[i].net_ns; });
    return suspects;
  }

  void AddProposal(Labels labels) {
    absl::flat_hash_set<NameId> names;
    for (const auto& [label, weight] : labels) names.insert(label);
    Imbalance imbalance = MeasureImbalance(
        graph_, SelectPlaces(graph_, /*with_children=*/false,
                             [&](uint32_t /*process*/, const Place& place) {
                               return names.contains(place.label);
                             }));
    Proposal& proposal = proposals_.emplace_back();
    UnevenWork& work = proposal.work;
    work = {std::move(labels), Suspects(imbalance.excess)};
    proposal.balanced = Add({.plans = {imbalance.balanced}});
    if (work.culprits.empty()) return;
    work.excess = imbalance.excess[work.culprits.front()];
    std::vector<bool> is_culprit(count_);
    for (const uint32_t process : work.culprits) is_culprit[process] = true;
    const auto levelled = imbalance.TakeLevelled(is_culprit);
    suspects_levelled_.push_back(levelled);
    proposal.culprits_levelled = Add({.plans = {levelled}});
    proposal.all_levelled = Add({.plans = {levelled, imbalance.levelled}});
  }

  // The culprits must account for at least half of what levelling all ranks
  // would save.
  [[nodiscard]] bool IsConvincing(const UnevenWork& work,
                                  int64_t all_levelled_ns) const {
    const bool is_single =
        !work.excess.is_steady() && work.excess.late_periods() < 1.5;
    return static_cast<double>(work.levelled_saving_ns) >=
               (is_single ? kMinSingleSaving : kMinCulpritSaving) * run_ns_ &&
           2 * work.levelled_saving_ns >= all_levelled_ns;
  }

  // Sums the waits that `work` caused, and adds `work` to `kept`. Of the
  // entries without a culprit, only the entry with the largest saving is kept.
  void Keep(UnevenWork work, std::vector<UnevenWork>& kept) const {
    const absl::flat_hash_set<uint32_t> culprits(work.culprits.begin(),
                                                 work.culprits.end());
    WideInt in_nccl_ns = 0;
    std::map<NameId, WideInt> by_call;
    for (const Delay& delay : delays_.delays) {
      if ((!culprits.empty() && !culprits.contains(delay.process)) ||
          !HasLabel(work.labels, delay.label)) {
        continue;
      }
      for (const Delay::Cost& cost : delay.costs) {
        work.cost += cost;
        by_call[delay.late_for.call] += cost.ns;
      }
      in_nccl_ns += delay.costs[static_cast<size_t>(WaitKind::kNcclKernel)].ns;
    }
    if (work.cost.ns == 0) return;
    work.is_in_nccl = 2 * in_nccl_ns > work.cost.ns;
    work.late_for =
        std::ranges::max_element(by_call, {}, [](const auto& entry) {
          return entry.second;
        })->first;
    const auto other = absl::c_find_if(kept, [](const UnevenWork& earlier) {
      return earlier.culprits.empty();
    });
    if (!culprits.empty() || other == kept.end()) {
      kept.push_back(std::move(work));
    } else if (work.balanced_saving_ns > other->balanced_saving_ns) {
      *other = std::move(work);
    }
  }

  JobGraph& graph_;
  const JobDelays& delays_;
  size_t count_;  // The number of processes.
  double run_ns_;
  std::vector<Scenario> scenarios_;
  std::vector<Proposal> proposals_;
  std::vector<std::shared_ptr<const PeriodPlan>> suspects_levelled_;
};

}  // namespace

const JobDelays& JobAnalysis::delays() {
  if (!delays_) {
    delays_ = graph().has_links() ? FindDelays(graph_) : JobDelays();
    if (!graph_.status().ok()) delays_.emplace();
  }
  return *delays_;
}

const JobDiagnosis& JobAnalysis::diagnosis() {
  if (!diagnosis_) {
    diagnosis_.emplace();
    if (!delays().processes.empty() && graph_.measured_ns() > 0) {
      JobDiagnosis result = Diagnoser(graph_, delays()).Run();
      if (graph_.status().ok()) diagnosis_ = std::move(result);
    }
  }
  return diagnosis_.value();
}

std::vector<std::string> JobAnalysis::Notes() {
  std::vector<std::string> notes = graph().links().notes;
  const size_t ranks = graph_.matcher().ranks().size();
  if (ranks == 0) {
    notes.emplace_back(
        "No MPI or NCCL calls were recorded. For MPI, link gpuprof::mpi or use "
        "gpuprof run. Ranks that keep only totals do not record individual "
        "calls.");
  } else if (ranks == 1) {
    notes.emplace_back("Wait states need traces of at least two ranks.");
  } else if (const Clocks* clocks = graph_.host_clocks()) {
    notes.push_back(clocks->Summary());
  }
  return notes;
}

std::vector<std::string> JobAnalysis::Warnings() {
  if (const absl::Status status = graph().status(); !status.ok()) {
    return {absl::StrCat("wait states cannot be computed: ", status.message())};
  }
  std::vector<std::string> warnings = graph_.links().warnings;
  if (const Clocks* clocks = graph_.host_clocks()) {
    absl::c_copy(clocks->Warnings(), std::back_inserter(warnings));
  }
  return warnings;
}

}  // namespace gpuprof::analysis

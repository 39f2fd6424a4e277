// Implements `gpuprof advise`. Adds every rule (one check) to a pass over the
// traces, estimates the time that fixing each finding would save, drops the
// minor findings and sorts the rest. Also writes the summary of the job that
// heads the findings.
#include "analysis/advice/advice.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/advice/finding_location.h"
#include "analysis/advice/remedies.h"
#include "analysis/advice/telemetry_summary.h"
#include "analysis/communication/pop.h"
#include "analysis/rules/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/totals/flop_totals.h"
#include "analysis/trackers/kernel_classes.h"
#include "analysis/trackers/rank_loads.h"
#include "analysis/trackers/shared_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;

// Says how `times`, the sum over `gpus` GPUs, divides into its parts.
std::string BusyTimesSentence(const JobBusyTimes& times, uint64_t gpus) {
  // Returns an empty string for an activity whose share is insignificant.
  const auto clause = [&](const char* label, WideInt part_ns) {
    return Ratio(part_ns, times.span_ns) < Cell(kMinSignificantShare)
               ? ""
               : label + Percent(part_ns, times.span_ns);
  };
  return StrCat(gpus == 1 ? "The GPU was" : StrCat("The ", gpus, " GPUs were"),
                " idle for ", Percent(times.idle_ns(), times.span_ns), " of ",
                Time(times.span_ns), gpus == 1 ? "" : " in total",
                clause(", copying for ", times.exposed_transfer_ns),
                clause(", communicating for ", times.exposed_comm_ns),
                ", and computing for ",
                Percent(times.compute_ns, times.span_ns), ".");
}

// Names the classes with at least 5% of the kernels' time, or returns "".
std::string ClassesSentence(const ClassTimes& times) {
  if (!times.is_informative()) return "";
  std::string list;
  for (const auto& [kernel_class, ns] : times.Ranked()) {
    if (20 * ns < times.total_ns()) break;
    absl::StrAppend(&list, list.empty() ? "" : ", ", NameOf(kernel_class), " ",
                    Percent(ns, times.total_ns()));
  }
  return StrCat(" Kernel time by class: ", list, ".");
}

// Says how fast the products ran, if they have at least 5% of the kernels'
// time.
std::string ProductsSentence(const FlopTotals& products,
                             const ClassTimes& times) {
  if (products.gpu_ns == 0 || 20 * products.gpu_ns < times.total_ns()) {
    return "";
  }
  const Cell share = products.Utilization(products.gpu_ns);
  return StrCat(
      " Operators with known FLOPs took ", Time(products.gpu_ns), " at ",
      Readable(products.Rate(products.gpu_ns), Unit::kFlopsPerSecond),
      share == Cell() ? ""
                      : ", " + Readable(share, Unit::kShare) + " of the peak",
      ".");
}

// Computes the job's total time, which is the denominator of each finding's
// share, and the summary that heads the findings.
class JobOverview final : public Analyzer {
 public:
  explicit JobOverview(ProcessContext& context)
      : Analyzer(context),
        rank_loads_(context.Use<RankLoads>()),
        gpu_use_(context.Use<PhysicalGpuUse>()),
        rank_times_(context.Use<JobTimes>()),
        telemetry_(context.Use<PhysicalGpus>()),
        host_(context.Use<HostTracker>()),
        classes_(context.Use<KernelClasses>()) {
    context.Use<Products>().Subscribe(
        [this](const ProductCall& call) { products_.Add(call); });
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    parent_scopes_ = host_.enclosing();
    class_times_ = classes_.times();
    // One RankLoad per GPU, each with the process's total time in steps
    // (iterations of the main loop). There is none for a rank that stores only
    // totals instead of individual events.
    const std::vector<RankLoad> loads = rank_loads_.Get();
    if (process().totals_only) {
      for (const auto& [id, gpu] : gpu_use_.gpus()) summed_times_ += gpu.times;
      summed_gpu_count_ = gpu_use_.gpus().size();
    }
    if (loads.empty()) return;
    steps_ns_ += loads.front().steps_ns;
    stepping_processes_ = steps_ns_ > 0 ? 1 : 0;
    for (const auto& [id, gpu] : gpu_use_.gpus()) times_ += gpu.times;
    gpu_count_ = gpu_use_.gpus().size();
  }

  void OnHwCounterSample(const format::HwCounterSample& /*sample*/) override {
    has_counters_ = true;
  }

  void OnAllocation(const format::Allocation& /*allocation*/) override {
    has_allocations_ = true;
  }

  void Merge(JobOverview& later) {
    has_allocations_ |= later.has_allocations_;
    has_counters_ |= later.has_counters_;
    parent_scopes_.merge(later.parent_scopes_);
    gpu_count_ += later.gpu_count_;
    times_ += later.times_;
    class_times_ += later.class_times_;
    products_ += later.products_;
    summed_gpu_count_ += later.summed_gpu_count_;
    summed_times_ += later.summed_times_;
    steps_ns_ += later.steps_ns_;
    stepping_processes_ += later.stepping_processes_;
  }

  // Whether the job has GPU work or MPI ranks to summarize.
  [[nodiscard]] bool has_assessment() const {
    return gpu_count_ + summed_gpu_count_ > 0 || mpi();
  }
  // Maps each scope to its parent scope.
  [[nodiscard]] const HostTracker::Enclosing& enclosing() const {
    return parent_scopes_;
  }
  // The sum of all GPUs' spans, each from its first work to its last. Without
  // GPU work, ranks x elapsed time; without MPI either, the time in steps.
  [[nodiscard]] WideInt total_ns() const {
    if (gpu_count_ > 0) return times_.span_ns;
    const std::optional<MpiEfficiency> ranks = mpi();
    return ranks ? WideInt{ranks->elapsed_ns} * ranks->ranks : steps_ns_;
  }

  // The run time: total_ns() per GPU, rank or process.
  [[nodiscard]] WideInt run_ns() const {
    if (gpu_count_ > 0) return times_.span_ns / gpu_count_;
    const std::optional<MpiEfficiency> ranks = mpi();
    return ranks ? ranks->elapsed_ns
                 : steps_ns_ / std::max<uint64_t>(stepping_processes_, 1);
  }

  // The parallel efficiencies of an MPI job (see communication/pop.h), followed
  // by the GPUs' time breakdown.
  [[nodiscard]] std::string Summary() const {
    const std::optional<MpiEfficiency> ranks = mpi();
    if (!ranks) return GpuSummary();
    const auto percent = [](double value) {
      return Readable(value, Unit::kShare);
    };
    return StrCat(
        ranks->ranks < ranks->world_size ? StrCat(ranks->ranks, " of ") : "",
        Counted(ranks->world_size, "rank", "ranks"), " ran for ",
        Time(ranks->elapsed_ns), " at a parallel efficiency of ",
        percent(ranks->parallel()), ": load balance ",
        percent(ranks->load_balance()), ", communication ",
        percent(ranks->communication()), ".",
        gpu_count_ + summed_gpu_count_ == 0 ? "" : " " + GpuSummary());
  }

 private:
  [[nodiscard]] std::optional<MpiEfficiency> mpi() const {
    return MpiEfficiency::Of(rank_times_.processes());
  }

  // Says how the GPUs' time divides into idle time, compute, and the copies and
  // communication that no compute overlapped. Without GPU work, gives the
  // utilization from telemetry, or else says why there is nothing to summarize.
  [[nodiscard]] std::string GpuSummary() const {
    if (gpu_count_ == 0 && summed_gpu_count_ > 0) {
      return BusyTimesSentence(summed_times_, summed_gpu_count_) +
             ClassesSentence(class_times_) +
             " A summary does not show why a GPU was idle, but a snapshot or a "
             "full trace does.";
    }
    if (gpu_count_ == 0) {
      std::string sampled = UtilizationSummary(telemetry_);
      if (!sampled.empty()) return sampled;
      const bool filtered =
          !filter().devices.empty() || filter().from_ns || filter().to_ns;
      if (filtered) return "No GPU work passes the filters.";
      if (has_counters_) {
        return "There is no GPU timeline to advise on; gpuprof stats shows the "
               "hardware counters.";
      }
      if (has_allocations_ && steps_ns_ == 0) {
        return "There is no GPU timeline to advise on; gpuprof stats --report "
               "memory shows what holds the memory.";
      }
      return StrCat(steps_ns_ == 0 ? "No GPU work was recorded"
                                   : "The steps took " + Time(steps_ns_) +
                                         " in total, with no GPU work recorded",
                    "; gpuprof stats shows the CPU time.");
    }
    return BusyTimesSentence(times_, gpu_count_) +
           ClassesSentence(class_times_) +
           ProductsSentence(products_, class_times_);
  }

  const RankLoads& rank_loads_;
  const PhysicalGpuUse& gpu_use_;
  const JobTimes& rank_times_;
  const PhysicalGpus& telemetry_;
  const HostTracker& host_;
  const KernelClasses& classes_;
  ClassTimes class_times_;
  FlopTotals products_;
  HostTracker::Enclosing parent_scopes_;
  bool has_counters_ = false;
  bool has_allocations_ = false;
  uint64_t gpu_count_ = 0;
  JobBusyTimes times_;
  // The same for the processes that recorded a summary. No rule on GPU time
  // covers them, so they are not part of total_ns().
  uint64_t summed_gpu_count_ = 0;
  JobBusyTimes summed_times_;
  WideInt steps_ns_ = 0;
  uint64_t stepping_processes_ = 0;
};

using Rules =
    std::vector<std::pair<const RuleKind*, AnalysisPass::Result<Rule>>>;

// Returns the columns `saving_ns` and `saving_share`. Unless the rule knows the
// saving, the finding's share of the total time is applied to the run time.
Row SavingOf(const Finding& finding, const Cell& share,
             const JobOverview& overview) {
  const WideInt run_ns = finding.run_ns ? *finding.run_ns : overview.run_ns();
  if (finding.saving_ns) {
    return {*finding.saving_ns,
            run_ns > 0 ? Ratio(*finding.saving_ns, run_ns) : share};
  }
  const auto* fraction = std::get_if<double>(&share);
  if (finding.shown_first || fraction == nullptr) return {Missing(), Missing()};
  // A trace with nothing but telemetry has no run time.
  if (run_ns <= 0) return {finding.tally.cost_ns / finding.tally.count, share};
  return {NearestInt(*fraction * static_cast<double>(run_ns)), share};
}

// Returns the columns `python_line` and `python_line_share`.
Row PythonLineOf(const Finding& finding, const reader::NameTable& names) {
  const auto line = finding.tally.python.Heaviest(names);
  if (!line) return {TextIfAny(finding.python_line), Missing()};
  return {line->text, line->share};
}

bool HasRule(const Table& findings, absl::string_view rule) {
  return absl::c_any_of(findings.rows, [rule](const Row& row) {
    return row[0] == Cell(std::string(rule));
  });
}

// Sorts the findings by saving, largest first, with two exceptions. Findings of
// the rules named in `leading` come first. Findings of the rules named in
// `loose`, whose savings are only loose upper bounds, come after the first
// finding that names a rank.
void SortFindings(const std::vector<Cell>& leading,
                  const std::vector<Cell>& loose, Table& table) {
  table.SortBy("cost_ns");
  std::vector<Row>& rows = table.rows;
  absl::c_stable_sort(rows, [&](const Row& a, const Row& b) {
    return table.CellIn(a, "saving_ns") > table.CellIn(b, "saving_ns");
  });
  const auto named = absl::c_find_if(rows, [&](const Row& row) {
    return table.IntegerIn(row, "rank") && table.IntegerIn(row, "saving_ns");
  });
  if (named != rows.end()) {
    std::stable_partition(rows.begin(), named + 1, [&](const Row& row) {
      return !absl::c_linear_search(loose, row[0]);
    });
  }
  absl::c_stable_partition(rows, [&](const Row& row) {
    return absl::c_linear_search(leading, row[0]);
  });
}

// Builds the table of findings. Call it after `pass` has run.
Advice CollectFindings(const AnalysisPass& pass, const Rules& rules,
                       const Remedies& remedies, const JobOverview& overview) {
  std::vector<std::string> warnings = pass.warnings();
  Table table = {.report = "findings",
                 .title = overview.Summary(),
                 .columns = {{"rule", Unit::kName},
                             {"count", Unit::kCount},
                             {"cost_ns", Unit::kNs},
                             {"share", Unit::kShare},
                             {"message", Unit::kText},
                             {"remedy", Unit::kText},
                             {"kernel", Unit::kText},
                             {"scope", Unit::kText},
                             {"scope_share", Unit::kShare},
                             {"rank", Unit::kId},
                             {"saving_ns", Unit::kNs},
                             {"saving_share", Unit::kShare},
                             {"python_line", Unit::kText},
                             {"python_line_share", Unit::kShare}}};
  const MissingRecords& missing = pass.missing();
  if (missing.gpu_work) {
    table.title =
        "Some GPU work is missing from the trace, so there is no advice on "
        "idle time.";
  } else if (missing.calls) {
    warnings.emplace_back(
        "the causes of idle time are unknown without CUDA API calls; record "
        "with GPUPROF_GPU_DETAIL=standard");
  }
  // The names of the rules whose findings go to the top, whatever their cost.
  std::vector<Cell> leading;
  // The names of the rules whose findings have Finding::is_loose_bound.
  std::vector<Cell> loose;
  for (const auto& [kind, rule] : rules) {
    // Missing GPU work would look like idle time, and without the CUDA calls
    // its cause cannot be found. So skip the rules that explain idle time.
    if (kind->explains_idle_time && (missing.gpu_work || missing.calls)) {
      continue;
    }
    absl::c_copy(rule->Warnings(), std::back_inserter(warnings));
    for (const Finding& finding : rule->Finish()) {
      if (finding.shown_first) leading.emplace_back(std::string(finding.rule));
      if (finding.is_loose_bound) loose.emplace_back(std::string(finding.rule));
      const Tally& tally = finding.tally;
      const Cell share =
          Ratio(tally.cost_ns, finding.whole_ns.value_or(overview.total_ns()));
      if (tally.count == 0 ||
          (finding.yields_to_same_rule && HasRule(table, finding.rule))) {
        continue;
      }
      const Row saving = SavingOf(finding, share, overview);
      if (!finding.always_shown && saving[1] < Cell(kMinSignificantShare)) {
        continue;
      }
      table.rows.push_back(Join<Cell>(
          {{std::string(finding.rule), Number(tally.count), tally.cost_ns,
            share, remedies.Translate(finding.evidence), remedies.For(finding),
            TextIfAny(finding.kernel)},
           LocateFinding(finding, overview.enclosing(), pass.names()),
           {Number(finding.rank)},
           saving,
           PythonLineOf(finding, pass.names())}));
    }
  }
  SortFindings(leading, loose, table);
  return Advice{std::move(table), std::move(warnings),
                overview.has_assessment() || missing.gpu_work};
}

}  // namespace

std::function<Advice()> AddAdvice(AnalysisPass& pass) {
  Rules rules;
  for (const RuleKind* kind : kAllRules) {
    rules.emplace_back(kind, pass.Add(kind->factory));
  }
  return [&pass, rules, remedies = pass.Add<Remedies>(),
          overview = pass.Add<JobOverview>()] {
    return CollectFindings(pass, rules, *remedies, *overview);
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

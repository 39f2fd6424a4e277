// Classifies a job as compute-, communication-, copy- or host-bound for the
// HTML report. Splits the GPUs' time or, without GPU work, the MPI ranks' time
// into parts, and names the kind with the most time. A job with neither is
// described by its telemetry, hardware counters, CPU samples or scopes.
#include "analysis/advice/bottleneck.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/advice/telemetry_summary.h"
#include "analysis/communication/pop.h"
#include "analysis/trackers/idle_gaps.h"
#include "analysis/trackers/kernel_classes.h"
#include "analysis/trackers/shared_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;

// Returns the time in the parts of that kind, or in all parts if `kind` is
// empty.
WideInt TotalNs(const Bottleneck& result, absl::string_view kind = {}) {
  WideInt ns = 0;
  for (const Bottleneck::Part& part : result.parts) {
    ns += kind.empty() || part.kind == kind ? part.ns : 0;
  }
  return ns;
}

// The job-wide sums from which the time breakdown is built.
struct JobTotals final : Analyzer {
  explicit JobTotals(ProcessContext& context)
      : Analyzer(context),
        gpu_use(context.Use<PhysicalGpuUse>()),
        rank_times(context.Use<JobTimes>()),
        telemetry(context.Use<PhysicalGpus>()),
        classes(context.Use<KernelClasses>()) {
    // `gap.sites` says where the launching thread was while a GPU was idle. An
    // MPI call is recorded as a scope with the name of its function.
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) {
      for (const auto& [site, ns] : gap.sites) {
        if (site.scope != format::kNoId &&
            absl::StartsWith(names()[site.scope], "MPI_")) {
          idle_in_mpi_ns += ns;
        }
      }
    });
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    // A summary does not tell whether a GPU was idle because the host was in
    // MPI.
    const bool is_idle_unexplained = summary.process.totals_only &&
                                     !rank_times.processes().empty() &&
                                     rank_times.processes().front().mpi_ns;
    for (const auto& [id, gpu] : gpu_use.gpus()) {
      if (is_idle_unexplained) break;
      times += gpu.times;
      longest_span_ns = std::max(longest_span_ns, gpu.times.span_ns);
      ++gpus;
    }
    class_times = classes.times();
    longest_recording_ns = summary.recorded_ns;
    is_gpu_work_missing = summary.losses.launches_without_work > 0 ||
                          summary.losses.wrong_clock_records > 0;
  }

  void Merge(JobTotals& later) {
    times += later.times;
    class_times += later.class_times;
    gpus += later.gpus;
    idle_in_mpi_ns += later.idle_in_mpi_ns;
    longest_span_ns = std::max(longest_span_ns, later.longest_span_ns);
    longest_recording_ns =
        std::max(longest_recording_ns, later.longest_recording_ns);
    is_gpu_work_missing |= later.is_gpu_work_missing;
  }

  const PhysicalGpuUse& gpu_use;
  const JobTimes& rank_times;
  const PhysicalGpus& telemetry;
  const KernelClasses& classes;
  JobBusyTimes times;
  ClassTimes class_times;
  size_t gpus = 0;
  WideInt idle_in_mpi_ns = 0;  // GPU idle time while the host was in MPI.
  // The longest time of any GPU from its first work to its last.
  int64_t longest_span_ns = 0;
  int64_t longest_recording_ns = 0;
  bool is_gpu_work_missing = false;
};

// Sets the bottleneck's kind and headline from the two values of Part::kind
// with the most time, and removes empty parts. `predicates` maps each kind to
// the words that follow `subject` in the headline.
void SetHeadline(absl::string_view subject,
                 const std::map<std::string, const char*>& predicates,
                 Bottleneck& result) {
  std::vector<std::pair<WideInt, std::string>> kinds;
  kinds.reserve(predicates.size());
  for (const auto& [kind, predicate] : predicates) {
    kinds.emplace_back(TotalNs(result, kind), kind);
  }
  absl::c_sort(kinds, std::greater<>());
  const auto clause = [&](size_t index) {
    return StrCat(predicates.at(kinds[index].second), " for ",
                  Percent(kinds[index].first, TotalNs(result)));
  };
  result.kind = kinds[0].second;
  result.sentence =
      StrCat(result.kind, "-bound: ", subject, " ", clause(0), " of the time",
             kinds[1].first > 0 ? ", and " + clause(1) : "", ".");
  result.sentence[0] = absl::ascii_toupper(result.sentence[0]);
  std::erase_if(result.parts,
                [](const Bottleneck::Part& part) { return part.ns <= 0; });
}

// The page has colors for five classes, and joins the rest.
std::vector<Bottleneck::Part> ClassParts(const ClassTimes& times) {
  constexpr size_t kMaxClasses = 5;
  std::vector<Bottleneck::Part> parts;
  if (!times.is_informative()) return parts;
  for (const auto& [kernel_class, ns] : times.Ranked()) {
    if (parts.size() < kMaxClasses) {
      parts.push_back({"scope", NameOf(kernel_class)});
    } else if (parts.size() == kMaxClasses) {
      parts.push_back({"host", "remaining classes"});
    }
    parts.back().ns += ns;
  }
  return parts;
}

// Splits the GPUs' time, from each one's first work to its last. "Exposed"
// communication and copies are those that no compute kernel overlaps. Idle time
// is attributed to the host, unless the host was in MPI.
Bottleneck FromGpuTimes(const JobTotals& job) {
  const JobBusyTimes& times = job.times;
  const WideInt other_ns = times.busy_ns - times.compute_ns -
                           times.exposed_comm_ns - times.exposed_transfer_ns;
  const size_t gpus = job.gpus;
  Bottleneck result = {
      .whole = StrCat(
          Time(times.span_ns),
          gpus == 1 ? ", from the GPU's first work to its last"
                    : StrCat(" over ", gpus,
                             " GPUs, each from its first work to its last")),
      .parts = {
          {"compute", "Kernels", times.compute_ns},
          {"compute", "Graphs, memsets, migrations and copies within a GPU",
           other_ns},
          {"communication", "Exposed communication", times.exposed_comm_ns},
          {"communication", "Idle, host in MPI", job.idle_in_mpi_ns},
          {"copy", "Exposed copies", times.exposed_transfer_ns},
          {"host", "Idle", times.idle_ns() - job.idle_in_mpi_ns}}};
  result.classes = ClassParts(job.class_times);
  SetHeadline(gpus == 1 ? "the GPU" : StrCat("the ", gpus, " GPUs"),
              {{"compute", "computed"},
               {"communication", "only communicated"},
               {"copy", "only copied"},
               {"host", gpus == 1 ? "was idle" : "were idle"}},
              result);
  return result;
}

// Splits the elapsed time T by the model of POP (Performance Optimisation and
// Productivity). With U a rank's time outside MPI:
//   useful         = mean(U)
//   load imbalance = max(U) - mean(U)
//   communication  = T - max(U)
Bottleneck FromMpiEfficiency(const MpiEfficiency& efficiency) {
  const WideInt elapsed_ns = efficiency.elapsed_ns;
  const WideInt useful_ns =
      std::llround(efficiency.parallel() * static_cast<double>(elapsed_ns));
  const WideInt busiest_ns = std::llround(efficiency.communication() *
                                          static_cast<double>(elapsed_ns));
  Bottleneck result = {
      .whole =
          StrCat(Time(elapsed_ns),
                 " between MPI_Init and MPI_Finalize, averaged over the ranks"),
      .parts = {
          {"compute", "Outside MPI", useful_ns},
          {"communication", "In MPI, communication", elapsed_ns - busiest_ns},
          {"communication", "In MPI, load imbalance", busiest_ns - useful_ns}}};
  SetHeadline(
      "the ranks",
      {{"compute", "worked outside MPI"}, {"communication", "were in MPI"}},
      result);
  // If imbalance is the main loss, neither computing nor MPI is the limit.
  constexpr double kMinLoadBalance = 0.8;  // What POP considers acceptable.
  if (efficiency.load_balance() <
      std::min(kMinLoadBalance, efficiency.communication())) {
    result.sentence.replace(0, result.sentence.find(':'), "Imbalanced");
  }
  return result;
}

// Splits the host's time among the scopes with the most self time, which
// excludes child scopes. `scopes` is the table of the report of that name.
Bottleneck FromScopes(Table scopes) {
  constexpr size_t kMaxScopes = 5;
  const WideInt total_ns = scopes.SumOf("self_ns");
  if (total_ns == 0) {
    return {.sentence = "No GPU work, MPI or finished scope was recorded."};
  }
  scopes.SortBy("self_ns");
  Bottleneck result = {
      .whole = StrCat(Time(total_ns),
                      " of self time in scopes, summed over all threads")};
  for (size_t i = 0; i < std::min(scopes.rows.size(), kMaxScopes); ++i) {
    result.parts.push_back(
        {"scope", scopes.TextIn(scopes.rows[i], "name"),
         scopes.IntegerIn(scopes.rows[i], "self_ns").value_or(0)});
  }
  if (TotalNs(result) < total_ns) {
    result.parts.push_back(
        {"host", "Other scopes", total_ns - TotalNs(result)});
  }
  result.sentence = StrCat("Only host activity was recorded, and ",
                           Percent(result.parts[0].ns, total_ns),
                           " of it is in ", result.parts[0].label, ".");
  return result;
}

// Returns a headline from the hardware counters or the CPU samples, or an empty
// string if the scopes should supply the headline.
std::string CounterOrSampleHeadline(const Stats& stats) {
  const Table& limits = stats["limits"];
  if (!limits.rows.empty() && !limits.TextIn(limits.rows[0], "limit").empty()) {
    return StrCat("The limiter of the most expensive measured kernel is: ",
                  limits.TextIn(limits.rows[0], "limit"), ".");
  }
  const Table& samples = stats["samples"];
  if (samples.rows.empty() || !stats["scopes"].rows.empty()) return "";
  return StrCat(
      Readable(samples.CellIn(samples.rows[0], "share"), Unit::kShare),
      " of the CPU samples are in ", samples.TextIn(samples.rows[0], "name"),
      ".");
}

// Uses the first of these that the job has: GPU work, MPI, sampled GPU
// utilization (only without scopes), hardware counters, CPU samples (only
// without scopes), scopes.
Bottleneck FindBottleneck(const JobTotals& job, const Stats& stats) {
  if (job.is_gpu_work_missing) {
    return {.sentence =
                "Some GPU work is missing from the trace, so the job's "
                "bottleneck is unknown."};
  }
  if (job.times.span_ns > 0) {
    Bottleneck result = FromGpuTimes(job);
    if (job.longest_span_ns < job.longest_recording_ns / 10) {
      absl::StrAppend(&result.sentence, " This covers only ",
                      Time(job.longest_span_ns), " of a recording of ",
                      Time(job.longest_recording_ns), ".");
    }
    return result;
  }
  const auto ranks = MpiEfficiency::Of(job.rank_times.processes());
  if (ranks) return FromMpiEfficiency(*ranks);
  std::string sampled = UtilizationSummary(job.telemetry);
  if (stats["scopes"].rows.empty() && !sampled.empty()) {
    return {.sentence = std::move(sampled)};
  }
  std::string headline = CounterOrSampleHeadline(stats);
  if (!headline.empty()) return {.sentence = std::move(headline)};
  return FromScopes(stats["scopes"]);
}

}  // namespace

std::function<Bottleneck(const Stats&)> Bottleneck::AddTo(AnalysisPass& pass) {
  return [job = pass.Add<JobTotals>()](const Stats& stats) {
    return FindBottleneck(*job, stats);
  };
}

}  // namespace gpuprof::analysis

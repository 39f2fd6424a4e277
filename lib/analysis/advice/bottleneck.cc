#include "analysis/advice/bottleneck.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/advice/telemetry_verdict.h"
#include "analysis/communication/pop.h"
#include "analysis/trackers/idle_gaps.h"
#include "analysis/trackers/shared_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

WideInt SumOf(const Bottleneck& bound, absl::string_view kind = {}) {
  WideInt ns = 0;
  for (const Bottleneck::Part& part : bound.parts) {
    ns += kind.empty() || part.kind == kind ? part.ns : 0;
  }
  return ns;
}

// The sums over the job that the split of time is made from.
struct JobTotals final : Analyzer {
  explicit JobTotals(ProcessContext& context)
      : Analyzer(context),
        gpu_use(context.Use<PhysicalGpuUse>()),
        rank_times(context.Use<JobTimes>()),
        telemetry(context.Use<PhysicalGpus>()) {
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
    for (const auto& [id, gpu] : gpu_use.gpus()) {
      times += gpu.times;
      longest_span_ns = std::max(longest_span_ns, gpu.times.span_ns);
    }
    gpus = gpu_use.gpus().size();
    longest_recording_ns = summary.recorded_ns;
    lacks_gpu_work = summary.losses.launches_without_work > 0 ||
                     summary.losses.wrong_clock_records > 0;
  }

  void Merge(JobTotals& later) {
    times += later.times;
    gpus += later.gpus;
    idle_in_mpi_ns += later.idle_in_mpi_ns;
    longest_span_ns = std::max(longest_span_ns, later.longest_span_ns);
    longest_recording_ns =
        std::max(longest_recording_ns, later.longest_recording_ns);
    lacks_gpu_work |= later.lacks_gpu_work;
  }

  const PhysicalGpuUse& gpu_use;
  const JobTimes& rank_times;
  const PhysicalGpus& telemetry;
  JobBusyTimes times;
  size_t gpus = 0;
  WideInt idle_in_mpi_ns = 0;
  int64_t longest_span_ns = 0;
  int64_t longest_recording_ns = 0;
  bool lacks_gpu_work = false;
};

// `doings` says for each kind what `who` did.
void Conclude(absl::string_view who,
              const std::map<std::string, const char*>& doings,
              Bottleneck& bound) {
  std::vector<std::pair<WideInt, std::string>> kinds;
  kinds.reserve(doings.size());
  for (const auto& [kind, doing] : doings) {
    kinds.emplace_back(SumOf(bound, kind), kind);
  }
  absl::c_sort(kinds, std::greater<>());
  const auto clause = [&](size_t place) {
    return absl::StrCat(doings.at(kinds[place].second), " for ",
                        Percent(kinds[place].first, SumOf(bound)));
  };
  bound.kind = kinds[0].second;
  bound.sentence =
      absl::StrCat(bound.kind, "-bound: ", who, " ", clause(0), " of the time",
                   kinds[1].first > 0 ? ", and " + clause(1) : "", ".");
  bound.sentence[0] = absl::ascii_toupper(bound.sentence[0]);
  std::erase_if(bound.parts,
                [](const Bottleneck::Part& part) { return part.ns <= 0; });
}

Bottleneck OfGpus(const JobTotals& job) {
  const JobBusyTimes& times = job.times;
  const WideInt other_ns = times.busy_ns - times.compute_ns -
                           times.exposed_comm_ns - times.exposed_transfer_ns;
  const size_t gpus = job.gpus;
  Bottleneck bound = {
      .whole = absl::StrCat(
          Time(times.span_ns),
          gpus == 1
              ? ", from the GPU's first work to its last"
              : absl::StrCat(" over ", gpus,
                             " GPUs, each from its first work to its last")),
      .parts = {
          {"compute", "Kernels", times.compute_ns},
          {"compute", "Graphs, memsets, migrations and copies within a GPU",
           other_ns},
          {"communication", "Communication kernels alone",
           times.exposed_comm_ns},
          {"communication", "Idle, host in MPI", job.idle_in_mpi_ns},
          {"copy", "Copies alone", times.exposed_transfer_ns},
          {"host", "Idle", times.idle_ns() - job.idle_in_mpi_ns}}};
  Conclude(gpus == 1 ? "the GPU" : absl::StrCat("the ", gpus, " GPUs"),
           {{"compute", "computed"},
            {"communication", "did nothing but communicate"},
            {"copy", "only copied"},
            {"host", "stood idle"}},
           bound);
  return bound;
}

Bottleneck OfRanks(const MpiEfficiency& efficiency) {
  const WideInt elapsed_ns = efficiency.elapsed_ns;
  const WideInt useful_ns =
      std::llround(efficiency.parallel() * static_cast<double>(elapsed_ns));
  const WideInt busiest_ns = std::llround(efficiency.communication() *
                                          static_cast<double>(elapsed_ns));
  Bottleneck bound = {
      .whole =
          absl::StrCat(Time(elapsed_ns),
                       " between MPI_Init and MPI_Finalize, for the mean rank"),
      .parts = {
          {"compute", "Outside MPI", useful_ns},
          {"communication", "In MPI, to communicate", elapsed_ns - busiest_ns},
          {"communication", "In MPI, for uneven work",
           busiest_ns - useful_ns}}};
  Conclude(
      "the ranks",
      {{"compute", "worked outside MPI"}, {"communication", "were in MPI"}},
      bound);
  return bound;
}

Bottleneck OfScopes(Table scopes) {
  constexpr size_t kNamed = 5;
  const WideInt all_ns = scopes.SumOf("self_ns");
  if (all_ns == 0) {
    return {.sentence = "No GPU work, MPI or finished scope is on record."};
  }
  scopes.SortBy("self_ns");
  Bottleneck bound = {
      .whole =
          absl::StrCat(Time(all_ns),
                       " in scopes on all threads, each without its children")};
  for (size_t i = 0; i < std::min(scopes.rows.size(), kNamed); ++i) {
    bound.parts.push_back(
        {"scope", scopes.TextIn(scopes.rows[i], "name"),
         scopes.IntegerIn(scopes.rows[i], "self_ns").value_or(0)});
  }
  if (SumOf(bound) < all_ns) {
    bound.parts.push_back({"host", "Other scopes", all_ns - SumOf(bound)});
  }
  bound.sentence = absl::StrCat("Only the host's work is on record, and ",
                                Percent(bound.parts[0].ns, all_ns),
                                " of it is in ", bound.parts[0].label, ".");
  return bound;
}

// Empty where the scopes have more to say.
std::string OfProbes(const Stats& stats) {
  const Table& limits = stats["limits"];
  if (!limits.rows.empty() && !limits.TextIn(limits.rows[0], "limit").empty()) {
    return absl::StrCat("The limit of the dearest measured kernel is: ",
                        limits.TextIn(limits.rows[0], "limit"), ".");
  }
  const Table& samples = stats["samples"];
  if (samples.rows.empty() || !stats["scopes"].rows.empty()) return "";
  return absl::StrCat(
      Readable(samples.CellIn(samples.rows[0], "share"), Unit::kShare),
      " of the CPU's samples are in ", samples.TextIn(samples.rows[0], "name"),
      ".");
}

Bottleneck FindBottleneck(const JobTotals& job, const Stats& stats) {
  if (job.lacks_gpu_work) {
    return {.sentence =
                "Some GPU work is missing from the trace, so what bounds the "
                "job cannot be told."};
  }
  if (job.times.span_ns > 0) {
    Bottleneck bound = OfGpus(job);
    if (job.longest_span_ns < job.longest_recording_ns / 10) {
      absl::StrAppend(&bound.sentence, " But that is of only ",
                      Time(job.longest_span_ns), " in a recording of ",
                      Time(job.longest_recording_ns), ".");
    }
    return bound;
  }
  if (const auto ranks = MpiEfficiency::Of(job.rank_times.processes()))
    return OfRanks(*ranks);
  std::string sampled = UtilizationSentence(job.telemetry);
  if (stats["scopes"].rows.empty() && !sampled.empty()) {
    return {.sentence = std::move(sampled)};
  }
  if (std::string found = OfProbes(stats); !found.empty()) {
    return {.sentence = std::move(found)};
  }
  return OfScopes(stats["scopes"]);
}

}  // namespace

std::function<Bottleneck(const Stats&)> Bottleneck::AddTo(AnalysisPass& pass) {
  return [job = pass.Add<JobTotals>()](const Stats& stats) {
    return FindBottleneck(*job, stats);
  };
}

}  // namespace gpuprof::analysis

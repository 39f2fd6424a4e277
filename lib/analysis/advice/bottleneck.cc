#include "analysis/advice/bottleneck.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"
#include "analysis/advice/telemetry_verdict.h"

namespace gpuprof::analysis {
namespace {

WideInt SumOf(const Bottleneck& bound, absl::string_view kind = {}) {
  WideInt ns = 0;
  for (const Bottleneck::Part& part : bound.parts) {
    ns += kind.empty() || part.kind == kind ? part.ns : 0;
  }
  return ns;
}

WideInt LongestOf(const Table& table, absl::string_view column) {
  WideInt ns = 0;
  for (const Row& row : table.rows) {
    ns = std::max(ns, table.IntegerIn(row, column).value_or(0));
  }
  return ns;
}

// `doings` says for each kind what `who` did.
void Conclude(absl::string_view who,
              const std::map<std::string, const char*>& doings, Bottleneck& bound) {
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

Bottleneck OfGpus(const Table& devices, const Table& idle) {
  WideInt in_mpi_ns = 0;
  for (const Row& row : idle.rows) {
    if (absl::StartsWith(idle.TextIn(row, "scope"), "MPI_")) {
      in_mpi_ns += idle.IntegerIn(row, "idle_ns").value_or(0);
    }
  }
  const WideInt nccl_ns = devices.SumOf("exposed_comm_ns");
  const WideInt copy_ns = devices.SumOf("exposed_copy_ns");
  const WideInt compute_ns = devices.SumOf("compute_ns");
  const WideInt other_ns =
      devices.SumOf("busy_ns") - compute_ns - nccl_ns - copy_ns;
  const size_t gpus = devices.rows.size();
  Bottleneck bound = {
      .whole = absl::StrCat(
          Time(devices.SumOf("span_ns")),
          gpus == 1
              ? ", from the GPU's first work to its last"
              : absl::StrCat(" over ", gpus,
                             " GPUs, each from its first work to its last")),
      .parts = {
          {"compute", "Kernels", compute_ns},
          {"compute", "Graphs, memsets, migrations and copies within a GPU",
           other_ns},
          {"communication", "Communication kernels alone", nccl_ns},
          {"communication", "Idle, host in MPI", in_mpi_ns},
          {"copy", "Copies alone", copy_ns},
          {"host", "Idle", devices.SumOf("idle_ns") - in_mpi_ns}}};
  Conclude(gpus == 1 ? "the GPU" : absl::StrCat("the ", gpus, " GPUs"),
           {{"compute", "computed"},
            {"communication", "did nothing but communicate"},
            {"copy", "only copied"},
            {"host", "stood idle"}},
           bound);
  return bound;
}

Bottleneck OfRanks(const Table& efficiency) {
  const auto elapsed_ns =
      efficiency.IntegerIn(efficiency.rows[0], "elapsed_ns").value();
  const auto part_ns = [&](size_t metric) {
    return std::llround(
        std::get<double>(efficiency.CellIn(efficiency.rows[metric], "value")) *
        static_cast<double>(elapsed_ns));
  };
  const WideInt useful_ns = part_ns(0);
  const WideInt busiest_ns = part_ns(2);
  Bottleneck bound = {.whole = absl::StrCat(
                     Time(elapsed_ns),
                     " between MPI_Init and MPI_Finalize, for the mean rank"),
                 .parts = {{"compute", "Outside MPI", useful_ns},
                           {"communication", "In MPI, to communicate",
                            elapsed_ns - busiest_ns},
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
  Bottleneck bound = {.whole = absl::StrCat(
                     Time(all_ns),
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

}  // namespace

Bottleneck Bottleneck::Of(const Stats& stats) {
  if (stats["overview"].SumOf("launches_without_work") > 0 ||
      stats["overview"].SumOf("wrong_clock_records") > 0) {
    return {.sentence =
                "Some GPU work is missing from the trace, so what bounds the "
                "job cannot be told."};
  }
  if (stats["devices"].SumOf("span_ns") > 0) {
    Bottleneck bound = OfGpus(stats["devices"], stats["idle-scopes"]);
    const WideInt span_ns = LongestOf(stats["devices"], "span_ns");
    const WideInt recorded_ns = LongestOf(stats["overview"], "recorded_ns");
    if (span_ns < recorded_ns / 10) {
      absl::StrAppend(&bound.sentence, " But that is of only ", Time(span_ns),
                      " in a recording of ", Time(recorded_ns), ".");
    }
    return bound;
  }
  const Table& efficiency = stats["efficiency"];
  if (!efficiency.rows.empty() &&
      efficiency.TextIn(efficiency.rows[0], "metric") == "parallel") {
    return OfRanks(efficiency);
  }
  std::vector<Cell> means;
  const Table& telemetry = stats["telemetry"];
  means.reserve(telemetry.rows.size());
  for (const Row& row : telemetry.rows) {
    means.push_back(telemetry.CellIn(row, "mean_utilization"));
  }
  std::string sampled = UtilizationSentence(means);
  if (stats["scopes"].rows.empty() && !sampled.empty()) {
    return {.sentence = std::move(sampled)};
  }
  if (std::string found = OfProbes(stats); !found.empty()) {
    return {.sentence = std::move(found)};
  }
  return OfScopes(stats["scopes"]);
}

}  // namespace gpuprof::analysis

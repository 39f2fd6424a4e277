// Formats the critical path of a whole job, from FindJobPath(), as the table of
// the report `critical-path`. A row is one rank, kind of time and name.
#include "analysis/reports/job_path_table.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "analysis/graph/job_path.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// Returns the columns `kind` and `name` of a part of the path.
std::pair<std::string, std::string> DescribePart(
    const JobPathPart& part, const reader::NameTable& names) {
  const std::string name = ScopeText(names, part.name);
  const bool is_named = part.name != format::kNoId;
  if (part.kind == Interval::kTransfer ||
      (is_named && LibraryOf(names, part.name))) {
    return {"communication", name};
  }
  if (part.kind == Interval::kBlocked) {
    if (part.is_stream) {
      return {"gpu-gap", "(from one piece of work to the next)"};
    }
    return {"wake-up", is_named ? name : "(from one thread to another)"};
  }
  if (!part.is_stream) {
    return {IsDataLoaderName(name) ? "data-loading" : "host", name};
  }
  if (name == "whole graph") return {"graph", name};
  return {
      absl::c_linear_search(format::kCopyKindNames, name) ? "copy" : "compute",
      name};
}

}  // namespace

Table JobPathTable(JobAnalysis& job, std::optional<int64_t> step) {
  JobGraph& graph = job.graph();
  Table table = {.title = absl::StrCat(
                     "Critical path of ",
                     step ? absl::StrCat("step ", *step) : "the whole job",
                     ", across the ranks"),
                 .columns = {{"kind", Unit::kText, "Kind"},
                             {"name", Unit::kKernelName, "Name"},
                             {"total_ns", Unit::kNs, "On the path"},
                             {"rank", Unit::kId, "Rank"}},
                 .warnings = job.Warnings()};
  const auto times = FindJobPath(graph, step);
  if (!times.ok()) {
    table.warnings = {absl::StrCat("the critical path cannot be computed: ",
                                   times.status().message())};
    return table;
  }
  std::map<std::pair<uint32_t, std::pair<std::string, std::string>>, int64_t>
      rows;
  std::map<uint32_t, int64_t> by_rank;
  int64_t length_ns = 0;
  for (const auto& [part, ns] : *times) {
    const uint32_t rank = graph.RankOf(part.process);
    rows[{rank, DescribePart(part, graph.names())}] += ns;
    by_rank[rank] += ns;
    length_ns += ns;
  }
  for (const auto& [key, ns] : rows) {
    table.rows.push_back(
        {key.second.first, key.second.second, ns, Number(key.first)});
  }
  table.SortBy("total_ns");
  table.PrependShareOf("total_ns");
  if (length_ns == 0) {
    if (step) {
      table.notes = {
          absl::StrCat("There is no step ", *step,
                       " in the chosen time; --report steps lists them.")};
    }
    return table;
  }
  const auto [rank, ns] = *std::ranges::max_element(
      by_rank, {}, [](const auto& entry) { return entry.second; });
  table.notes = {absl::StrCat(Time(length_ns), " in total, on ",
                              Counted(by_rank.size(), "rank", "ranks"),
                              ". Rank ", rank,
                              " has the most: ", Percent(ns, length_ns), ".")};
  return table;
}

}  // namespace gpuprof::analysis

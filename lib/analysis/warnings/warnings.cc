#include "analysis/warnings/warnings.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::SourceState;
using reader::ProcessSummary;
using Processes = std::vector<const ProcessSummary*>;

constexpr size_t kNamedAtMost = 4;

// What the reader could not use. format::kLossCounters has what the recorder
// lost.
struct UnreadCounter {
  uint64_t ProcessSummary::*count;
  const char* what;
  const char* consequence;
};

constexpr UnreadCounter kUnreadCounters[] = {
    {&ProcessSummary::invalid_host_records,
     "calls, ranges and samples without valid times", "they are left out"},
    {&ProcessSummary::unread_events, "events of kinds that are not read",
     "such as stack samples, and allocations without an address"},
    {&ProcessSummary::missing_chunks, "missing or damaged chunks",
     "their events are left out"},
    {&ProcessSummary::damaged_bytes, "damaged bytes", "they were skipped"},
    {&ProcessSummary::evicted_chunks,
     "chunks given up by the ring or by rotation",
     "the figures cover only what was kept"},
};

uint64_t CountOf(const format::LossCounter& counter,
                 const ProcessSummary& process) {
  return process.losses.*counter.count;
}
uint64_t CountOf(const UnreadCounter& counter, const ProcessSummary& process) {
  return process.*counter.count;
}

template <typename Item, typename Format>
std::string ListSome(const std::vector<Item>& first, size_t total,
                     Format format) {
  const size_t named = std::min(first.size(), kNamedAtMost);
  return absl::StrCat(
      absl::StrJoin(absl::MakeConstSpan(first).first(named), ", ", format),
      total > named ? absl::StrCat(" and ", total - named, " more") : "");
}

// Empty where the job has only one process.
std::string WhichProcesses(const Processes& affected,
                           const reader::JobSummary& job) {
  if (job.processes.size() == 1) return "";
  if (affected.size() == job.processes.size()) return " in every process";
  return " in " +
         ListSome(affected, affected.size(),
                  [](std::string* out, const ProcessSummary* summary) {
                    const format::Process& process = summary->process;
                    absl::StrAppend(out, process.rank ? "rank " : "process ",
                                    process.rank.value_or(process.pid));
                  });
}

bool HadDiskFailure(const ProcessSummary* process) {
  return absl::c_any_of(process->sources, [](const auto& source) {
    return source.name == format::kDiskSource;
  });
}

void WarnOfLosses(const reader::JobSummary& job,
                  std::vector<std::string>& out) {
  Processes unfinished;
  for (const ProcessSummary& process : job.processes) {
    if (!process.finished) unfinished.push_back(&process);
  }
  if (!unfinished.empty()) {
    out.push_back(absl::StrCat("the trace is unfinished",
                               WhichProcesses(unfinished, job),
                               ": the program is still running or was killed, "
                               "or the trace's end is missing"));
  }
  const auto warn = [&](const auto& loss) {
    Processes affected;
    uint64_t total = 0;
    for (const ProcessSummary& process : job.processes) {
      total += CountOf(loss, process);
      if (CountOf(loss, process) != 0) affected.push_back(&process);
    }
    if (affected.empty()) return;
    absl::string_view consequence = loss.consequence;
    // A larger buffer would not have helped.
    if (absl::c_all_of(affected, HadDiskFailure) &&
        absl::StrContains(consequence, "see GPUPROF_")) {
      consequence = "the disk did not take them";
    }
    out.push_back(absl::StrCat(loss.what, WhichProcesses(affected, job), ": ",
                               total, " (", consequence, ")"));
  };
  absl::c_for_each(format::kLossCounters, warn);
  absl::c_for_each(kUnreadCounters, warn);
  for (const ProcessSummary& process : job.processes) {
    if (process.damage.ok()) continue;
    out.push_back(absl::StrCat("part of the trace",
                               WhichProcesses({&process}, job),
                               " cannot be read: ", process.damage.message()));
    break;
  }
}

std::string SubjectOf(const std::string& source) {
  const std::string subject(format::DescribeSource(source).subject);
  return subject.empty() ? source + " activity " : subject + " ";
}

void WarnOfSources(const reader::JobSummary& job,
                   std::vector<std::string>& out) {
  std::map<std::pair<std::string, std::string>, Processes> problems;
  Processes out_of_step;
  for (const ProcessSummary& process : job.processes) {
    for (const auto& [name, state, detail] : process.sources) {
      if (name == format::kMetricsSource && state == SourceState::kRecording) {
        out_of_step.push_back(&process);
      }
      if (detail.empty()) continue;
      const bool partly =
          state == SourceState::kRecording || state == SourceState::kFailed;
      problems[{absl::StrCat(SubjectOf(name),
                             partly ? "is incomplete" : "was not recorded"),
                detail}]
          .push_back(&process);
    }
  }
  for (const auto& [problem, affected] : problems) {
    // "Not recorded in every process" would read as "only in some".
    const bool everywhere = affected.size() == job.processes.size();
    out.push_back(absl::StrCat(problem.first,
                               everywhere ? "" : WhichProcesses(affected, job),
                               ": ", problem.second));
  }
  if (out_of_step.empty()) return;
  out.emplace_back(
      "with --metrics the host waits for each measured kernel, so the timeline "
      "and the idle times are not those of a plain run");
}

void WarnOfCaveats(const reader::JobSummary& job,
                   std::vector<std::string>& out) {
  std::set<std::string> caveats;
  for (const ProcessSummary& process : job.processes) {
    caveats.insert(process.caveats.begin(), process.caveats.end());
  }
  out.insert(out.end(), caveats.begin(), caveats.end());
  Processes summed;
  for (const ProcessSummary& process : job.processes) {
    if (process.process.totals_only) summed.push_back(&process);
  }
  if (summed.empty()) return;
  out.push_back(absl::StrCat(
      "only totals were kept", WhichProcesses(summed, job),
      ": they count in the sums by name, in the matrix of ranks and in the "
      "CPU's efficiency, and not in what needs a timeline"));
}

void WarnOfRanks(const reader::JobSummary& job, bool all_ranks_wanted,
                 std::vector<std::string>& out) {
  std::map<uint32_t, size_t> traces_of_rank;
  uint32_t world_size = 0;
  // The processes in one file, or of one `gpuprof run`, belong together.
  std::set<std::pair<std::optional<uint32_t>, uint64_t>> ranks_of_runs;
  std::set<std::string> files_without_rank;
  for (const ProcessSummary& summary : job.processes) {
    const format::Process& process = summary.process;
    if (process.run != 0 &&
        !ranks_of_runs.emplace(process.rank, process.run).second) {
      continue;
    }
    if (process.rank) {
      ++traces_of_rank[*process.rank];
    } else {
      files_without_rank.insert(summary.file);
    }
    world_size = std::max(world_size, process.world_size.value_or(0));
  }
  const size_t rankless = files_without_rank.size();
  std::vector<uint32_t> repeated;
  for (const auto& [rank, traces] : traces_of_rank) {
    if (traces > 1) repeated.push_back(rank);
  }
  if (!repeated.empty() || rankless > 1) {
    out.push_back(absl::StrCat(
        repeated.empty() ? absl::StrCat(rankless, " traces have no rank")
                         : absl::StrCat("there is more than one trace of rank ",
                                        ListSome(repeated, repeated.size(),
                                                 absl::AlphaNumFormatter())),
        "; their figures are added, also if they are of different runs. To "
        "keep runs apart, give each a folder"));
  }
  const size_t present = std::distance(traces_of_rank.begin(),
                                       traces_of_rank.lower_bound(world_size));
  if (!all_ranks_wanted || present == world_size) return;
  std::vector<uint32_t> absent;
  for (uint32_t rank = 0; rank < world_size && absent.size() < kNamedAtMost;
       ++rank) {
    if (!traces_of_rank.contains(rank)) absent.push_back(rank);
  }
  out.push_back(absl::StrCat(
      "the job had ", world_size, " ranks, and there is no trace of rank ",
      ListSome(absent, world_size - present, absl::AlphaNumFormatter())));
}

}  // namespace

std::vector<std::string> WarningsFor(const reader::JobSummary& job,
                                     bool all_ranks_wanted) {
  std::vector<std::string> warnings;
  warnings.reserve(job.unreadable.size());
  for (const std::string& why : job.unreadable) {
    warnings.push_back("left out " + why);
  }
  WarnOfRanks(job, all_ranks_wanted, warnings);
  WarnOfLosses(job, warnings);
  WarnOfSources(job, warnings);
  WarnOfCaveats(job, warnings);
  return warnings;
}

void AddNewWarnings(const std::vector<std::string>& more,
                    std::vector<std::string>& warnings) {
  for (const std::string& warning : more) {
    if (!absl::c_linear_search(warnings, warning)) warnings.push_back(warning);
  }
}

std::vector<std::string> CaveatsOfCut(const Filter& filter) {
  std::vector<std::string> caveats;
  if (filter.from_ns || filter.to_ns) {
    caveats.push_back(absl::StrCat(
        "the trace was cut to what begins from ",
        Time(filter.from_ns.value_or(0)),
        filter.to_ns ? " to " + Time(*filter.to_ns) : " on",
        "; what reaches past a cut lacks its children and GPU work there"));
  }
  if (!filter.devices.empty()) {
    caveats.push_back(absl::StrCat("the trace was cut to the work of GPU ",
                                   absl::StrJoin(filter.devices, " and ")));
  }
  return caveats;
}

}  // namespace gpuprof::analysis

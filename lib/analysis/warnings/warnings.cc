// Turns the summaries of a job's traces into warnings for the user: missing or
// duplicate ranks, unfinished or damaged traces, lost records, and sources of
// records (such as CUPTI) that failed or were off.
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
using reader::JobSummary;
using reader::ProcessSummary;
using Processes = std::vector<const ProcessSummary*>;

// The maximum number of ranks or processes that a warning names.
constexpr size_t kMaxListed = 4;

// A count of data that the reader could not use, such as chunks, the blocks in
// which a trace is written. format::kLossCounters lists the counts of what the
// recorder lost.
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
     "chunks evicted by the ring buffer or by rotation",
     "the figures cover only what was kept"},
};

uint64_t CountOf(const format::LossCounter& counter,
                 const ProcessSummary& process) {
  return process.losses.*counter.count;
}
uint64_t CountOf(const UnreadCounter& counter, const ProcessSummary& process) {
  return process.*counter.count;
}

// Returns text such as "1, 2, 3, 4 and 5 more". The list has `total` items, of
// which `first` holds at least the leading ones.
template <typename Item, typename Format>
std::string AbbreviatedList(const std::vector<Item>& first, size_t total,
                            Format format) {
  const size_t listed = std::min(first.size(), kMaxListed);
  return absl::StrCat(
      absl::StrJoin(absl::MakeConstSpan(first).first(listed), ", ", format),
      total > listed ? absl::StrCat(" and ", total - listed, " more") : "");
}

// Returns text such as " in rank 1, rank 2". Empty if the job has one process.
std::string InProcesses(const Processes& affected, const JobSummary& job) {
  if (job.processes.size() == 1) return "";
  if (affected.size() == job.processes.size()) return " in every process";
  return " in " +
         AbbreviatedList(affected, affected.size(),
                         [](std::string* out, const ProcessSummary* summary) {
                           const format::Process& process = summary->process;
                           absl::StrAppend(out,
                                           process.rank ? "rank " : "process ",
                                           process.rank.value_or(process.pid));
                         });
}

bool HadDiskFailure(const ProcessSummary* process) {
  return absl::c_any_of(process->sources, [](const auto& source) {
    return source.name == format::kDiskSource;
  });
}

// Warns of unfinished traces, of each kind of lost or unread data, and of the
// first damaged trace.
void AddLossWarnings(const JobSummary& job, std::vector<std::string>& out) {
  Processes unfinished;
  Processes recovered;
  for (const ProcessSummary& process : job.processes) {
    if (!process.finished) {
      (process.recovered ? recovered : unfinished).push_back(&process);
    }
  }
  if (!unfinished.empty()) {
    out.push_back(absl::StrCat("the trace is unfinished",
                               InProcesses(unfinished, job),
                               ": the program is still running or was killed, "
                               "or the trace's end is missing; after a kill, "
                               "run gpuprof recover on its host"));
  }
  if (!recovered.empty()) {
    out.push_back(
        absl::StrCat("the trace is unfinished", InProcesses(recovered, job),
                     ": the program crashed or was killed; its last host "
                     "events were recovered, "
                     "but the last GPU records and samples are missing"));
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
    // After a disk failure, replace a consequence that points to a GPUPROF_
    // setting, such as a buffer's size. Changing it would not have helped.
    if (absl::c_all_of(affected, HadDiskFailure) &&
        absl::StrContains(consequence, "see GPUPROF_")) {
      consequence = "they could not be written to disk";
    }
    out.push_back(absl::StrCat(loss.what, InProcesses(affected, job), ": ",
                               total, " (", consequence, ")"));
  };
  absl::c_for_each(format::kLossCounters, warn);
  absl::c_for_each(kUnreadCounters, warn);
  for (const ProcessSummary& process : job.processes) {
    if (process.damage.ok()) continue;
    out.push_back(absl::StrCat("part of the trace",
                               InProcesses({&process}, job),
                               " cannot be read: ", process.damage.message()));
    break;
  }
}

// Returns the subject of a sentence about `source`, with a trailing space.
std::string SubjectOf(const std::string& source) {
  const std::string subject(format::DescribeSource(source).subject);
  return subject.empty() ? source + " activity " : subject + " ";
}

// A source is one producer of records, such as CUPTI or telemetry. Warns of
// each source whose state comes with an explanation, once for all processes
// that give the same explanation.
void AddSourceWarnings(const JobSummary& job, std::vector<std::string>& out) {
  std::map<std::pair<std::string, std::string>, Processes> problems;
  Processes serialized;  // Hardware counters serialize their kernels.
  for (const ProcessSummary& process : job.processes) {
    for (const auto& [name, state, detail] : process.sources) {
      if (name == format::kMetricsSource && state == SourceState::kRecording) {
        serialized.push_back(&process);
      }
      if (detail.empty()) continue;
      const bool is_partial =
          state == SourceState::kRecording || state == SourceState::kFailed;
      problems[{absl::StrCat(SubjectOf(name),
                             is_partial ? "is incomplete" : "was not recorded"),
                detail}]
          .push_back(&process);
    }
  }
  for (const auto& [problem, affected] : problems) {
    // "Not recorded in every process" would read as "recorded only in some".
    const bool everywhere = affected.size() == job.processes.size();
    out.push_back(absl::StrCat(problem.first,
                               everywhere ? "" : InProcesses(affected, job),
                               ": ", problem.second));
  }
  if (serialized.empty()) return;
  out.emplace_back(
      "with --metrics the host waits for each measured kernel, so the timeline "
      "and the idle times are not those of a normal run");
}

// Adds the warnings that came up while the files were parsed, and names the
// processes that recorded sums instead of individual events.
void AddCaveats(const JobSummary& job, std::vector<std::string>& out) {
  std::set<std::string> caveats;
  Processes totals_only;
  for (const ProcessSummary& process : job.processes) {
    caveats.insert(process.warnings.begin(), process.warnings.end());
    if (process.process.totals_only) totals_only.push_back(&process);
  }
  out.insert(out.end(), caveats.begin(), caveats.end());
  if (totals_only.empty()) return;
  out.push_back(absl::StrCat(
      "only totals were kept", InProcesses(totals_only, job),
      ": they count in the statistics by name, the GPUs' busy times, the rank "
      "matrix and "
      "the CPU efficiencies, but not in reports that need a timeline"));
}

// Warns of traces that may come from different runs, and of missing ranks.
void AddRankWarnings(const JobSummary& job, bool all_ranks_wanted,
                     std::vector<std::string>& out) {
  std::map<uint32_t, size_t> trace_counts;
  uint32_t world_size = 0;
  // The (rank, run id) pairs seen so far. The run id is shared by all processes
  // of one run, and is 0 if there is none. Processes with the same rank and a
  // nonzero run id belong together, so they count as one trace. All processes
  // without a rank that are in the same file also count as one trace.
  std::set<std::pair<std::optional<uint32_t>, uint64_t>> seen;
  std::set<std::string> files_without_rank;
  for (const ProcessSummary& summary : job.processes) {
    const format::Process& process = summary.process;
    if (process.run != 0 && !seen.emplace(process.rank, process.run).second) {
      continue;
    }
    if (process.rank) {
      ++trace_counts[*process.rank];
    } else {
      files_without_rank.insert(summary.file);
    }
    world_size = std::max(world_size, process.world_size.value_or(0));
  }
  const size_t rankless = files_without_rank.size();
  std::vector<uint32_t> repeated;
  for (const auto& [rank, traces] : trace_counts) {
    if (traces > 1) repeated.push_back(rank);
  }
  if (!repeated.empty() || rankless > 1) {
    out.push_back(absl::StrCat(
        repeated.empty()
            ? absl::StrCat(rankless, " traces have no rank")
            : absl::StrCat("there is more than one trace of rank ",
                           AbbreviatedList(repeated, repeated.size(),
                                           absl::AlphaNumFormatter())),
        "; their figures are added, even if they come from different runs. To "
        "keep runs apart, put each in its own folder"));
  }
  const size_t present =
      std::distance(trace_counts.begin(), trace_counts.lower_bound(world_size));
  if (!all_ranks_wanted || present == world_size) return;
  std::vector<uint32_t> absent;
  for (uint32_t rank = 0; rank < world_size && absent.size() < kMaxListed;
       ++rank) {
    if (!trace_counts.contains(rank)) absent.push_back(rank);
  }
  out.push_back(absl::StrCat("the job had ", world_size,
                             " ranks, and there is no trace of rank ",
                             AbbreviatedList(absent, world_size - present,
                                             absl::AlphaNumFormatter())));
}

}  // namespace

std::vector<std::string> WarningsFor(const JobSummary& job,
                                     bool all_ranks_wanted) {
  std::vector<std::string> warnings;
  warnings.reserve(job.unreadable.size());
  for (const std::string& reason : job.unreadable) {
    warnings.push_back("left out " + reason);
  }
  AddRankWarnings(job, all_ranks_wanted, warnings);
  AddLossWarnings(job, warnings);
  AddSourceWarnings(job, warnings);
  AddCaveats(job, warnings);
  return warnings;
}

void AddNewWarnings(const std::vector<std::string>& more,
                    std::vector<std::string>& warnings) {
  for (const std::string& warning : more) {
    if (!absl::c_linear_search(warnings, warning)) warnings.push_back(warning);
  }
}

std::vector<std::string> FilterCaveats(const Filter& filter) {
  std::vector<std::string> caveats;
  if (filter.from_ns || filter.to_ns) {
    caveats.push_back(
        absl::StrCat("the trace was cut to the events that begin from ",
                     Time(filter.from_ns.value_or(0)),
                     filter.to_ns ? " to " + Time(*filter.to_ns) : " on",
                     "; a scope that crosses a cut lacks its children and GPU "
                     "work beyond it"));
  }
  if (!filter.devices.empty()) {
    caveats.push_back(absl::StrCat("the trace was cut to the work of GPU ",
                                   absl::StrJoin(filter.devices, " and ")));
  }
  return caveats;
}

}  // namespace gpuprof::analysis

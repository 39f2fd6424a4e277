// Puts all processes of a job on one time axis, for timelines. A first pass
// measures the time range of each process's slices (timeline events), and finds
// its clock offset: from the times of the job's MPI calls if possible, and
// otherwise from the hosts' wall clocks. ReadSlices() then reads the job again
// with those offsets.
#include "analysis/timeline/job_axis.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/communication/clocks.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// An earlier Unix time means that the trace has no wall clock time.
constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;

// The time from the first to the last of one process's slices, on that
// process's clock.
struct Extent final : SliceSink {
  void Add(const Slice& slice, CommEvents /*events*/) override {
    Extend(slice.start_ns, slice.end_ns());
  }
  void Extend(int64_t from_ns, int64_t to_ns) {
    if (!std::exchange(has_slices, true)) first_ns = last_ns = from_ns;
    first_ns = std::min(first_ns, from_ns);
    last_ns = std::max(last_ns, to_ns);
  }

  format::Process process;
  // Add it to a time on the process's clock to get Unix time.
  int64_t to_unix_ns = 0;
  bool has_slices = false;
  // Calls such as MPI_Test that found nothing. They have no slices.
  uint64_t empty_polls = 0;
  int64_t first_ns = 0;
  int64_t last_ns = 0;
};

// Measures the Extent of its process. Merging gathers the extents of all.
class ExtentCollector final : public Slicer {
 public:
  // The extent is a parameter because the base class needs it as its sink
  // before any member exists.
  explicit ExtentCollector(
      ProcessContext& context,
      std::unique_ptr<Extent> extent = std::make_unique<Extent>())
      : Slicer(context, 0, 0, *extent), matcher(context.Use<MessageMatcher>()) {
    extent->process = context.process();
    extent->first_ns = extent->last_ns = extent->process.start_ns;
    extent->to_unix_ns = context.UnixTime(0);
    extents.push_back(std::move(extent));
  }

  // Without a time filter all scopes count, so they need not be paired.
  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    if (filter().from_ns || filter().to_ns) {
      return Slicer::OnThreadEvents(tid, events);
    }
    const auto is_scope = [](const auto& event) { return !event.is_instant(); };
    const auto* first = absl::c_find_if(events, is_scope);
    if (first == events.end()) return;
    const auto last = std::find_if(events.rbegin(), events.rend(), is_scope);
    extents[0]->Extend(first->time_ns, last->time_ns);
  }
  void OnInstants(uint32_t tid,
                  absl::Span<const reader::ThreadEvent> events) override {
    if (!filter().from_ns && !filter().to_ns) {
      Slicer::OnThreadEvents(tid, events);
    }
  }
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    extents[0]->empty_polls = empty_polls();
  }
  void Merge(ExtentCollector& later) {
    extents.push_back(std::move(later.extents[0]));
  }

  MessageMatcher& matcher;
  std::vector<std::unique_ptr<Extent>> extents;
};

// Replaces each rank's `to_unix_ns`, which came from its host's wall clock, by
// the offset that Clocks estimates from the times of the job's MPI calls. The
// offset is taken at the middle of the rank's Extent. Its drift from there to
// the two ends is not corrected, but is included in the reported accuracy.
void AlignByMessages(ExtentCollector& collector, JobAxis& axis) {
  MessageMatcher& matcher = collector.matcher;
  const Clocks clocks(matcher);
  if (!clocks.status().ok()) return;
  int64_t drift_ns = 0;
  for (const auto& extent : collector.extents) {
    const format::Process& process = extent->process;
    const auto rank =
        matcher.ranks().find(process.rank.value_or(format::kNoId));
    if (rank == matcher.ranks().end() || rank->second.host != process.host) {
      continue;
    }
    // MessageMatcher shifts other tools' timestamps to Unix time, so `clocks`
    // expects them that way.
    const int64_t shift_ns =
        process.recorded_by_gpuprof ? 0 : extent->to_unix_ns;
    const auto offset_at = [&](int64_t time_ns) {
      return clocks.Corrected(rank->first, time_ns + shift_ns) - time_ns;
    };
    const int64_t offset_ns =
        offset_at(std::midpoint(extent->first_ns, extent->last_ns));
    drift_ns =
        std::max({drift_ns, std::abs(offset_at(extent->first_ns) - offset_ns),
                  std::abs(offset_at(extent->last_ns) - offset_ns)});
    extent->to_unix_ns = offset_ns + clocks.all().front().to_unix_ns;
  }
  absl::c_copy(clocks.Warnings(), std::back_inserter(axis.warnings));
  if (clocks.all().size() == 1) {
    axis.clock_note = clocks.Summary();
  } else if (clocks.Warnings().empty()) {
    axis.clock_note =
        absl::StrCat("The ranks are aligned by their messages, to within ",
                     Time(clocks.bound_ns() + 2 * drift_ns), ".");
  }
  if (drift_ns > std::max<int64_t>(clocks.bound_ns(), 10'000)) {
    axis.warnings.push_back(absl::StrCat(
        "the clocks drift, so near the ends of the timeline a rank is off by "
        "up to ",
        Time(drift_ns),
        "; select a shorter range with --from and --to for a better fit"));
  }
}

// The processes that gpuprof recorded on one host share a monotonic clock, but
// the wall clock may be adjusted between their starts. Gives them one offset,
// unless their offsets differ so much that the host may have rebooted.
void ShareHostClocks(absl::Span<const std::unique_ptr<Extent>> extents) {
  constexpr int64_t kSameBootNs = 1'000'000'000;
  std::map<std::string, int64_t> host_offsets;
  for (const auto& extent : extents) {
    if (!extent->process.recorded_by_gpuprof) continue;
    const int64_t shared_ns =
        host_offsets.try_emplace(extent->process.host, extent->to_unix_ns)
            .first->second;
    if (std::abs(shared_ns - extent->to_unix_ns) < kSameBootNs) {
      extent->to_unix_ns = shared_ns;
    }
  }
}

// Chooses time zero, and fills in the placements and the range of the slices.
void PlaceProcesses(absl::Span<const std::unique_ptr<Extent>> extents,
                    JobAxis& axis) {
  const auto start_of = [](const Extent& extent) {
    return std::min(extent.process.start_ns, extent.first_ns) +
           extent.to_unix_ns;
  };
  // The Unix time of time zero. The key of this map says whether a trace has
  // wall clock times. Traces without them get their own zero, so that both
  // groups begin together.
  std::map<bool, int64_t> zero_ns;
  for (const auto& extent : extents) {
    const int64_t start_ns = start_of(*extent);
    int64_t& zero =
        zero_ns.try_emplace(start_ns > kYear2001Ns, start_ns).first->second;
    zero = std::min(zero, start_ns);
  }
  axis.unix_ns = zero_ns[true];
  for (const auto& extent : extents) {
    const int64_t offset_ns =
        extent->to_unix_ns - zero_ns[start_of(*extent) > kYear2001Ns];
    axis.processes.push_back({extent->process, offset_ns});
    if (!extent->has_slices) continue;
    if (!std::exchange(axis.has_slices, true)) {
      axis.first_ns = extent->first_ns + offset_ns;
    }
    axis.first_ns = std::min(axis.first_ns, extent->first_ns + offset_ns);
    axis.last_ns = std::max(axis.last_ns, extent->last_ns + offset_ns);
  }
}

// Orders the processes, and identifies each when the job is read again.
auto KeyOf(const format::Process& process) {
  return std::tuple(process.rank, process.host, process.pid, process.start_ns);
}

JobAxis BuildAxis(const AnalysisPass& pass, ExtentCollector& collector) {
  absl::c_stable_sort(collector.extents, [](const auto& a, const auto& b) {
    return KeyOf(a->process) < KeyOf(b->process);
  });
  JobAxis axis = {
      .job = pass.job(), .filter = pass.filter(), .warnings = pass.warnings()};
  if (collector.extents.size() > 1) {
    axis.clock_note = "The processes are aligned by their hosts' wall clocks.";
  }
  if (collector.matcher.ranks().size() > 1 && collector.matcher.status().ok()) {
    AlignByMessages(collector, axis);
  }
  ShareHostClocks(collector.extents);
  PlaceProcesses(collector.extents, axis);
  uint64_t polls = 0;
  for (const auto& extent : collector.extents) polls += extent->empty_polls;
  if (polls > 0) {
    axis.warnings.push_back(absl::StrCat(
        "timelines leave out ", Counted(polls, "MPI poll", "MPI polls"),
        " that found nothing, because only their totals are recorded"));
  }
  return axis;
}

}  // namespace

std::function<JobAxis()> JobAxis::AddTo(AnalysisPass& pass) {
  return [&pass, collector = pass.Add<ExtentCollector>()] {
    return BuildAxis(pass, *collector);
  };
}

absl::StatusOr<JobAxis> JobAxis::Of(const reader::JobRequest& job,
                                    const Filter& filter) {
  AnalysisPass pass(job, filter);
  const auto finish = AddTo(pass);
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  return finish();
}

Filter JobAxis::Narrow(int64_t from_ns, int64_t to_ns) const {
  auto starts = std::make_shared<std::map<decltype(KeyOf({})), int64_t>>();
  for (const auto& [process, offset_ns] : processes) {
    starts->emplace(KeyOf(process), process.start_ns + offset_ns);
  }
  Filter narrowed = filter;
  narrowed.range_of = [=](const format::Process& process) {
    // A process that has started since is not on the axis.
    const auto start = starts->find(KeyOf(process));
    if (start == starts->end()) return std::pair<int64_t, int64_t>();
    return std::pair(from_ns - start->second, to_ns - start->second);
  };
  return narrowed;
}

absl::Status JobAxis::ReadSlices(const MakeSlicer& make) const {
  // The job may still be running, so its files can change between the pass that
  // computed the axis and this one. A new process is skipped, and one that has
  // gone is an error.
  std::multimap<decltype(KeyOf({})), size_t> unread;
  for (size_t i = 0; i < processes.size(); ++i) {
    unread.emplace(KeyOf(processes[i].process), i);
  }
  reader::JobRequest request = job;
  request.ranks.clear();
  for (const Placement& placement : processes) {
    request.ranks.push_back(placement.process.rank.value_or(0));
  }
  absl::Status status =
      AnalysisPass(request, filter)
          .Stream([&](ProcessContext& context) -> std::unique_ptr<Analyzer> {
            const auto key = KeyOf(context.process());
            const auto next = unread.lower_bound(key);
            if (next == unread.end() || next->first != key) return nullptr;
            const size_t index = unread.extract(next).mapped();
            return make(context, index, processes[index].offset_ns);
          });
  if (!status.ok() || unread.empty()) return status;
  return absl::AbortedError(
      "the job's processes changed while it was read; try again");
}

absl::Status JobAxis::ReadSlices(SliceSink& sink) const {
  return ReadSlices(
      [&sink](ProcessContext& context, size_t index, int64_t offset_ns) {
        return std::make_unique<Slicer>(context, index, offset_ns, sink);
      });
}

}  // namespace gpuprof::analysis

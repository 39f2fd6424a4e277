#include "analysis/timeline/job_axis.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/communication/clocks.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;

// Of one process, on its own clock.
struct Extent final : SliceSink {
  void Add(const Slice& slice, Exchanges /*exchanges*/) override {
    if (slices++ == 0) first_ns = last_ns = slice.start_ns;
    first_ns = std::min(first_ns, slice.start_ns);
    last_ns = std::max(last_ns, slice.end_ns());
  }

  format::Process process;
  int64_t to_unix_ns = 0;
  uint64_t slices = 0;
  uint64_t empty_polls = 0;
  int64_t first_ns = 0;
  int64_t last_ns = 0;
};

class Survey final : public Slicer {
 public:
  explicit Survey(ProcessContext& context,
                  std::unique_ptr<Extent> own = std::make_unique<Extent>())
      : Slicer(context, 0, 0, *own), ledger(context.Use<MessageMatcher>()) {
    own->process = context.process();
    own->first_ns = own->last_ns = own->process.start_ns;
    own->to_unix_ns = context.UnixTime(0);
    extents.push_back(std::move(own));
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    extents[0]->empty_polls = empty_polls();
  }
  void Merge(Survey& later) { extents.push_back(std::move(later.extents[0])); }

  MessageMatcher& ledger;
  std::vector<std::unique_ptr<Extent>> extents;
};

// Puts what the job's messages show in the place of the hosts' times of day.
void Align(Survey& survey, JobAxis& axis) {
  MessageMatcher& ledger = survey.ledger;
  const Clocks clocks(ledger);
  if (!clocks.status().ok()) return;
  int64_t drift_ns = 0;
  for (const auto& extent : survey.extents) {
    const format::Process& process = extent->process;
    const auto rank = ledger.ranks().find(process.rank.value_or(format::kNoId));
    if (rank == ledger.ranks().end() || rank->second.host != process.host) {
      continue;
    }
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
    extent->to_unix_ns = offset_ns + clocks.all().front().wall_ns;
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
        "the clocks drift, so towards the ends of the timeline a rank is off "
        "by up to ",
        Time(drift_ns), "; a shorter time, by --from and --to, fits better"));
  }
}

// The time of day may be set between two processes' starts.
void ShareHostsClocks(absl::Span<const std::unique_ptr<Extent>> extents) {
  constexpr int64_t kSameBootNs = 1'000'000'000;
  std::map<std::string, int64_t> of_host;
  for (const auto& extent : extents) {
    if (!extent->process.recorded_by_gpuprof) continue;
    const int64_t shared_ns =
        of_host.try_emplace(extent->process.host, extent->to_unix_ns)
            .first->second;
    if (std::abs(shared_ns - extent->to_unix_ns) < kSameBootNs) {
      extent->to_unix_ns = shared_ns;
    }
  }
}

void Place(absl::Span<const std::unique_ptr<Extent>> extents, JobAxis& axis) {
  const auto start_of = [](const Extent& extent) {
    return std::min(extent.process.start_ns, extent.first_ns) +
           extent.to_unix_ns;
  };
  // Those whose files give no date begin together with the others.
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
    if (extent->slices == 0) continue;
    if (axis.slices == 0) axis.first_ns = extent->first_ns + offset_ns;
    axis.slices += extent->slices;
    axis.first_ns = std::min(axis.first_ns, extent->first_ns + offset_ns);
    axis.last_ns = std::max(axis.last_ns, extent->last_ns + offset_ns);
  }
}

auto KeyOf(const format::Process& process) {
  return std::tuple(process.rank, process.host, process.pid, process.start_ns);
}

JobAxis AxisOf(const AnalysisPass& pass, Survey& survey) {
  absl::c_stable_sort(survey.extents, [](const auto& a, const auto& b) {
    return KeyOf(a->process) < KeyOf(b->process);
  });
  JobAxis axis = {
      .job = pass.job(), .filter = pass.filter(), .warnings = pass.warnings()};
  if (survey.extents.size() > 1) {
    axis.clock_note = "The processes are placed by their hosts' clocks.";
  }
  if (survey.ledger.ranks().size() > 1 && survey.ledger.status().ok()) {
    Align(survey, axis);
  }
  ShareHostsClocks(survey.extents);
  Place(survey.extents, axis);
  uint64_t polls = 0;
  for (const auto& extent : survey.extents) polls += extent->empty_polls;
  if (polls > 0) {
    axis.warnings.push_back(absl::StrCat(
        "timelines leave out ", Counted(polls, "poll", "polls"),
        " of MPI that found nothing, of which only sums are kept"));
  }
  return axis;
}

}  // namespace

std::function<JobAxis()> JobAxis::AddTo(AnalysisPass& pass) {
  return [&pass, survey = pass.Add<Survey>()] { return AxisOf(pass, *survey); };
}

absl::StatusOr<JobAxis> JobAxis::Of(const reader::JobRequest& job,
                                    const Filter& filter) {
  AnalysisPass pass(job, filter);
  const auto finish = AddTo(pass);
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  return finish();
}

absl::Status JobAxis::Play(const MakeSlicer& make) const {
  std::multimap<decltype(KeyOf({})), size_t> unplayed;
  for (size_t i = 0; i < processes.size(); ++i) {
    unplayed.emplace(KeyOf(processes[i].process), i);
  }
  reader::JobRequest request = job;
  request.ranks.clear();
  for (const Placement& placed : processes) {
    request.ranks.push_back(placed.process.rank.value_or(0));
  }
  absl::Status status =
      AnalysisPass(request, filter)
          .Stream([&](ProcessContext& context) -> std::unique_ptr<Analyzer> {
            const auto next = unplayed.lower_bound(KeyOf(context.process()));
            if (next == unplayed.end() ||
                next->first != KeyOf(context.process()))
              return nullptr;
            const size_t index = unplayed.extract(next).mapped();
            return make(context, index, processes[index].offset_ns);
          });
  if (!status.ok() || unplayed.empty()) return status;
  return absl::AbortedError(
      "the job's processes changed while it was read; try again");
}

absl::Status JobAxis::Play(SliceSink& sink) const {
  return Play(
      [&sink](ProcessContext& context, size_t index, int64_t offset_ns) {
        return std::make_unique<Slicer>(context, index, offset_ns, sink);
      });
}

}  // namespace gpuprof::analysis

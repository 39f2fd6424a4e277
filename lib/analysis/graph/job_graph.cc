// Assembles a job's dependency graph. Collects the lanes (host threads and GPU
// streams) of each process while the traces are read. Connect() then numbers
// the lanes over the whole job, synchronizes the ranks' clocks, and links the
// lanes of different ranks by their matched messages and collectives.
#include "analysis/graph/job_graph.h"

#include <algorithm>

namespace gpuprof::analysis {

JobGraph::JobGraph(ProcessContext& context)
    : context_(context),
      names_(context.names()),
      matcher_(context.Use<MessageMatcher>()),
      builder_(context.Use<LaneBuilder>()) {
  const format::Process& process = context.process();
  if (process.rank && process.world_size != 1U &&
      context.selection().filter.match_messages) {
    IncludeAnyProcess();
  }
}

void JobGraph::IncludeAnyProcess() {
  if (!context_.process().totals_only) builder_.Enable();
}

void JobGraph::EndProcess(const reader::ProcessSummary& summary) {
  if (auto lanes = builder_.Finish(summary)) {
    processes_.push_back(*std::move(lanes));
  }
}

void JobGraph::Merge(JobGraph& later) {
  absl::c_move(later.processes_, std::back_inserter(processes_));
}

absl::Status JobGraph::status() const {
  absl::Status status = matcher_.status();
  if (clocks_) status.Update(clocks_->status());
  status.Update(links_.links.status());
  for (const JobLane& lane : lanes_) {
    status.Update(lane.lane->intervals.status());
  }
  return status;
}

bool JobGraph::is_complete() const {
  return !links_.has_many_unmatched() &&
         absl::c_all_of(processes_, [this](const ProcessLanes& lanes) {
           return lanes.process.world_size.value_or(0) <= processes_.size();
         });
}

int64_t JobGraph::JobTime(uint32_t process, int64_t time_ns) const {
  const ProcessLanes& lanes = processes_[process];
  if (!clocks_) return time_ns + lanes.to_unix_ns;
  if (lanes.process.rank && matcher_.ranks().contains(*lanes.process.rank)) {
    return clocks_->Corrected(*lanes.process.rank, time_ns);
  }
  return time_ns + lanes.to_unix_ns - clocks_->all().front().to_unix_ns;
}

std::vector<LanePoint> JobGraph::EndPoints() const {
  std::vector<LanePoint> points;
  for (uint32_t number = 0; number < lanes_.size(); ++number) {
    const auto& [process, lane] = lanes_[number];
    const ProcessLanes& owner = processes_[process];
    if (owner.last_lane ? number == first_lanes_[process] + *owner.last_lane
                        : lane->intervals.size() != 0) {
      points.push_back({number, std::min(lane->end_ns, owner.end_ns)});
    }
  }
  return points;
}

void JobGraph::LinkRanks() {
  // The lanes of each (rank, is a stream, key). A rank has several if it wrote
  // one trace after another.
  absl::flat_hash_map<uint64_t, absl::InlinedVector<uint32_t, 1>> numbers;
  const auto pack = [](uint64_t rank, bool is_stream, uint32_t key) {
    return (rank * 2 + (is_stream ? 1 : 0)) << 32 | key;
  };
  for (uint32_t number = 0; number < lanes_.size(); ++number) {
    const auto& [process, lane] = lanes_[number];
    if (!processes_[process].process.rank) continue;
    numbers[pack(RankOf(process), lane->is_stream, lane->key)].push_back(
        number);
  }
  const auto find_lane = [&](const Endpoint& endpoint, uint32_t key) {
    const auto found = numbers.find(
        pack(endpoint.rank, endpoint.role == Endpoint::kNccl, key));
    if (found == numbers.end()) return uint32_t{format::kNoId};
    if (found->second.size() == 1) return found->second.front();
    const int64_t time_ns = std::max(endpoint.posted_ns, endpoint.from_ns);
    for (const uint32_t number : found->second) {
      if (time_ns <= lanes_[number].lane->end_ns) return number;
    }
    return found->second.back();
  };
  links_ = FindLinks(matcher_, clocks_.emplace(matcher_), find_lane);
}

void JobGraph::AddLateStart(uint32_t process) {
  ProcessLanes& lanes = processes_[process];
  const int64_t late_ns = JobTime(process, lanes.begin_ns) - begin_ns_;
  if (late_ns <= 0 || !lanes.main_lane || !lanes.has_true_start) return;
  Lane* first = &lanes.lanes[*lanes.main_lane];
  // A rank that starts recording late may keep the others waiting, so that time
  // counts as its work. A rank does not control when MPI_Init returns, so a
  // late return counts as blocked time.
  const format::NameId name =
      lanes.saw_init ? names_.InternInDomain(format::kMpiDomain, "MPI_Init")
                     : names_.Intern(kBeforeRecording);
  // If the rank was already recording for most of the delay, attribute the
  // delay to place 0, which stands for time outside any scope.
  uint32_t place = 0;
  if (lanes.saw_init || 2 * lanes.eventless_ns < late_ns) {
    place = lanes.places.size();
    lanes.places.push_back({.name = name, .label = name, .is_on_lane = true});
  }
  const bool is_just_before_steps =
      lanes.first_step_ns && *lanes.first_step_ns - lanes.begin_ns < late_ns;
  first->late_start = Interval::Of(
      lanes.saw_init ? Interval::kBlocked : Interval::kWork, first->begin_ns,
      place, is_just_before_steps && !lanes.saw_init ? lanes.first_period : 0);
  first->begin_ns = lanes.begin_ns - late_ns;
}

void JobGraph::Connect() {
  if (std::exchange(is_connected_, true)) return;
  std::ranges::stable_sort(processes_, {}, [](const ProcessLanes& lanes) {
    return std::pair(lanes.process.rank, lanes.begin_ns + lanes.to_unix_ns);
  });
  for (uint32_t process = 0; process < processes_.size(); ++process) {
    first_lanes_.push_back(lanes_.size());
    for (const Lane& lane : processes_[process].lanes) {
      lanes_.push_back({process, &lane});
    }
    if (processes_[process].first_step_ns) ++with_steps_;
    has_equal_counts_ &=
        processes_[process].counted_kernels == processes_[0].counted_kernels;
  }
  if (matcher_.status().ok() && matcher_.ranks().size() > 1) LinkRanks();
  if (processes_.empty()) return;
  begin_ns_ = excluded_ns_ = INT64_MAX;
  for (uint32_t process = 0; process < processes_.size(); ++process) {
    const ProcessLanes& lanes = processes_[process];
    begin_ns_ = std::min(begin_ns_, JobTime(process, lanes.begin_ns));
    excluded_ns_ = std::min(excluded_ns_, lanes.excluded_ns);
  }
  for (const LanePoint& point : EndPoints()) {
    const int64_t end_ns = JobTime(lanes_[point.lane].process, point.time_ns);
    measured_ns_ = std::max(measured_ns_, RunTimeUntil(end_ns));
  }
  if (!has_links() || context_.selection().filter.from_ns) return;
  for (uint32_t process = 0; process < processes_.size(); ++process) {
    AddLateStart(process);
  }
}

}  // namespace gpuprof::analysis

// Builds one process's part of the job's dependency graph (lanes.h): the tree
// of places (paths of nested scopes), with the label under which each place is
// reported, and the intervals of each lane (host thread or GPU stream).
#include "analysis/graph/lane_writer.h"

#include <algorithm>

#include "analysis/communication/message_matcher.h"
#include "analysis/names/pytorch_names.h"

namespace gpuprof::analysis {
namespace {

// To bound memory, once a process has this many places, the time of a new scope
// is attributed to its parent.
constexpr size_t kMaxPlaces = size_t{1} << 18;

}  // namespace

LaneWriter::LaneWriter(ProcessContext& context)
    : names_(context.names()),
      host_(context.Use<HostTracker>()),
      shift_ns_(EndpointShift(context)),
      start_ns_(context.process().start_ns),
      lanes_{.process = context.process(),
             .to_unix_ns = context.UnixTime(0) - shift_ns_} {}

std::pair<uint32_t, bool> LaneWriter::ChildOf(uint32_t parent,
                                              format::NameId name) {
  const auto found = children_.find({parent, name});
  if (found != children_.end()) return {found->second, false};
  const uint32_t child = lanes_.places.size();
  if (child == kMaxPlaces) return {parent, false};
  children_[{parent, name}] = child;
  lanes_.places.push_back({parent, name, lanes_.places[parent].label});
  sites_.push_back(sites_[parent]);
  return {child, true};
}

uint32_t LaneWriter::ScopeIn(uint32_t parent, format::NameId name) {
  const auto [child, is_new] = ChildOf(parent, name);
  if (!is_new) return child;
  const Site site = sites_[child] = host_.EnterScope(sites_[parent], name);
  // Keep the label of gpuprof's own "DataLoader" scope, which is easier to read
  // than the name of PyTorch's scope inside it.
  if (sites_[parent].loads_data &&
      names_[lanes_.places[parent].label] == "DataLoader") {
    return child;
  }
  // torch.profiler's scope around a step says nothing about the place.
  const bool is_named =
      site.scope != format::kNoId && names_[site.scope] != kProfilerStep;
  lanes_.places[child].label = is_named ? site.scope : site.op;
  return child;
}

uint32_t LaneWriter::CallIn(uint32_t parent, format::NameId name) {
  const auto [child, is_new] = ChildOf(parent, name);
  if (is_new) lanes_.places[child].label = name;
  return child;
}

uint32_t LaneWriter::CodeIn(uint32_t parent, format::NameId name) {
  const auto [child, is_new] = ChildOf(parent, name);
  if (!is_new) return child;
  Place& place = lanes_.places[child];
  if (place.label == format::kNoId) place.label = name;
  place.is_outside_scopes = parent == 0;
  return child;
}

uint32_t LaneWriter::AddLane(bool is_stream, uint32_t key, int64_t begin_ns) {
  lanes_.lanes.push_back(
      {is_stream, key, begin_ns + shift_ns_, begin_ns + shift_ns_});
  return lanes_.lanes.size() - 1;
}

void LaneWriter::AppendWait(uint32_t lane, absl::Span<const LanePoint> sources,
                            int64_t end_ns, uint32_t place, uint32_t period) {
  Lane& to = lanes_.lanes[lane];
  to.end_ns = std::max(to.end_ns, end_ns + shift_ns_);
  for (const LanePoint& source : sources) {
    to.intervals.Add(Interval::Of(Interval::kSource, source.time_ns + shift_ns_,
                                  source.lane, 0));
  }
  to.intervals.Add(Interval::Of(Interval::kBlocked, to.end_ns, place, period));
}

void LaneWriter::Restart(int64_t begin_ns) {
  start_ns_ = begin_ns;
  for (Lane& lane : lanes_.lanes) {
    lane.intervals = {};
    lane.begin_ns = lane.end_ns = std::max(lane.end_ns, begin_ns + shift_ns_);
  }
}

}  // namespace gpuprof::analysis

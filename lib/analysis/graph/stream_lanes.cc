// Builds the lanes of a process's GPU streams in the job's dependency graph,
// where a lane is a sequence of intervals (lanes.h). It keeps the end times of
// each stream's launched work, and infers from them which work a kernel, a
// blocking call or a launch into a full queue waited for.
#include "analysis/graph/stream_lanes.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace gpuprof::analysis {
namespace {

// CUDA blocks a launch when about 1,024 are queued. A launch is assumed to have
// blocked if it took at least kMinBlockedNs while its stream had at least
// kMinQueued unfinished operations. At most kMaxQueued end times are kept for
// each stream.
constexpr ptrdiff_t kMinQueued = 256;
constexpr size_t kMaxQueued = 4096;
constexpr int64_t kMinBlockedNs = 20'000;

}  // namespace

StreamLanes::StreamLanes(ProcessContext& context, LaneWriter& writer)
    : context_(context),
      writer_(writer),
      call_kinds_(context.names(), KindOfCall),
      is_stream_wait_(context.names(), [](absl::string_view name) {
        return absl::StrContains(name, "StreamWaitEvent");
      }) {}

StreamLanes::Stream& StreamLanes::StreamOf(uint32_t device, uint32_t stream,
                                           int64_t time_ns) {
  const auto [entry, is_new] = streams_.try_emplace(StreamKey(device, stream));
  if (is_new) {
    // The stream idles from the start, so that a replay can move its first
    // work.
    entry->second.lane = writer_.AddLane(/*is_stream=*/true, entry->first,
                                         std::min(time_ns, writer_.start_ns()));
  }
  return entry->second;
}

void StreamLanes::AddLaunch(const format::ApiCall& call,
                            absl::Span<const reader::LaunchedWork> launched,
                            const Origin& origin) {
  Launch launch = {origin, {{origin.lane, call.span.start_ns}}};
  const reader::LaunchedWork& first = launched.front();
  Stream& target = StreamOf(first.device, first.stream,
                            std::min(call.span.start_ns, first.start_ns));
  // After a cudaStreamWaitEvent, the new work may have waited for any other
  // stream whose work had ended when the new work started. Without such a call,
  // the new work depends on another stream only if it started at least
  // kMinBlockedNs after it was ready, and that stream ended in between.
  const bool follows_wait =
      std::exchange(target.stream_waits, stream_waits_) != stream_waits_;
  const int64_t ready_ns =
      std::max(call.span.end_ns(),
               target.ends_ns.empty() ? INT64_MIN : target.ends_ns.back());
  if (follows_wait || first.start_ns - ready_ns >= kMinBlockedNs) {
    for (const auto& [key, other] : streams_) {
      if (&other != &target && !other.ends_ns.empty() &&
          other.ends_ns.back() <= first.start_ns &&
          (follows_wait || other.ends_ns.back() > ready_ns)) {
        launch.sources.push_back({other.lane, other.ends_ns.back()});
      }
    }
  }
  for (const reader::LaunchedWork& work : launched) {
    auto& ends_ns =
        StreamOf(work.device, work.stream, call.span.start_ns).ends_ns;
    const int64_t end_ns = work.start_ns + work.duration_ns;
    if (ends_ns.empty() || ends_ns.back() < end_ns) ends_ns.push_back(end_ns);
    if (ends_ns.size() > kMaxQueued) ends_ns.pop_front();
    // Clock error can put work before its launch. AddWork() has already seen
    // such work, so it is not pending.
    if (work.start_ns >= call.span.start_ns) ++launch.pending;
  }
  if (launch.pending != 0) launches_[call.span.correlation] = std::move(launch);
}

StreamLanes::Sources StreamLanes::FullQueueSources(
    const format::ApiCall& call, const reader::LaunchedWork& work) {
  if (call.span.duration_ns < kMinBlockedNs) return {};
  const Stream& stream = StreamOf(work.device, work.stream, work.start_ns);
  const auto unfinished =
      absl::c_upper_bound(stream.ends_ns, call.span.end_ns());
  if (unfinished == stream.ends_ns.begin() ||
      stream.ends_ns.end() - unfinished < kMinQueued) {
    return {};
  }
  return {{stream.lane, *std::prev(unfinished)}};
}

StreamLanes::Sources StreamLanes::AddCall(
    const format::ApiCall& call,
    absl::Span<const reader::LaunchedWork> launched, const Origin& origin) {
  if (is_stream_wait_[call.name]) ++stream_waits_;
  const CallKind kind = call_kinds_[call.name];
  if (!launched.empty()) {
    AddLaunch(call, launched, origin);
    // A copy that ended before its call returned is taken to have blocked it.
    const reader::LaunchedWork& work = launched.back();
    const int64_t end_ns = work.start_ns + work.duration_ns;
    if (kind == CallKind::kOther || kind == CallKind::kGraphLaunch ||
        end_ns > call.span.end_ns()) {
      return FullQueueSources(call, work);
    }
    return {{StreamOf(work.device, work.stream, work.start_ns).lane, end_ns}};
  }
  Sources sources;
  if (kind != CallKind::kSync && kind != CallKind::kOtherSync &&
      kind != CallKind::kFree) {
    return sources;
  }
  for (auto& [key, stream] : streams_) {
    auto& ends_ns = stream.ends_ns;
    const auto unfinished = absl::c_upper_bound(ends_ns, call.span.end_ns());
    // Only a wait for an event can return before the whole stream has ended.
    if (unfinished == ends_ns.begin() ||
        (unfinished != ends_ns.end() && kind != CallKind::kOtherSync)) {
      continue;
    }
    sources.push_back({stream.lane, *std::prev(unfinished)});
    ends_ns.erase(ends_ns.begin(), unfinished);
  }
  return sources;
}

void StreamLanes::AddWork(const reader::GpuWork& work, uint32_t period) {
  if (work.kind == format::kMigration) return;
  const format::Span& span = work.span;
  const uint32_t lane =
      StreamOf(work.stream_id.device, work.stream_id.stream, span.start_ns)
          .lane;
  Origin origin = {.period = period};
  const auto launch = launches_.find(span.correlation);
  if (launch == launches_.end()) {
    writer_.AppendWait(lane, {}, span.start_ns, 0, period);
  } else {
    origin = launch->second.origin;
    writer_.AppendWait(lane, launch->second.sources, span.start_ns, 0,
                       origin.period);
    if (--launch->second.pending == 0) launches_.erase(launch);
  }
  const format::NameId name = NameOfWork(work, context_.names());
  const bool communicates = work.kind == format::kCommunication;
  const uint32_t place = communicates ? writer_.CallIn(origin.place, name)
                                      : writer_.CodeIn(origin.place, name);
  writer_.lanes().places[place].is_on_lane = true;
  writer_.Append(lane,
                 !context_.selection().Wants(work) ? Interval::kExcluded
                 : communicates                    ? Interval::kTransfer
                                                   : Interval::kWork,
                 span.end_ns(), place, origin.period);
}

}  // namespace gpuprof::analysis

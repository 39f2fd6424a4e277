// Builds the lanes of a process's host threads: each thread's time as a
// sequence of intervals (lanes.h). A thread's time is summed by place, the path
// of nested scopes that it is in. The sums are appended to the lane at each
// cut, a point on which another lane may depend, such as a launch or an MPI
// call. StreamLanes builds the lanes of the GPU streams.
#include "analysis/graph/lane_builder.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "analysis/trackers/step_tracker.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::CommEvent;
using reader::ThreadEvent;

// To bound memory, a thread's lane is also cut once the thread has been in this
// many different places since the last cut.
constexpr size_t kMaxPlacesPerCut = 1024;

}  // namespace

LaneBuilder::LaneBuilder(ProcessContext& context)
    : context_(context),
      writer_(context),
      streams_(context, writer_),
      roles_([&names = context.names()](format::NameId id) {
        const std::string& name = names[id];
        if (name.starts_with("autograd::engine::")) return Role::kAutograd;
        // An NCCL call returns at once. Its kernel does the waiting.
        if (LibraryOf(names, id).value_or(CommLibrary::kNccl) ==
            CommLibrary::kNccl) {
          return Role::kScope;
        }
        if (name == "MPI_Init" || name == "MPI_Init_thread") return Role::kInit;
        if (name == "MPI_Finalize") return Role::kFinalize;
        // One rank's own file I/O is work, not communication.
        const bool is_file_call = (name.starts_with("MPI_File_read") ||
                                   name.starts_with("MPI_File_write")) &&
                                  !absl::StrContains(name, "_all") &&
                                  !absl::StrContains(name, "_ordered");
        return is_file_call ? Role::kScope : Role::kCall;
      }),
      from_ns_(context.selection().FirstTime()),
      to_ns_(context.selection().EndTime()) {
  context.Use<StepTracker>().Subscribe([this](const Step& step) {
    if (step.end_ns || !is_enabled_) return;
    period_ = kFirstStepPeriod +
              static_cast<uint64_t>(step.number) % kFirstStepPeriod;
    Thread& thread = ThreadOf(step.tid, step.begin_ns);
    AddToGraph(thread);
    ProcessLanes& lanes = writer_.lanes();
    if (lanes.first_step_ns) return;
    lanes.first_step_ns = step.begin_ns + writer_.shift_ns();
    lanes.first_period = period_;
  });
}

LaneBuilder::Thread& LaneBuilder::ThreadOf(uint32_t tid, int64_t time_ns) {
  const auto [entry, is_new] = threads_.try_emplace(tid);
  Thread& thread = entry->second;
  if (!is_new) return thread;
  thread.now_ns = time_ns;
  thread.period = period_;
  // A thread that appears after the start of the run is assumed to have been
  // started by the thread that last launched GPU work, or else by the main
  // thread. Its lane begins with a wait for that parent thread, so that a
  // replay with changed times (replay.h) moves both together.
  const std::optional<uint32_t> main_lane = writer_.lanes().main_lane;
  const bool is_started = main_lane && writer_.start_ns() < time_ns;
  thread.lane = writer_.AddLane(/*is_stream=*/false, tid,
                                is_started ? writer_.start_ns() : time_ns);
  if (is_started) {
    writer_.AppendWait(thread.lane,
                       {last_launch_.value_or(LanePoint{*main_lane, time_ns})},
                       time_ns, 0, period_);
  }
  return thread;
}

void LaneBuilder::AddToGraph(Thread& thread) {
  thread.is_in_graph = true;
  if (!writer_.lanes().main_lane) writer_.lanes().main_lane = thread.lane;
}

uint32_t LaneBuilder::PlaceOf(const Thread& thread) {
  const uint32_t* place = thread.places.innermost();
  return place == nullptr ? thread.sampled_place : *place;
}

void LaneBuilder::Cut(Thread& thread, bool keeps_polls) {
  int64_t end_ns = writer_.EndOf(thread.lane);
  thread.has_place.resize(writer_.lanes().places.size());
  for (const auto& [place, ns] : thread.times) {
    thread.has_place[place] = true;
    writer_.Append(thread.lane, Interval::kWork, end_ns += ns, place,
                   thread.period);
  }
  thread.times.clear();
  if (!keeps_polls && std::exchange(thread.polled_ns, 0) != 0) {
    writer_.Append(thread.lane, Interval::kBlocked, thread.now_ns, 0,
                   thread.period);
  }
}

void LaneBuilder::AddTime(Thread& thread, int64_t time_ns) {
  if (time_ns <= thread.now_ns) return;
  const uint32_t place = PlaceOf(thread);
  if (place >= slots_.size()) slots_.resize(place + 1);
  uint32_t& slot = slots_[place];
  if (slot >= thread.times.size() || thread.times[slot].first != place) {
    if (thread.times.size() == kMaxPlacesPerCut) Cut(thread, true);
    slot = thread.times.size();
    thread.times.emplace_back(place, 0);
  }
  thread.times[slot].second += time_ns - std::exchange(thread.now_ns, time_ns);
}

void LaneBuilder::Exclude(Thread& thread, int64_t time_ns) {
  if (time_ns <= thread.now_ns) return;
  Cut(thread);
  thread.now_ns = time_ns;
  writer_.Append(thread.lane, Interval::kExcluded, time_ns, 0, thread.period);
}

void LaneBuilder::WaitForHandOver(Thread& thread, int64_t time_ns) {
  const LanePoint launch = last_launch_.value();
  if (launch.time_ns <= thread.now_ns || launch.time_ns > time_ns) return;
  // The backward thread idles outside its scopes. The thread that called
  // backward() has no events until the backward thread has finished.
  if (thread.is_autograd ? thread.places.depth() != 0 : !thread.is_in_graph) {
    return;
  }
  Cut(thread);
  writer_.AppendWait(thread.lane, {launch}, time_ns, 0, thread.period);
  thread.now_ns = time_ns;
}

void LaneBuilder::Advance(Thread& thread, int64_t time_ns) {
  if (thread.period != period_) {
    Cut(thread, /*keeps_polls=*/true);
    thread.period = period_;
  }
  if (std::exchange(thread.is_after_break, false)) Exclude(thread, time_ns);
  if (last_launch_ && thread.is_autograd != autograd_launched_last_) {
    WaitForHandOver(thread, time_ns);
  }
  if (thread.now_ns < from_ns_) Exclude(thread, std::min(time_ns, from_ns_));
  AddTime(thread, std::min(time_ns, to_ns_));
  if (time_ns > to_ns_) Exclude(thread, time_ns);
}

// Marks `call` as kTransfer if `event` is a point-to-point event, or a
// collective with a known communication pattern (those before kNeighbours). Any
// other call stays kBlocked.
void LaneBuilder::NoteCommEvent(Call& call, const CommEvent& event) {
  if (event.kind == CommEvent::Kind::kFile) return;
  if (event.kind != CommEvent::Kind::kCollective) {
    if (event.kind != CommEvent::Kind::kShare) call.kind = Interval::kTransfer;
    return;
  }
  if (event.collective != Collective::kUnknown &&
      event.collective < Collective::kNeighbours) {
    call.kind = Interval::kTransfer;
  }
}

void LaneBuilder::UpdatePeriod(const CommEvent& event) {
  if (event.kind != CommEvent::Kind::kCollective ||
      period_ >= kFirstStepPeriod ||
      event.members != context_.process().world_size) {
    return;
  }
  uint64_t& latest = sequences_[event.communicator];
  if (event.sequence <= latest) return;
  const uint64_t added = event.sequence - std::exchange(latest, event.sequence);
  period_ += std::min<uint64_t>(added, kFirstStepPeriod - 1 - period_);
}

void LaneBuilder::EndCall(Thread& thread, const ThreadEvent& end) {
  const Call call = std::exchange(thread.call, {});
  const bool has_ended = end.kind == ThreadEvent::Kind::kScopeEnd;
  const bool is_selected = call.begin_ns >= from_ns_ && call.begin_ns < to_ns_;
  if (!has_finalized_ && (call.role == Role::kFinalize ||
                          end.kind == ThreadEvent::Kind::kScopeLeftOpen)) {
    end_ = {thread.lane, writer_.EndOf(thread.lane)};
    has_finalized_ = call.role == Role::kFinalize;
  }
  writer_.lanes().places[call.place].is_on_lane = true;
  writer_.Append(thread.lane,
                 has_ended && is_selected ? call.kind : Interval::kExcluded,
                 end.time_ns, call.place, thread.period);
  thread.now_ns = std::max(thread.now_ns, end.time_ns);
  thread.polled_ns = 0;
  // The run begins when MPI_Init returns, so discard all earlier time.
  if (call.role == Role::kInit) {
    begin_ns_ = end.time_ns;
    writer_.Restart(end.time_ns);
    for (auto& [tid, other] : threads_) {
      other.times.clear();
      other.now_ns = writer_.EndOf(other.lane);
    }
  }
}

// Scopes that are nested in a call count as part of it.
void LaneBuilder::OnEventInCall(Thread& thread, const ThreadEvent& event) {
  if (event.begins_scope()) {
    ++thread.call.depth;
  } else if (event.kind == ThreadEvent::Kind::kCommEvent) {
    NoteCommEvent(thread.call, *event.comm_event);
  } else if (event.ends_scope() && --thread.call.depth == 0) {
    EndCall(thread, event);
  }
}

void LaneBuilder::OnEvent(Thread& thread, const ThreadEvent& event) {
  if (event.kind == ThreadEvent::Kind::kGap) {
    Advance(thread, event.integer);
    return Exclude(thread, event.time_ns);
  }
  if (event.kind == ThreadEvent::Kind::kCommEvent) {
    if (event.comm_event->kind != CommEvent::Kind::kPolls) return;
    // Unsuccessful polls are recorded as one sum, which ends at the event.
    Advance(thread, event.time_ns - event.comm_event->poll_ns());
    thread.polled_ns += std::max<int64_t>(event.time_ns - thread.now_ns, 0);
    thread.now_ns = std::max(thread.now_ns, event.time_ns);
    return;
  }
  const Role role = event.begins_scope() ? roles_[event.name] : Role::kScope;
  thread.is_autograd |= role == Role::kAutograd && !thread.is_in_graph &&
                        thread.places.depth() == 0;
  Advance(thread, event.time_ns);
  const uint32_t outer = thread.places.depth() == 0 ? 0 : PlaceOf(thread);
  if (role >= Role::kCall) {
    Cut(thread, /*keeps_polls=*/true);
    AddToGraph(thread);
    if (!has_finalized_) end_.reset();
    thread.call = {.depth = 1,
                   .place = writer_.CallIn(outer, event.name),
                   .begin_ns = event.time_ns,
                   .role = role};
  } else if (event.begins_scope()) {
    thread.places.Push(writer_.ScopeIn(outer, event.name));
  } else if (event.ends_scope()) {
    thread.places.Pop();
  }
}

void LaneBuilder::OnThreadEvents(uint32_t tid,
                                 absl::Span<const ThreadEvent> events) {
  if (!is_enabled_) return;
  Thread& thread = ThreadOf(tid, events.front().time_ns);
  for (const ThreadEvent& event : events) {
    if (event.kind == ThreadEvent::Kind::kCommEvent) {
      UpdatePeriod(*event.comm_event);
    }
    if (thread.call.depth != 0) {
      OnEventInCall(thread, event);
    } else {
      OnEvent(thread, event);
    }
  }
}

void LaneBuilder::OnApiCall(const format::ApiCall& call,
                            absl::Span<const reader::LaunchedWork> launched) {
  if (!is_enabled_) return;
  Thread& thread = ThreadOf(call.tid, call.span.start_ns);
  const bool is_in_call = thread.call.depth != 0;
  if (!is_in_call) Advance(thread, call.span.start_ns);
  const StreamLanes::Sources sources = streams_.AddCall(
      call, launched, {thread.lane, PlaceOf(thread), thread.period});
  if (is_in_call || (launched.empty() && sources.empty())) return;
  Cut(thread);
  AddToGraph(thread);
  if (!launched.empty()) {
    last_launch_ = {thread.lane, call.span.start_ns};
    autograd_launched_last_ = thread.is_autograd;
    // Without steps or recorded collectives of all ranks, each launch of an
    // NCCL kernel begins a new period.
    if (launched.back().is_nccl && sequences_.empty() &&
        period_ < kFirstStepPeriod - 1) {
      ++period_;
      ++writer_.lanes().counted_kernels;
    }
  }
  if (sources.empty()) return;
  writer_.AppendWait(thread.lane, sources, call.span.end_ns(),
                     writer_.CallIn(PlaceOf(thread), call.name), thread.period);
  thread.now_ns = writer_.EndOf(thread.lane);
}

void LaneBuilder::OnGpuWork(const reader::GpuWork& work) {
  if (is_enabled_) streams_.AddWork(work, period_);
}

// Attributes time outside any scope to the functions that CPU samples find. The
// time up to the next sample goes to this sample's function, so that over many
// samples each function gets its share.
void LaneBuilder::OnStackSample(const format::StackSample& sample) {
  const auto found = threads_.find(sample.tid);
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  if (thread.call.depth != 0 || thread.places.depth() != 0) return;
  // Skip a sample inside MPI, or with an unknown function. An unsuccessful poll
  // such as MPI_Test has no scope, but is not the program's own work.
  const std::vector<const format::Frame*> stack = sample.CallStack();
  if (absl::c_any_of(stack, [this](const format::Frame* frame) {
        return frame->function == format::kNoId ||
               absl::StrContains(context_.names()[frame->function], "MPI_");
      })) {
    return;
  }
  if (thread.polled_ns == 0) Advance(thread, sample.span.start_ns);
  thread.sampled_place = writer_.CodeIn(0, stack.back()->function);
}

void LaneBuilder::OnPythonSample(const format::PythonSample& sample) {
  const auto found = threads_.find(sample.tid);
  if (found == threads_.end() || !found->second.is_in_graph ||
      sample.span.start_ns < from_ns_ || sample.span.start_ns >= to_ns_) {
    return;
  }
  ProcessLanes& lanes = writer_.lanes();
  if (sample.waits_for_gil) {
    lanes.gil_holders.AddGilHolder(sample, sample.wall_ns);
  } else if (found->second.call.depth == 0) {
    lanes.python[lanes.places[PlaceOf(found->second)].label].Add(
        sample, context_.names(), sample.wall_ns);
  }
}

void LaneBuilder::OnBreak() {
  for (auto& [tid, thread] : threads_) thread.is_after_break = true;
}

void LaneBuilder::DropOtherThreads() {
  ProcessLanes& lanes = writer_.lanes();
  const bool has_any = lanes.main_lane.has_value();
  const auto main_thread = threads_.find(context_.process().pid);
  const uint32_t main_lane =
      main_thread == threads_.end() ? 0 : main_thread->second.lane;
  for (auto& [tid, thread] : threads_) {
    Cut(thread);
    const bool is_kept =
        has_any ? thread.is_in_graph : thread.lane == main_lane;
    if (!is_kept) lanes.lanes[thread.lane].intervals = {};
    for (size_t i = 0; i < thread.has_place.size(); ++i) {
      Place& place = lanes.places[i];
      (is_kept ? place.is_on_lane : place.is_off_lane) |= thread.has_place[i];
    }
  }
}

std::optional<ProcessLanes> LaneBuilder::Finish(
    const reader::ProcessSummary& summary) {
  DropOtherThreads();
  ProcessLanes& lanes = writer_.lanes();
  const int64_t shift_ns = writer_.shift_ns();
  int64_t begin_ns = INT64_MAX;
  int64_t end_ns = INT64_MIN;
  for (Lane& lane : lanes.lanes) {
    lane.intervals.Seal();
    if (lane.intervals.size() == 0) continue;
    begin_ns = std::min(begin_ns, lane.begin_ns - shift_ns);
    end_ns = std::max(end_ns, lane.end_ns - shift_ns);
  }
  if (begin_ns > end_ns) return std::nullopt;
  begin_ns = begin_ns_.value_or(begin_ns);
  if (end_) {
    end_ns = end_->time_ns;
    lanes.last_lane = end_->lane;
  }
  // Excluded time = run time - (recorded time between --from and --to).
  lanes.excluded_ns = end_ns - begin_ns;
  const std::vector<format::Span> whole = {{begin_ns, end_ns - begin_ns}};
  for (const format::Span& span :
       summary.intervals.size() < 2 ? whole : summary.intervals) {
    const int64_t first_ns = std::max({span.start_ns, begin_ns, from_ns_});
    const int64_t last_ns = std::min({span.end_ns(), end_ns, to_ns_});
    if (first_ns < last_ns) lanes.excluded_ns -= last_ns - first_ns;
  }
  lanes.begin_ns = begin_ns + shift_ns;
  lanes.end_ns = end_ns + shift_ns;
  lanes.eventless_ns = begin_ns - context_.process().start_ns;
  lanes.last_period = period_;
  lanes.saw_init = begin_ns_.has_value();
  lanes.has_true_start =
      summary.evicted_chunks == 0 && summary.missing_chunks == 0;
  return std::move(lanes);
}

}  // namespace gpuprof::analysis

// Converts one process's records to slices, the intervals and instants of a
// timeline. Most records become one slice each. Scopes are paired on a stack
// for each thread, which also gives their parent, depth and self time.
#include "analysis/timeline/slicer.h"

#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/trackers/memory_pools.h"

namespace gpuprof::analysis {

using format::CommEvent;
using format::kNoId;
using reader::RangeChange;
using reader::ThreadEvent;
using Kind = ThreadEvent::Kind;

Slicer::Slicer(ProcessContext& context, size_t index, int64_t offset_ns,
               SliceSink& sink)
    : Analyzer(context),
      process_{index, context.process(), context.names(), offset_ns},
      sink_(sink),
      telemetry_(context) {
  // Each memory pool (one kind of memory on one GPU or the host) gets a track
  // that plots its size.
  context.Use<MemoryPools>().Subscribe(
      [this](const MemoryPools::Key& pool, int64_t time_ns, uint64_t bytes) {
        const auto& [device, kind] = pool;
        const format::NameId name = this->context().names().Intern(absl::StrCat(
            device == kNoId ? "" : absl::StrCat("GPU ", device, " "),
            "memory (", kind, ")"));
        Slice slice = {.track = {Track::kMemory, name.index(), device},
                       .kind = Slice::kMemory,
                       .name = name,
                       .start_ns = time_ns,
                       .detail = static_cast<int64_t>(bytes)};
        Emit(slice);
      });
  sink_.BeginProcess(process_);
}

void Slicer::Emit(Slice& slice) {
  if (!WantsTime(slice.start_ns)) return;
  slice.serial = ++serial_;
  slice.start_ns += process_.offset_ns;
  sink_.Add(slice, {});
}

void Slicer::OnThreadName(uint32_t tid, absl::string_view name) {
  if (!name.empty()) process_.threads[tid] = std::string(name);
}

void Slicer::OnDevice(const format::Device& device) {
  if (device.cuda_visible) process_.devices[device.id] = device;
}

void Slicer::OnStreamName(const format::StreamName& name) {
  process_.streams[name.stream] = name.name;
}

void Slicer::BeginScope(Thread& thread, const ThreadEvent& event) {
  // A parent that begins outside --from and --to is never emitted, so its
  // children become roots.
  const bool has_parent =
      !thread.scopes.empty() && thread.scopes.back().is_selected;
  thread.scopes.push_back(
      {.begin = event,
       .serial = WantsTime(event.time_ns) ? ++serial_ : 0,
       .parent = has_parent ? thread.scopes.back().serial : 0,
       .depth = has_parent ? thread.scopes.back().depth + 1 : 0,
       .step = std::exchange(thread.next_step, kNoId),
       .is_selected = WantsTime(event.time_ns),
       .first_event = thread.events.size(),
       .first_argument = thread.arguments.size()});
  for (const format::Argument& argument : event.arguments()) {
    thread.arguments.push_back(argument);
  }
}

void Slicer::EndScope(uint32_t tid, Thread& thread, const ThreadEvent& event) {
  const OpenScope& scope = thread.scopes.back();
  const ThreadEvent& begin = scope.begin;
  const int64_t duration_ns =
      std::max<int64_t>(event.time_ns - begin.time_ns, 0);
  if (scope.is_selected && event.kind != Kind::kScopeLost) {
    scope_.track.id = tid;
    scope_.open = event.kind == Kind::kScopeLeftOpen;
    scope_.name = begin.name;
    scope_.start_ns = begin.time_ns + process_.offset_ns;
    scope_.duration_ns = duration_ns;
    scope_.serial = scope.serial;
    scope_.parent = scope.parent;
    scope_.self_ns = std::max<int64_t>(duration_ns - scope.children_ns, 0);
    scope_.depth = scope.depth;
    scope_.step = scope.step;
    scope_.detail = std::monostate();
    if (begin.kind == Kind::kScopeBeginInteger) scope_.detail = begin.integer;
    if (begin.kind == Kind::kScopeBeginReal) scope_.detail = begin.real;
    scope_.arguments =
        absl::MakeConstSpan(thread.arguments).subspan(scope.first_argument);
    sink_.Add(scope_, CommEvents(thread.events).subspan(scope.first_event));
  }
  while (thread.events.size() > scope.first_event) thread.events.pop_back();
  while (thread.arguments.size() > scope.first_argument) {
    thread.arguments.pop_back();
  }
  thread.scopes.pop_back();
  if (!thread.scopes.empty()) thread.scopes.back().children_ns += duration_ns;
}

void Slicer::OnCommEvent(Thread& thread, const ThreadEvent& event) {
  const CommEvent& comm = *event.comm_event;
  const bool is_poll = comm.kind == CommEvent::Kind::kPolls;
  if (is_poll && WantsTime(event.time_ns)) empty_polls_ += comm.poll_count();
  if (thread.scopes.empty()) return;
  // Unsuccessful polls, such as MPI_Test, are MPI calls without slices, so
  // subtract them from the scope's self time here.
  if (is_poll) {
    thread.scopes.back().children_ns += comm.poll_ns();
  } else if (comm.kind != CommEvent::Kind::kReached) {
    thread.events.push_back(comm);
  }
}

void Slicer::AddInstant(uint32_t tid, const ThreadEvent& event) {
  Slice slice = {.track = {Track::kScopes, tid},
                 .kind = Slice::kMark,
                 .name = event.name,
                 .start_ns = event.time_ns,
                 .arguments = event.arguments()};
  if (event.kind == Kind::kStepEnd) {
    slice.kind = Slice::kStepEnd;
    slice.name = context().names().Intern("end of the last step");
  } else if (event.kind == Kind::kStep) {
    slice.kind = Slice::kStep;
    slice.name = context().names().Intern("step");
  } else if (event.kind == Kind::kCounter) {
    slice.track = {Track::kCounter, event.name.index()};
    slice.kind = Slice::kCounter;
    slice.end_tid = tid;
    slice.detail = event.real;
  }
  Emit(slice);
}

void Slicer::OnThreadEvents(uint32_t tid,
                            absl::Span<const ThreadEvent> events) {
  Thread& thread = threads_[tid];
  for (const ThreadEvent& event : events) {
    if (event.begins_scope()) {
      BeginScope(thread, event);
    } else if (event.ends_scope()) {
      if (!thread.scopes.empty()) EndScope(tid, thread, event);
    } else if (event.kind == Kind::kCounter || event.kind == Kind::kMark ||
               event.kind == Kind::kStep) {
      thread.is_in_marked_step |= event.kind == Kind::kStep;
      AddInstant(tid, event);
    } else if (event.kind == Kind::kStepBegin) {
      // In other tools' traces a step (an iteration of the main loop) is a
      // scope, whose begin follows this event.
      thread.next_step = event.integer;
    } else if (event.kind == Kind::kStepEnd) {
      thread.next_step = kNoId;
      if (std::exchange(thread.is_in_marked_step, false)) {
        AddInstant(tid, event);
      }
    } else if (event.kind == Kind::kCommEvent) {
      OnCommEvent(thread, event);
    }
  }
}

void Slicer::AddRange(Track::Kind track, Slice::Kind kind,
                      const format::Range& range, RangeChange change) {
  if (change != RangeChange::kEnd && change != RangeChange::kLeftOpen) return;
  Slice slice = {.track = {track, range.tid},
                 .kind = kind,
                 .open = change == RangeChange::kLeftOpen,
                 .name = range.name,
                 .start_ns = range.begin_ns,
                 .duration_ns = range.duration_ns,
                 .self_ns = range.duration_ns,
                 .end_tid = range.end_tid};
  if (range.arguments != nullptr) slice.arguments = *range.arguments;
  if ((range.flags & format::Range::kHasInteger) != 0) {
    slice.detail = range.number;
  }
  if ((range.flags & format::Range::kHasReal) != 0) {
    slice.detail = std::bit_cast<double>(range.number);
  }
  Emit(slice);
}

void Slicer::OnRange(const format::Range& range, RangeChange change) {
  if (change == RangeChange::kBegin) threads_[range.tid].next_step = kNoId;
  AddRange(Track::kRanges, Slice::kRange, range, change);
}

void Slicer::OnOpenMp(const format::Range& range, RangeChange change) {
  AddRange(Track::kOpenMp, Slice::kOpenMp, range, change);
}

void Slicer::OnApiCall(const format::ApiCall& call,
                       absl::Span<const reader::LaunchedWork> launched) {
  Slice slice = {.track = {Track::kCalls, call.tid},
                 .kind = Slice::kCall,
                 .name = call.name,
                 .start_ns = call.span.start_ns,
                 .duration_ns = call.span.duration_ns,
                 .launches = !launched.empty(),
                 .correlation = call.span.correlation};
  Emit(slice);
}

void Slicer::OnGpuWork(const reader::GpuWork& work) {
  if (!WantsDevice(work.stream_id.device)) return;
  Slice slice = {.track = {Track::kStream, work.stream_id.stream,
                           work.stream_id.device, work.stream_id.context},
                 .start_ns = work.span.start_ns,
                 .duration_ns = work.span.duration_ns,
                 .correlation = work.span.correlation};
  if (const format::Kernel* kernel = work.kernel) {
    slice.kind = Slice::kKernel;
    slice.name = kernel->name;
    slice.communicates = work.kind == format::kCommunication;
    slice.detail = Slice::Launch{
        kernel->grid, kernel->block, kernel->registers_per_thread,
        kernel->static_shared_bytes + kernel->dynamic_shared_bytes};
  } else if (const format::Copy* copy = work.copy) {
    slice.kind = Slice::kCopy;
    slice.name = context().names().Intern(
        format::kCopyKindNames[static_cast<size_t>(copy->kind)]);
    slice.detail = Slice::Copy{
        copy->kind,
        copy->bytes_known() ? std::optional(copy->bytes) : std::nullopt,
        copy->source_memory,
        copy->destination_memory,
        copy->source_device,
        copy->destination_device};
  } else {
    slice.kind = Slice::kGraph;
    slice.name =
        context().names().Intern(absl::StrCat("graph ", work.graph->graph));
    slice.detail = int64_t{work.graph->graph};
  }
  Emit(slice);
}

void Slicer::OnSample(const format::Sample& sample) {
  telemetry_.Add(sample, [this](Slice& slice) { Emit(slice); });
}

void Slicer::EndProcess(const reader::ProcessSummary& summary) {
  telemetry_.Finish([this](Slice& slice) { Emit(slice); });
  sink_.EndProcess(summary);
}

}  // namespace gpuprof::analysis

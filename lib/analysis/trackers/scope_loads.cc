// Sums each scope's load in one process: its total time, the part of that time
// spent waiting for communication or the GPU, and the GPU work that it
// launched. Each thread has a running sum of its waiting, so
//   a scope's waiting = the sum at its end - the sum at its begin.
#include "analysis/trackers/scope_loads.h"

#include <algorithm>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "analysis/communication/calls.h"
#include "analysis/names/call_kind.h"
#include "analysis/names/pytorch_names.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

// Beyond this many threads, a thread's state is freed whenever it has nothing
// open. That bounds the memory for programs with many short-lived threads.
constexpr size_t kMaxThreadsWithoutLoad = 1024;

// Whether an API call can wait for the GPU. An asynchronous copy counts too,
// because it blocks if the host memory is pageable, and is brief otherwise.
bool CanBlockOnGpu(absl::string_view call) {
  const CallKind kind = KindOfCall(call);
  return kind == CallKind::kSync || kind == CallKind::kOtherSync ||
         kind == CallKind::kBlockingCopy || kind == CallKind::kAsyncCopy ||
         kind == CallKind::kOpenClCopy;
}

bool IsCommunicationScope(const reader::NameTable& names, format::NameId name) {
  // Other tools' traces have these calls in domains of their own.
  constexpr absl::string_view kPrefixes[] = {
      "MPI_", "nccl:", "gloo:", "c10d::", "_c10d_functional::"};
  return LibraryOf(names, name).has_value() ||
         (names.IsOperator(name) && names.IsCommunication(name)) ||
         absl::c_any_of(kPrefixes, [&](absl::string_view prefix) {
           return absl::StartsWith(names[name], prefix);
         });
}

// Returns the name without the parts that PyTorch varies between instances.
format::NameId NameForAllInstances(reader::NameTable& names,
                                   format::NameId name) {
  absl::string_view text =
      WithoutStepNumber(format::WithoutSerialNumbers(names[name]));
  if (names.IsOperator(name)) text = format::WithoutShapes(text);
  if (text == names[name]) return name;
  const std::string domain = names.DomainOf(name);
  return domain == reader::kDefaultDomain ? names.Intern(text)
                                          : names.InternInDomain(domain, text);
}

}  // namespace

ScopeLoad& ScopeLoad::operator+=(const ScopeLoad& other) {
  total_ns += other.total_ns;
  waiting_ns += other.waiting_ns;
  gpu_ns += other.gpu_ns;
  name = other.name;
  was_entered |= other.was_entered;
  communicates |= other.communicates;
  knows_waiting &= other.knows_waiting;
  knows_gpu &= other.knows_gpu;
  return *this;
}

ScopeLoads::ScopeLoads(ProcessContext& context)
    : context_(context),
      has_rank_(context.process().rank.has_value()),
      load_of_([this](format::NameId name) { return LoadOf(name); }),
      waits_for_gpu_(context.names(), CanBlockOnGpu) {}

uint32_t ScopeLoads::LoadOf(format::NameId name) {
  const format::NameId common = NameForAllInstances(context_.names(), name);
  const auto [entry, added] = index_.try_emplace(common, loads_.size());
  if (added) {
    loads_.push_back(
        {.name = common,
         .communicates = IsCommunicationScope(context_.names(), common)});
  }
  return entry->second;
}

absl::InlinedVector<ScopeLoads::Instance, 4> ScopeLoads::OpenOn(
    uint32_t tid) const {
  absl::InlinedVector<Instance, 4> open;
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return open;
  open.assign(found->second.scopes.begin(), found->second.scopes.end());
  for (const auto& [id, range] : found->second.ranges) open.push_back(range);
  return open;
}

void ScopeLoads::Publish(const Part& part) const {
  if (subscribers_.empty() || context_.process().totals_only) return;
  for (const auto& subscriber : subscribers_) subscriber(part);
}

void ScopeLoads::PublishInside(absl::Span<const Instance> around,
                               Part part) const {
  Publish(part);
  for (const Instance& instance : around) {
    part.scope = loads_[instance.load].name;
    Publish(part);
  }
}

void ScopeLoads::PublishOpen(int64_t until_ns) const {
  for (const auto& [tid, thread] : threads_) {
    const auto open = OpenOn(tid);
    for (const Instance& instance : open) {
      Publish({Part::kTotal, loads_[instance.load].name, tid, instance.begin_ns,
               until_ns - instance.begin_ns});
    }
    const auto call = absl::c_find_if(thread.scopes, [&](const Instance& at) {
      return loads_[at.load].communicates;
    });
    if (call == thread.scopes.end()) continue;
    PublishInside(open, {Part::kWaiting, format::kNoId, tid, call->begin_ns,
                         until_ns - call->begin_ns});
  }
}

void ScopeLoads::AddWait(uint32_t tid, Thread& thread, int64_t begin_ns,
                         int64_t ns) {
  if (thread.open_calls != 0 || ns <= 0) return;
  thread.waited_ns += ns;
  if (subscribers_.empty()) return;
  PublishInside(OpenOn(tid),
                {Part::kWaiting, format::kNoId, tid, begin_ns, ns});
}

void ScopeLoads::AddInstance(uint32_t tid, const Thread& thread,
                             const Instance& instance, int64_t end_ns) {
  ScopeLoad& load = loads_[instance.load];
  const int64_t ns = end_ns - instance.begin_ns;
  Publish({Part::kTotal, load.name, tid, instance.begin_ns, ns});
  if (!context_.selection().WantsTime(instance.begin_ns)) return;
  load.was_entered = true;
  load.total_ns += ns;
  load.waiting_ns += std::min(thread.waited_ns - instance.waited_before_ns, ns);
}

void ScopeLoads::EndScope(uint32_t tid, Thread& thread,
                          const reader::ThreadEvent& end) {
  const Instance instance = thread.scopes.back();
  thread.scopes.pop_back();
  const bool communicates = loads_[instance.load].communicates;
  if (communicates) --thread.open_calls;
  if (end.kind == reader::ThreadEvent::Kind::kScopeLost) return;
  AddInstance(tid, thread, instance, end.time_ns);
  if (communicates) {
    AddWait(tid, thread, instance.begin_ns, end.time_ns - instance.begin_ns);
  }
}

void ScopeLoads::AddPolls(uint32_t tid, Thread& thread,
                          const reader::ThreadEvent& event) {
  const int64_t ns = event.comm_event->poll_ns();
  const uint32_t index = load_of_[event.comm_event->name];
  ScopeLoad& load = loads_[index];
  Publish({Part::kTotal, load.name, tid, event.time_ns - ns, ns});
  AddWait(tid, thread, event.time_ns - ns, ns);
  if (!context_.selection().WantsTime(event.time_ns)) return;
  load.was_entered = true;
  load.total_ns += ns;
}

void ScopeLoads::OnThreadEvents(uint32_t tid,
                                absl::Span<const reader::ThreadEvent> events) {
  using Kind = reader::ThreadEvent::Kind;
  if (!has_rank_) return;
  Thread& thread = threads_[tid];
  for (const reader::ThreadEvent& event : events) {
    if (event.begins_scope()) {
      const uint32_t load = load_of_[event.name];
      thread.scopes.push_back({load, event.time_ns, thread.waited_ns});
      if (loads_[load].communicates) ++thread.open_calls;
    } else if (event.ends_scope() && !thread.scopes.empty()) {
      EndScope(tid, thread, event);
    } else if (event.kind == Kind::kCommEvent &&
               event.comm_event->kind == format::CommEvent::Kind::kPolls) {
      AddPolls(tid, thread, event);
    } else if (event.kind == Kind::kGap) {
      // The missing events may include waits.
      for (const Instance& open : OpenOn(tid)) {
        loads_[open.load].knows_waiting = false;
      }
    }
  }
  if (threads_.size() > kMaxThreadsWithoutLoad && thread.scopes.empty() &&
      thread.ranges.empty()) {
    threads_.erase(tid);
  }
}

void ScopeLoads::OnRange(const format::Range& range,
                         reader::RangeChange change) {
  using reader::RangeChange;
  if (!has_rank_) return;
  Thread& thread = threads_[range.tid];
  if (change == RangeChange::kBegin) {
    thread.ranges[range.id] = {load_of_[range.name], range.begin_ns,
                               thread.waited_ns};
    return;
  }
  const auto ended = thread.ranges.extract(range.id);
  if (ended.empty() || change == RangeChange::kLost) return;
  AddInstance(range.tid, thread, ended.mapped(),
              range.begin_ns + range.duration_ns);
  // If a range moved to another thread, its first thread's waits and launches
  // may be unrelated to it. A range that began as a scope was seen here only in
  // part.
  if ((change == RangeChange::kEnd && range.end_tid != range.tid) ||
      (range.flags & format::Range::kBeganAsScope) != 0) {
    ScopeLoad& load = loads_[ended.mapped().load];
    load.knows_waiting = load.knows_gpu = false;
  }
}

void ScopeLoads::OnApiCall(const format::ApiCall& call,
                           absl::Span<const reader::LaunchedWork> launched) {
  if (!has_rank_) return;
  has_gpu_calls_ = true;
  if (waits_for_gpu_[call.name]) {
    // A driver call inside a runtime call must not count twice.
    Thread& thread = threads_[call.tid];
    const int64_t begin_ns =
        std::max(call.span.start_ns, thread.gpu_wait_end_ns);
    thread.gpu_wait_end_ns = std::max(begin_ns, call.span.end_ns());
    AddWait(call.tid, thread, begin_ns, thread.gpu_wait_end_ns - begin_ns);
  }
  // Save the open scopes for OnGpuWork(), because only the work's own record
  // says whether it is a communication kernel. Records arrive in order of their
  // start, so work that clock error puts before the call has already been
  // dispatched.
  const size_t pending = absl::c_count_if(launched, [&](const auto& work) {
    return work.start_ns >= call.span.start_ns;
  });
  if (pending != 0) {
    launches_[call.span.correlation] = {OpenOn(call.tid), pending};
  }
}

void ScopeLoads::OnGpuWork(const reader::GpuWork& work) {
  has_gpu_work_ = true;
  if (!has_rank_ || work.launch == nullptr) return;
  const auto found = launches_.find(work.span.correlation);
  const bool is_pending = found != launches_.end();
  if (work.kind != format::kCommunication &&
      context_.selection().WantsDevice(work.stream_id.device)) {
    const auto around =
        is_pending ? found->second.around : OpenOn(work.launch->tid);
    for (const Instance& instance : around) {
      if (!context_.selection().WantsTime(instance.begin_ns)) continue;
      loads_[instance.load].gpu_ns += work.span.duration_ns;
    }
    PublishInside(around, {Part::kGpu, format::kNoId, work.launch->tid,
                           work.launch->span.start_ns, work.span.duration_ns});
  }
  if (is_pending && --found->second.pending == 0) launches_.erase(found);
}

void ScopeLoads::OnTotals(absl::Span<const format::Total> totals,
                          int64_t time_ns) {
  using format::kNoId;
  using Kind = format::Total::Kind;
  if (!has_rank_ || !context_.selection().WantsTime(time_ns)) return;
  // For each total so far, its index in `loads_` or kNoId, and whether it is a
  // communication call or lies inside one. A parent precedes its children.
  std::vector<uint32_t> indices(totals.size(), kNoId);
  std::vector<bool> in_call(totals.size());
  for (size_t i = 0; i < totals.size(); ++i) {
    const format::Total& total = totals[i];
    has_gpu_calls_ |= total.kind == Kind::kCall;
    has_summed_gpu_work_ |= total.is_gpu_work();
    has_summed_gpu_waits_ |=
        total.kind == Kind::kCall && waits_for_gpu_[total.name];
    const bool is_range = total.kind == Kind::kRange && !total.is_openmp;
    if (total.kind != Kind::kScope && !is_range && !total.is_polls()) continue;
    indices[i] =
        load_of_[total.is_polls() ? total.comm_event.name : total.name];
    ScopeLoad& load = loads_[indices[i]];
    load.was_entered = true;
    load.total_ns += total.total_ns;
    load.knows_waiting &= !is_range;  // A range's total has no children.
    const bool is_nested = total.parent != kNoId && in_call[total.parent];
    in_call[i] = is_nested || load.communicates;
    if (is_nested || !load.communicates) continue;
    for (uint32_t outer = total.parent;
         outer != kNoId && indices[outer] != kNoId;
         outer = totals[outer].parent) {
      loads_[indices[outer]].waiting_ns += total.total_ns;
    }
  }
}

void ScopeLoads::EndProcess(const reader::ProcessSummary& summary) {
  // A scope and the waits inside it can be in different totals, of which a time
  // filter selects only some.
  const Filter& filter = context_.selection().filter;
  const bool has_cut_totals =
      summary.process.totals_only && (filter.from_ns || filter.to_ns);
  const bool lacks_calls = lacks_gpu_calls();
  for (ScopeLoad& load : loads_) {
    load.knows_waiting &=
        !has_summed_gpu_waits_ && !has_cut_totals && !lacks_calls;
    load.knows_gpu &= !has_summed_gpu_work_ && !lacks_calls;
  }
}

}  // namespace gpuprof::analysis

// Sums a process's scopes and ranges into a tree of totals: durations, self
// time and the GPU work launched inside them. It keeps a stack of open scopes
// for each thread. When a scope ends, its duration and launches are added to
// its tree node, and passed up to its parent.
#include "analysis/trackers/scope_walker.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/trackers/launch_calls.h"

namespace gpuprof::analysis {
namespace {

using reader::ThreadEvent;

// Beyond this many threads, a thread's stack is freed whenever it is empty.
// That bounds the memory for programs with many short-lived threads.
constexpr size_t kMaxIdleStacks = 1024;

}  // namespace

void ScopeWalker::Launched::Add(const Launched& other) {
  ops += other.ops;
  ns += other.ns;
  first_ns = std::min(first_ns, other.first_ns);
  last_ns = std::max(last_ns, other.last_ns);
}

void ScopeWalker::Launched::Add(const reader::LaunchedWork& work) {
  Add(Launched{1, static_cast<uint64_t>(work.duration_ns), work.start_ns,
               work.start_ns + work.duration_ns});
}

void ScopeWalker::Launched::AddTo(ScopeTotals& totals) const {
  if (ops == 0) return;
  totals.gpu_known = true;
  totals.gpu_ops += ops;
  totals.gpu_ns += ns;
  totals.gpu_span_ns += last_ns - first_ns;
}

void ScopeWalker::RecordValue(uint32_t node, const ThreadEvent& begin) {
  const bool is_real = begin.kind == ThreadEvent::Kind::kScopeBeginReal;
  if (is_real && !std::isfinite(begin.real)) return;
  tree_.nodes[node].totals.UpdateValueRange(is_real ? Cell(begin.real)
                                                    : Cell(begin.integer));
}

void ScopeWalker::RecordValue(uint32_t node, const format::Range& range) {
  ScopeTotals& totals = tree_.nodes[node].totals;
  if ((range.flags & format::Range::kHasReal) != 0) {
    const auto real = std::bit_cast<double>(range.number);
    if (std::isfinite(real)) totals.UpdateValueRange(real);
  } else if ((range.flags & format::Range::kHasInteger) != 0) {
    totals.UpdateValueRange(Number(range.number));
  }
}

void ScopeWalker::AddInstance(const Instance& instance, int64_t end_ns,
                              bool is_closed, bool owns_launches) {
  if (!selection_.WantsTime(instance.begin_ns) || !instance.is_wanted) return;
  ScopeTotals& totals = tree_.nodes[instance.node].totals;
  const int64_t duration = end_ns - instance.begin_ns;
  if (is_closed) {
    totals.durations.Add(duration);
    totals.self_ns += std::max<int64_t>(duration - instance.children_ns, 0);
  } else {
    ++totals.open;
    totals.open_ns += duration;
  }
  if (!owns_launches || totals_only_) return;
  totals.gpu_known |= instance.gpu_recorded;
  instance.launched.AddTo(totals);
}

void ScopeWalker::AddReplay(const format::ApiCall& call,
                            absl::Span<const reader::LaunchedWork> launched) {
  if (!selection_.WantsTime(call.span.start_ns)) return;
  struct Replayed {
    uint32_t node;
    Group group;
    Launched launched;
  };
  const Stack& stack = stacks_[call.tid];
  const Replayed around = {stack.instances[stack.depth].node,
                           groups_.OfThread(call.tid)};
  absl::flat_hash_map<const reader::LaunchScope*, Replayed> replayed;
  for (const reader::LaunchedWork& work : launched) {
    if (!selection_.WantsDevice(work.device)) continue;
    Replayed parent = around;
    for (const auto* scope : reader::OutermostFirst(work.captured)) {
      const auto [entry, added] = replayed.try_emplace(scope);
      Replayed& instance = entry->second;
      if (added) {
        instance.group = groups_.InReplay(parent.group, *scope);
        instance.node =
            tree_.NodeOf(keeps_paths_ ? parent.node : ScopeTree::kNoParent,
                         scope->name, instance.group.id);
      }
      instance.launched.Add(work);
      parent = instance;
    }
  }
  for (const auto& [scope, instance] : replayed) {
    if (!instance.group.is_wanted()) continue;
    ScopeTotals& totals = tree_.nodes[instance.node].totals;
    ++totals.replays;
    instance.launched.AddTo(totals);
  }
}

void ScopeWalker::PopScope(Stack& stack, const ThreadEvent& end) {
  Instance& instance = stack.instances[stack.depth];
  if (end.kind != ThreadEvent::Kind::kScopeLost) {
    AddInstance(instance, end.time_ns, end.kind == ThreadEvent::Kind::kScopeEnd,
                true);
  }
  Instance& parent = stack.instances[--stack.depth];
  // The true duration of a scope that never ended is unknown, so only its
  // children's time is taken from the parent's self time.
  parent.children_ns += end.kind == ThreadEvent::Kind::kScopeLeftOpen
                            ? instance.children_ns
                            : end.time_ns - instance.begin_ns;
  parent.launched.Add(instance.launched);
  instance.launched = {};
}

void ScopeWalker::ExcludeFromSelfTime(Stack& stack, int64_t from_ns,
                                      int64_t until_ns) {
  for (size_t depth = stack.depth; depth > 0; --depth) {
    Instance& scope = stack.instances[depth];
    scope.children_ns +=
        std::max<int64_t>(until_ns - std::max(from_ns, scope.begin_ns), 0);
    // The parent excludes this scope's whole duration when the scope ends, so
    // it now needs only the missing time from before this scope began.
    until_ns = scope.begin_ns;
  }
}

void ScopeWalker::HandleEvent(Stack& stack, const ThreadEvent& event) {
  if (event.begins_scope()) {
    const uint32_t parent =
        keeps_paths_ ? stack.instances[stack.depth].node : ScopeTree::kNoParent;
    if (++stack.depth == stack.instances.size()) stack.instances.emplace_back();
    const Group group = groups_.Of(event);
    const uint32_t node = tree_.NodeOf(parent, event.name, group.id);
    stack.instances[stack.depth] = {node, event.gpu_recorded, group.is_wanted(),
                                    event.time_ns};
    if (event.kind != ThreadEvent::Kind::kScopeBegin && group.is_wanted() &&
        selection_.WantsTime(event.time_ns)) {
      RecordValue(node, event);
    }
  } else if (event.ends_scope() && stack.depth > 0) {
    PopScope(stack, event);
  } else if (event.kind == ThreadEvent::Kind::kGap) {
    ExcludeFromSelfTime(stack, event.integer, event.time_ns);
  } else if (event.kind == ThreadEvent::Kind::kCommEvent &&
             event.comm_event->kind == format::CommEvent::Kind::kPolls) {
    // Calls such as MPI_Test that found nothing are recorded as one sum. Treat
    // the sum as a child scope.
    const format::Total polls = format::Total::FromPolls(*event.comm_event);
    Instance& parent = stack.instances[stack.depth];
    parent.children_ns += polls.total_ns;
    if (const Group group = groups_.Of(event);
        group.is_wanted() && selection_.WantsTime(event.time_ns)) {
      AddTotal(parent.node, polls, group.id);
    }
  }
}

uint32_t ScopeWalker::AddTotal(uint32_t parent, const format::Total& total,
                               format::NameId group) {
  const bool polls = total.is_polls();
  const uint32_t node =
      tree_.NodeOf(keeps_paths_ ? parent : ScopeTree::kNoParent,
                   polls ? total.comm_event.name : total.name, group);
  ScopeTotals& totals = tree_.nodes[node].totals;
  totals.durations.Add(total);
  totals.self_ns += total.kind == format::Total::Kind::kScope ? total.self_ns
                                                              : total.total_ns;
  if (!totals_only_) return node;
  totals.gpu_incomplete |=
      !has_gpu_sums_ || total.kind == format::Total::Kind::kRange;
  totals.gpu_span_unknown = true;
  totals.gpu_ops += total.gpu_ops;
  totals.gpu_ns += total.gpu_ns;
  return node;
}

void ScopeWalker::OnTotals(absl::Span<const format::Total> totals,
                           int64_t time_ns) {
  using format::Total;
  if (!selection_.WantsTime(time_ns) || !groups_.Ungrouped().is_wanted()) {
    return;
  }
  // The tree node of each total so far. Total::parent is an index into
  // `totals`.
  std::vector<uint32_t> nodes;
  for (const Total& total : totals) {
    const bool is_scope =
        total.kind == Total::Kind::kScope || total.is_polls() ||
        (total.kind == Total::Kind::kRange && !total.is_openmp);
    const uint32_t parent = total.parent == format::kNoId ? ScopeTree::kNoParent
                                                          : nodes[total.parent];
    nodes.push_back(is_scope ? AddTotal(parent, total) : ScopeTree::kNoParent);
    if (!has_gpu_sums_) continue;
    if (total.is_gpu_work()) ops_.all += total.count;
    if (total.parent == format::kNoId) ops_.with_call += total.gpu_ops;
    if (total.kind == Total::Kind::kOutsideScopes) {
      ops_.outside_scopes += total.gpu_ops;
    }
  }
}

void ScopeWalker::EndProcess(const reader::ProcessSummary& summary) {
  if (!has_gpu_sums_ || !HasLaunchCalls(summary)) return;
  // A node without this flag has only ranges, or scopes that never ended.
  for (ScopeTree::Node& node : tree_.nodes) {
    node.totals.gpu_known |= node.totals.gpu_span_unknown;
  }
}

const ThreadEvent* ScopeWalker::HandlePlainEvents(Stack& stack,
                                                  const ThreadEvent* event,
                                                  const ThreadEvent* end) {
  Instance* const bottom = stack.instances.data();
  const Instance* const last = &stack.instances.back();
  Instance* top = bottom + stack.depth;
  // kNoParent is all ones, so ORing with it makes every scope a root.
  const uint32_t root_mask = keeps_paths_ ? 0 : ScopeTree::kNoParent;
  for (; event != end; ++event) {
    if (event->kind == ThreadEvent::Kind::kScopeBegin && top != last) {
      const uint32_t node = tree_.NodeOf(top->node | root_mask, event->name);
      ++top;
      top->node = node;
      top->gpu_recorded = event->gpu_recorded;
      top->begin_ns = event->time_ns;
      top->children_ns = 0;
    } else if (event->kind == ThreadEvent::Kind::kScopeEnd && top != bottom &&
               top->launched.ops == 0) {
      ScopeTotals& totals = tree_.nodes[top->node].totals;
      const int64_t duration = event->time_ns - top->begin_ns;
      totals.durations.Add(duration);
      totals.self_ns += std::max<int64_t>(duration - top->children_ns, 0);
      totals.gpu_known |= top->gpu_recorded;
      (--top)->children_ns += duration;
    } else {
      break;
    }
  }
  stack.depth = top - bottom;
  return event;
}

void ScopeWalker::OnThreadEvents(uint32_t tid,
                                 absl::Span<const ThreadEvent> events) {
  Stack& stack = stacks_[tid];
  const bool wants_all = !selection_.filter.from_ns &&
                         !selection_.filter.to_ns && !groups_.is_active();
  for (const ThreadEvent* event = events.begin(); event != events.end();
       ++event) {
    if (wants_all) event = HandlePlainEvents(stack, event, events.end());
    if (event == events.end()) break;
    HandleEvent(stack, *event);
  }
  if (stack.depth == 0 && stacks_.size() > kMaxIdleStacks) stacks_.erase(tid);
}

void ScopeWalker::OnRange(const format::Range& range,
                          reader::RangeChange change) {
  using reader::RangeChange;
  auto& open = ranges_[range.tid];
  if (change == RangeChange::kBegin) {
    const Group group = groups_.Of(range);
    open[range.id] = {tree_.NodeOf(ScopeTree::kNoParent, range.name, group.id),
                      range.gpu_recorded, group.is_wanted(), range.begin_ns};
    if (group.is_wanted() && selection_.WantsTime(range.begin_ns)) {
      RecordValue(open[range.id].node, range);
    }
    return;
  }
  const auto ended = open.extract(range.id);
  if (open.empty()) ranges_.erase(range.tid);
  if (ended.empty() || change == RangeChange::kLost) return;
  // GPU work is attributed only to a range that ended on the thread that began
  // it. Otherwise that thread's later launches may be unrelated to the range. A
  // range that is still open may also have moved to another thread.
  const bool is_closed = change == RangeChange::kEnd;
  AddInstance(ended.mapped(), range.begin_ns + range.duration_ns, is_closed,
              is_closed && range.end_tid == range.tid);
}

void ScopeWalker::OnApiCall(const format::ApiCall& call,
                            absl::Span<const reader::LaunchedWork> launched) {
  Launched sum;
  uint64_t selected_ops = 0;
  uint64_t captured_ops = 0;
  bool is_replay = false;
  for (const reader::LaunchedWork& work : launched) {
    if (!selection_.WantsDevice(work.device)) continue;
    if (selection_.WantsTime(work.start_ns)) {
      ++selected_ops;
      captured_ops += work.captured == nullptr ? 0 : 1;
    }
    is_replay |= work.captured != nullptr;
    sum.Add(work);
  }
  if (sum.ops == 0) return;
  if (is_replay) AddReplay(call, launched);
  ops_.with_call += selected_ops;
  const auto stack = stacks_.find(call.tid);
  const auto ranges = ranges_.find(call.tid);
  const bool in_scope = stack != stacks_.end() && stack->second.depth > 0;
  if (in_scope) stack->second.instances[stack->second.depth].launched.Add(sum);
  if (ranges != ranges_.end()) {
    for (auto& [id, range] : ranges->second) range.launched.Add(sum);
  } else if (!in_scope) {
    ops_.outside_scopes += selected_ops - captured_ops;
  }
}

void ScopeWalker::OnGpuWork(const reader::GpuWork& work) {
  if (selection_.Wants(work)) ++ops_.all;
}

}  // namespace gpuprof::analysis

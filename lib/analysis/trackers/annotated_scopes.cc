// Keeps a stack of each thread's open scopes that declare work or requests. The
// scopes between them are only counted.
#include "analysis/trackers/annotated_scopes.h"

#include <algorithm>

namespace gpuprof::analysis {

void AnnotatedScope::Gpu::Add(const Gpu& other) {
  if (other.ops == 0) return;
  device = ops == 0 || device == other.device ? other.device : format::kNoId;
  ops += other.ops;
  // The sum saturates, so that the times of a damaged trace cannot overflow it.
  ns = std::min(ns + other.ns, INT64_MAX / 2);
  end_ns = std::max(end_ns, other.end_ns);
}

AnnotatedScopes::AnnotatedScopes(ProcessContext& context)
    : selection_(context.selection()),
      names_(context.names()),
      groups_(context.Use<ArgumentGroups>()),
      work_of_key_(names_, format::WorkOfKey) {}

bool AnnotatedScopes::Annotate(absl::Span<const format::Argument> arguments,
                               AnnotatedScope& scope) {
  bool has_work = false;
  for (const auto& [key, value] : arguments) {
    const absl::Span<const int64_t> requests =
        format::RequestsOf(names_[key], value);
    scope.requests.insert(scope.requests.end(), requests.begin(),
                          requests.end());
    scope.is_batch |= !requests.empty() && names_[key] == format::kBatchKey;
    const std::optional<format::DeclaredWork> kind = work_of_key_[key];
    if (const auto amount = kind ? format::AmountOfWork(value) : std::nullopt) {
      scope.work[*kind] = scope.work[*kind].value_or(0) + *amount;
      has_work = true;
    }
  }
  absl::c_sort(scope.requests);
  scope.requests.erase(std::ranges::unique(scope.requests).begin(),
                       scope.requests.end());
  return has_work || !scope.requests.empty();
}

void AnnotatedScopes::Publish(const AnnotatedScope& scope) const {
  for (const OnEnd& subscriber : subscribers_) subscriber(scope);
}

void AnnotatedScopes::Follow(const reader::ThreadEvent& event,
                             std::vector<OpenScope>& open) {
  using Kind = reader::ThreadEvent::Kind;
  if (event.argument_count != 0) {
    AnnotatedScope scope = {.name = event.name,
                            .group = groups_.Of(event),
                            .begin_ns = event.time_ns,
                            .end_ns = event.time_ns};
    if (Annotate(event.arguments(), scope)) {
      if (event.begins_scope()) return open.push_back({std::move(scope)});
      scope.kind = AnnotatedScope::Kind::kMark;
      scope.has_ended = true;
      return Publish(scope);
    }
  }
  if (open.empty() || event.is_instant()) return;
  if (event.begins_scope()) {
    ++open.back().inner_depth;
    return;
  }
  if (open.back().inner_depth != 0) {
    --open.back().inner_depth;
    return;
  }
  AnnotatedScope scope = std::move(open.back().scope);
  open.pop_back();
  if (!open.empty()) {
    AnnotatedScope& parent = open.back().scope;
    parent.gpu.Add(scope.gpu);
    if (scope.requests.empty()) {
      parent.own_gpu_ns =
          std::min(parent.own_gpu_ns + scope.own_gpu_ns, parent.gpu.ns);
    }
  }
  // A lost scope continues as a range, or its end is in a missing chunk.
  if (event.kind == Kind::kScopeLost) return;
  scope.end_ns = event.time_ns;
  scope.has_ended = event.kind == Kind::kScopeEnd;
  Publish(scope);
}

void AnnotatedScopes::OnThreadEvents(
    uint32_t tid, absl::Span<const reader::ThreadEvent> events) {
  if (!threads_.contains(tid) && absl::c_none_of(events, [](const auto& event) {
        return event.argument_count != 0;
      })) {
    return;
  }
  Thread& thread = threads_[tid];
  for (const reader::ThreadEvent& event : events) Follow(event, thread.scopes);
  if (thread.scopes.empty() && thread.ranges.empty()) threads_.erase(tid);
}

void AnnotatedScopes::OnRange(const format::Range& range,
                              reader::RangeChange change) {
  if (range.arguments == nullptr) return;
  if (change == reader::RangeChange::kBegin) {
    AnnotatedScope scope = {.name = range.name,
                            .group = groups_.Of(range),
                            .kind = AnnotatedScope::Kind::kRange,
                            .begin_ns = range.begin_ns};
    const bool is_scope =
        (range.flags & format::Range::kBeganAsScope) != 0 ||
        absl::c_any_of(*range.arguments,
                       [this](const format::Argument& argument) {
                         return names_[argument.key] == format::kCoroutineKey;
                       });
    if (is_scope) scope.kind = AnnotatedScope::Kind::kScope;
    if (Annotate(*range.arguments, scope)) {
      threads_[range.tid].ranges[range.id] = std::move(scope);
    }
    return;
  }
  const auto thread = threads_.find(range.tid);
  if (thread == threads_.end()) return;
  auto entry = thread->second.ranges.extract(range.id);
  if (entry.empty()) return;
  AnnotatedScope& scope = entry.mapped();
  scope.end_ns = range.begin_ns + range.duration_ns;
  scope.has_ended = change == reader::RangeChange::kEnd;
  // As in ScopeWalker: the thread's later launches may be unrelated to a range
  // that ended elsewhere.
  scope.owns_launches = scope.has_ended && range.end_tid == range.tid;
  if (!scope.owns_launches) scope.gpu = {};
  Publish(scope);
}

void AnnotatedScopes::OnApiCall(
    const format::ApiCall& call,
    absl::Span<const reader::LaunchedWork> launched) {
  const auto thread = threads_.find(call.tid);
  if (thread == threads_.end()) return;
  AnnotatedScope::Gpu sum;
  for (const reader::LaunchedWork& work : launched) {
    if (!selection_.WantsDevice(work.device)) continue;
    sum.Add(
        {1, work.duration_ns, work.start_ns + work.duration_ns, work.device});
  }
  if (sum.ops == 0) return;
  for (auto& [id, range] : thread->second.ranges) range.gpu.Add(sum);
  if (thread->second.scopes.empty()) return;
  AnnotatedScope& scope = thread->second.scopes.back().scope;
  scope.gpu.Add(sum);
  scope.own_gpu_ns = std::min(scope.own_gpu_ns + sum.ns, scope.gpu.ns);
}

}  // namespace gpuprof::analysis

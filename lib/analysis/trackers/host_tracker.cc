// Tracks the site of each host thread: the scope, PyTorch operator and API call
// that it is in. It keeps each thread's stack of open scopes, classifies the
// scopes by name, and computes the site from the stack only when it is needed.
#include "analysis/trackers/host_tracker.h"

#include <algorithm>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "analysis/names/pauses.h"
#include "analysis/names/pytorch_names.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {

using format::kNoId;

bool IsDataLoaderName(const std::string& name) {
  std::string letters = absl::AsciiStrToLower(name);
  std::erase_if(letters, [](char c) { return !absl::ascii_isalpha(c); });
  // Keep names such as "upload_data" from matching "loaddata".
  absl::StrReplaceAll({{"upload", " "}, {"download", " "}, {"offload", " "}},
                      &letters);
  constexpr absl::string_view kKeywords[] = {
      "dataload", "loaddata",   "loadbatch",      "nextbatch",
      "getbatch", "fetchbatch", "iteratorgetnext"};
  return absl::c_any_of(kKeywords, [&](absl::string_view keyword) {
    return absl::StrContains(letters, keyword);
  });
}

HostTracker::HostTracker(ProcessContext& context)
    : names_(context.names()),
      roles_([this](format::NameId id) { return RoleOf(id); }),
      labels_([this](format::NameId id) { return LabelOf(id); }) {}

format::NameId HostTracker::LabelOf(format::NameId id) const {
  const absl::string_view name = names_[id];
  if (roles_[id] == Role::kPause) return id;
  if (roles_[id] == Role::kOperator) {
    return names_.InternInDomain(format::kOperatorDomain,
                                 format::WithoutShapes(name));
  }
  return names_.Intern(WithoutStepNumber(format::WithoutSerialNumbers(name)));
}

HostTracker::Role HostTracker::RoleOf(format::NameId id) const {
  const std::string& name = names_[id];
  const std::string domain = names_.DomainOf(id);
  // XLA prefixes the names of Python functions with a dollar sign.
  const bool is_python = domain == kPythonDomain || absl::StartsWith(name, "$");
  // Names such as "<built-in method ...>" say nothing about the location.
  if (is_python && absl::StartsWith(name, "<")) return Role::kIgnored;
  if (PauseOf(names_, id)) return Role::kPause;
  if (IsDataLoaderName(name)) return Role::kLoader;
  // torch.profiler's scope around a module is as good as a named one.
  if (is_python && !IsModuleCall(name)) return Role::kPython;
  // Old versions of PyTorch list PyTorch's built-in annotations, such as
  // "Optimizer.step#SGD.step", among the operators. The '#' shows that they are
  // not operators.
  return domain == format::kOperatorDomain && !absl::StrContains(name, "#")
             ? Role::kOperator
             : Role::kNamed;
}

Site HostTracker::EnterScope(Site outer, format::NameId scope) const {
  const Role role = roles_[scope];
  if (role == Role::kPause) return {.scope = scope, .is_paused = true};
  if (outer.is_paused) return outer;
  // Scopes inside a data loader are ignored, so that all its time goes to one
  // site. The exception is PyTorch's own annotation of the loader, which has a
  // '#' and is more specific.
  if (outer.loads_data &&
      (role != Role::kLoader || !absl::StrContains(names_[scope], "#"))) {
    return outer;
  }
  switch (role) {
    case Role::kNamed:
    case Role::kLoader: {
      const format::NameId label = labels_[scope];
      format::NameId& parent =
          enclosing_.try_emplace(label, outer.scope).first->second;
      if (parent != outer.scope) parent = kNoId;
      return {.scope = label, .loads_data = role == Role::kLoader};
    }
    case Role::kOperator:
    case Role::kPython:
      // Keep the outermost operator, or else the innermost Python function.
      if (outer.op == kNoId || roles_[outer.op] != Role::kOperator) {
        outer.op = role == Role::kOperator ? labels_[scope] : scope;
      }
      return outer;
    case Role::kPause:
    case Role::kIgnored:
      break;
  }
  return outer;
}

Site HostTracker::SiteOf(const Thread& thread) const {
  std::vector<Site>& sites = thread.sites;
  while (sites.size() < thread.scopes.depth()) {
    sites.push_back(EnterScope(sites.empty() ? Site() : sites.back(),
                               thread.scopes[sites.size()]));
  }
  return sites.empty() ? Site() : sites.back();
}

Site HostTracker::SiteOf(uint32_t tid) const {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? Site() : SiteOf(found->second);
}

Site HostTracker::SiteOfCause(const format::Span& record) const {
  // If no call has the record's correlation id, use the call that started last
  // among those still running when the record began.
  const Thread* cause = nullptr;
  std::pair<int64_t, uint32_t> latest = {INT64_MIN, 0};
  for (const auto& [tid, thread] : threads_) {
    if (!thread.call) continue;
    const format::Span& call = thread.call->span;
    if (record.correlation != 0 && call.correlation == record.correlation) {
      return SiteOf(thread);
    }
    if (call.end_ns() >= record.start_ns &&
        std::pair(call.start_ns, tid) > latest) {
      latest = {call.start_ns, tid};
      cause = &thread;
    }
  }
  return cause == nullptr ? Site() : SiteOf(*cause);
}

void HostTracker::Advance(uint32_t tid, Thread& thread, int64_t time_ns) {
  while (thread.since_ns < time_ns) {
    HostInterval interval = {tid, thread.since_ns, time_ns, SiteOf(thread)};
    if (thread.call && thread.call->span.end_ns() > thread.since_ns) {
      interval.site.call = thread.call->name;
      interval.site.line = thread.call->line;
      interval.call = thread.call->span;
      interval.to_ns = std::min(time_ns, interval.call.end_ns());
    }
    thread.since_ns = interval.to_ns;
    for (const OnInterval& subscriber : subscribers_) subscriber(interval);
  }
}

void HostTracker::AdvanceTo(uint32_t tid, int64_t time_ns) {
  Advance(tid, threads_[tid], time_ns);
}

void HostTracker::AdvanceAllTo(int64_t time_ns) {
  for (auto& [tid, thread] : threads_) Advance(tid, thread, time_ns);
}

void HostTracker::OnThreadEvents(uint32_t tid,
                                 absl::Span<const reader::ThreadEvent> events) {
  Thread& thread = threads_[tid];
  for (const reader::ThreadEvent& event : events) {
    if (event.is_instant()) continue;
    if (event.begins_scope()) {
      const Role role = roles_[event.name];
      has_loader_ |= role == Role::kLoader;
      publishes_ |= role == Role::kLoader || role == Role::kPause;
    }
    if (publishes_ && !subscribers_.empty()) {
      Advance(tid, thread, event.time_ns);
    }
    thread.scopes.Follow(
        event, [](const reader::ThreadEvent& begin) { return begin.name; },
        [&thread](auto&... /*ended*/) {
          // Drop the cached site of the scope that ended.
          if (thread.sites.size() > thread.scopes.depth()) {
            thread.sites.pop_back();
          }
        });
  }
}

void HostTracker::OnApiCall(const format::ApiCall& call,
                            absl::Span<const reader::LaunchedWork> launched) {
  Thread& thread = threads_[call.tid];
  Advance(call.tid, thread, call.span.start_ns);
  // Ignore a nested call, such as a driver call that the runtime makes: the
  // program made only the outer one.
  if (!thread.call || thread.call->span.end_ns() < call.span.end_ns()) {
    thread.call = call;
  }
  // Remember the site until OnGpuWork() has seen the launched work. Records
  // arrive in order of their start, so work that clock error puts before the
  // call has already been dispatched, and is not counted.
  const size_t pending = absl::c_count_if(launched, [&](const auto& work) {
    return work.start_ns >= call.span.start_ns;
  });
  if (pending != 0) {
    Launch& launch = launches_[call.span.correlation];
    launch = {SiteOf(thread), pending};
    launch.site.line = call.line;
  }
}

void HostTracker::OnGpuWork(const reader::GpuWork& work) {
  publishes_ = true;
  const auto found = launches_.find(work.span.correlation);
  if (found == launches_.end()) {
    // Clock error can put work before its launch call. Use the launching
    // thread's current site then.
    launch_site_ = work.launch == nullptr
                       ? Site{.is_unknown = work.captured == nullptr}
                       : SiteOf(work.launch->tid);
  } else {
    launch_site_ = found->second.site;
    if (--found->second.pending == 0) launches_.erase(found);
  }
  for (const auto* scope : reader::OutermostFirst(work.captured)) {
    launch_site_ = EnterScope(launch_site_, scope->name);
  }
}

}  // namespace gpuprof::analysis

#include "sources/cupti/open_work.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace gpuprof::cupti {

void OpenWorkList::NoteCall(const format::Call& call, bool synchronizes) {
  constexpr size_t kCallsKept = size_t{1} << 16;
  const format::Span& span = call.span;
  if (synchronizes) {
    last_synchronized_ns_ = std::max(last_synchronized_ns_, span.end_ns());
  }
  launches_.resize(kCallsKept);
  launches_[static_cast<uint64_t>(span.correlation) % kCallsKept] = {
      span.correlation, span.start_ns + span.duration_ns / 2, call.tid};
}

void OpenWorkList::NoteFinished(const format::Place& place, int64_t end_ns) {
  int64_t& last_ns = last_end_ns_[StreamOf(place)];
  last_ns = std::max(last_ns, end_ns);
}

int64_t OpenWorkList::LastEndNs(const format::Place& place) const {
  const auto found = last_end_ns_.find(StreamOf(place));
  return found == last_end_ns_.end() ? 0 : found->second;
}

void OpenWorkList::FindLaunch(Entry& entry) const {
  const int64_t id = entry.work.correlation;
  if (entry.launch || id == 0 || launches_.empty()) return;
  const Launch& known = launches_[static_cast<uint64_t>(id) % launches_.size()];
  if (known.correlation == id) entry.launch = known;
}

void OpenWorkList::Set(const Key& key, Work work, int64_t now_ns) {
  Entry& entry = entries_[key];
  entry.work = std::move(work);
  entry.seen_ns = now_ns;
  if (entry.work.abandoned) entry.abandoned_ns = now_ns;
  FindLaunch(entry);
}

size_t OpenWorkList::RemoveAbandonedThatEnded(int64_t now_ns) {
  for (auto& [key, entry] : entries_) {
    if (entry.work.abandoned) entry.seen_ns = now_ns;
  }
  return std::erase_if(entries_, [this](const auto& keyed) {
    const Entry& entry = keyed.second;
    return entry.work.abandoned &&
           std::max(LastEndNs(entry.work.place), last_synchronized_ns_) >
               entry.abandoned_ns;
  });
}

Launches OpenWorkList::Count() const {
  Launches count;
  for (const auto& [key, entry] : entries_) {
    if (entry.work.in_graph) {
      ++count.graphs;
    } else if (!entry.work.kernel.empty()) {
      ++count.kernels;
    }
  }
  return count;
}

void OpenWorkList::List(const recorder::ScopeHistory& scopes, bool provisional,
                        std::vector<format::NamedOpenWork>& out) {
  using State = format::OpenWork::State;
  std::vector<Entry*> in_launch_order;
  for (auto& [key, entry] : entries_) in_launch_order.push_back(&entry);
  std::stable_sort(in_launch_order.begin(), in_launch_order.end(),
                   [](const Entry* a, const Entry* b) {
                     return a->work.correlation < b->work.correlation;
                   });
  absl::flat_hash_set<Stream> streams;
  for (Entry* entry : in_launch_order) {
    const Work& work = entry->work;
    const bool first = streams.insert(StreamOf(work.place)).second;
    FindLaunch(*entry);
    const std::optional<Launch>& launch = entry->launch;
    if (first && launch && entry->scope.empty()) {
      entry->scope = scopes.ScopesAt(launch->tid, launch->time_ns);
    }
    const int64_t from_ns = std::min(
        entry->seen_ns, std::max(launch ? launch->time_ns : work.lent_ns,
                                 LastEndNs(work.place)));
    out.push_back({{.span = {from_ns, entry->seen_ns - from_ns},
                    .place = work.place,
                    .state = first ? State::kFirstInStream : State::kQueued,
                    .provisional = provisional},
                   work.kernel,
                   entry->scope});
  }
}

}  // namespace gpuprof::cupti

// Keeps the list of "open" GPU work: kernels, copies and graphs whose activity
// record has no end time yet. It estimates since when each stream's first entry
// has been running, so that reports can show where a program hangs. Work is
// "abandoned" if a forced flush returned its record, so that CUPTI will never
// report its end.
#include "record/sources/cupti/open_work.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"

namespace gpuprof::cupti {

void OpenWorkList::OnApiCall(const format::ApiCall& call, Wait wait) {
  constexpr size_t kMaxCalls = size_t{1} << 16;
  const format::Span& span = call.span;
  if (wait != Wait::kNothing) {
    int64_t& last_ns =
        wait == Wait::kDevice ? last_device_wait_ns_ : last_other_wait_ns_;
    last_ns = std::max(last_ns, span.end_ns());
  }
  launches_.resize(kMaxCalls);
  launches_[static_cast<uint64_t>(span.correlation) % kMaxCalls] = {
      span.correlation, span.start_ns + span.duration_ns / 2, call.tid};
}

void OpenWorkList::OnWorkFinished(const format::StreamId& stream_id,
                                  int64_t end_ns) {
  int64_t& last_ns = last_end_ns_[KeyOf(stream_id)];
  last_ns = std::max(last_ns, end_ns);
}

int64_t OpenWorkList::LastEndNs(const format::StreamId& stream_id) const {
  const auto found = last_end_ns_.find(KeyOf(stream_id));
  return found == last_end_ns_.end() ? 0 : found->second;
}

void OpenWorkList::FindLaunch(Entry& entry) const {
  const int64_t id = entry.work.correlation;
  if (entry.launch || id == 0 || launches_.empty()) return;
  const Launch& call = launches_[static_cast<uint64_t>(id) % launches_.size()];
  if (call.correlation == id) entry.launch = call;
}

void OpenWorkList::Set(const Key& key, Work work, int64_t now_ns) {
  Entry& entry = entries_[key];
  entry.work = std::move(work);
  entry.seen_ns = now_ns;
  if (entry.work.abandoned) entry.abandoned_ns = now_ns;
  FindLaunch(entry);
}

void OpenWorkList::RemoveAbandonedThatEnded(int64_t now_ns) {
  // Abandoned work is never read again, so it is assumed to be still open.
  for (auto& [key, entry] : entries_) {
    if (entry.work.abandoned) entry.seen_ns = now_ns;
  }
  std::erase_if(entries_, [this](const auto& item) {
    const Entry& entry = item.second;
    return entry.work.abandoned &&
           std::max(LastEndNs(entry.work.stream_id), last_device_wait_ns_) >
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
                        bool all_names,
                        std::vector<format::NamedOpenWork>& out) {
  using State = format::OpenWork::State;
  std::vector<Entry*> in_launch_order;
  in_launch_order.reserve(entries_.size());
  for (auto& [key, entry] : entries_) in_launch_order.push_back(&entry);
  std::stable_sort(in_launch_order.begin(), in_launch_order.end(),
                   [](const Entry* a, const Entry* b) {
                     return a->work.correlation < b->work.correlation;
                   });
  constexpr size_t kMaxNameBytes = 2048;
  size_t name_bytes = 0;
  absl::flat_hash_set<absl::string_view> names;
  absl::flat_hash_map<StreamKey, format::Span> span_of_stream;
  for (Entry* entry : in_launch_order) {
    const Work& work = entry->work;
    FindLaunch(*entry);
    const std::optional<Launch>& launch = entry->launch;
    // The work cannot have started before its launch, or before the previous
    // work on its stream ended.
    const int64_t from_ns = std::min(
        entry->seen_ns, std::max(launch ? launch->time_ns : work.issued_ns,
                                 LastEndNs(work.stream_id)));
    // Only the first open work of a stream can be running. The work queued
    // behind it gets the same start time and duration.
    const auto [stream, is_first] = span_of_stream.try_emplace(
        KeyOf(work.stream_id), format::Span{from_ns, entry->seen_ns - from_ns});
    if (is_first && launch && entry->scope.empty()) {
      entry->scope = scopes.ScopesAt(launch->tid, launch->time_ns);
    }
    if (is_first || all_names || name_bytes < kMaxNameBytes) {
      if (names.insert(work.kernel).second) name_bytes += work.kernel.size();
    }
    // A stream or event synchronization that returned after the work was
    // abandoned may have been for this stream. The work is then not marked as
    // first in its stream, so that no report calls it stuck.
    const bool may_have_ended =
        work.abandoned && last_other_wait_ns_ > entry->abandoned_ns;
    out.push_back({{.span = stream->second,
                    .stream_id = work.stream_id,
                    .state = is_first && !may_have_ended ? State::kFirstInStream
                                                         : State::kQueued,
                    .provisional = provisional},
                   names.contains(work.kernel) ? work.kernel : "",
                   entry->scope});
  }
}

}  // namespace gpuprof::cupti

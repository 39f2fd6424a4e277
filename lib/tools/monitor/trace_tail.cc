// Decodes each new chunk of a growing trace, and adds its events to the
// process's sums and to its RankProgress.
#include "tools/monitor/trace_tail.h"

#include <algorithm>
#include <vector>

#include "common/clock/ticks.h"

namespace gpuprof::monitor {
namespace {

namespace native = reader::native;
using format::NameId;
using format::Total;
using reader::ThreadEvent;

constexpr int64_t kRecentNs = 10'000'000'000;
// The most scope, kernel or counter names that are tracked for one process.
constexpr size_t kMaxNames = 4096;

// Returns null if `name` is new and the map is full.
template <typename Value>
Value* FindOrAdd(absl::flat_hash_map<NameId, Value>& by_name, NameId name) {
  return by_name.size() < kMaxNames || by_name.contains(name) ? &by_name[name]
                                                              : nullptr;
}

}  // namespace

void TraceTail::Sums::Add(const Sums& more) {
  for (const auto member : {&Sums::scopes, &Sums::kernels}) {
    for (const auto& [name, time] : more.*member) {
      if (TimeTotal* sum = FindOrAdd(this->*member, name)) *sum += time;
    }
  }
}

// A scope that is still open counts up to the end of the chunk, so that a hang
// is visible. In a summary, a scope's whole time is in the totals after it
// ends.
void TraceTail::SumThread(const native::ThreadSegment& thread, int64_t last_ns,
                          Sums& sums) {
  const auto add = [&](const ThreadEvent& begin, int64_t end_ns,
                       uint64_t count) {
    if (process_.totals_only) return;
    const int64_t from_ns = std::max(begin.time_ns, since_ns_.value_or(0));
    sums.scopes[begin.name] += {count, std::max<int64_t>(end_ns - from_ns, 0)};
  };
  std::vector<ThreadEvent> open = thread.open_before;
  for (ThreadEvent& begin : open) {
    begin.time_ns = std::max(begin.time_ns, counted_until_ns_);
  }
  thread.events.ForEach(open.size(), [&](const ThreadEvent& event) {
    if (event.begins_scope()) {
      open.push_back(event);
    } else if (event.ends_scope()) {
      // A scope that became a range is counted as that range.
      if (event.kind == ThreadEvent::Kind::kScopeEnd) {
        add(open.back(), event.time_ns, 1);
      }
      open.pop_back();
    } else if (event.kind == ThreadEvent::Kind::kCounter) {
      auto* latest = FindOrAdd(counters_, event.name);
      if (latest != nullptr && event.time_ns >= latest->first) {
        *latest = {event.time_ns, event.real};
      }
    }
  });
  for (const ThreadEvent& begin : open) add(begin, last_ns, 0);
}

void TraceTail::SumRecords(const native::ChunkRecords& records, Sums& sums) {
  for (const format::Kernel& kernel : records.kernels) {
    sums.kernels[kernel.name] += {1, kernel.span.duration_ns};
  }
  for (const Total& total : records.totals) {
    if (total.kind == Total::Kind::kKernel) {
      sums.kernels[total.name] += {total.count, total.total_ns};
    }
  }
  // The monitor samples the GPUs of its own host itself.
  if (since_ns_) return;
  for (const format::PhysicalGpu& gpu : records.gpus) {
    gpus_[gpu.index].info = gpu;
    gpus_[gpu.index].host = process_.host;
  }
  for (const format::Sample& sample : records.samples) {
    const auto gpu = gpus_.find(sample.gpu_index);
    if (gpu != gpus_.end()) gpu->second.Add(sample, /*max_history=*/1);
  }
}

void TraceTail::OnChunk(const TraceFeed::Chunk& chunk, Sums& sums) {
  const format::Header& header = chunk.header;
  const bool is_host = header.content == format::Content::kHost;
  has_gap_ |= chunk.follows_gap;
  // A later version of the format may add other kinds of chunk.
  if (!is_host && header.content != format::Content::kGpu) return;
  const auto parsed = decoder_->parser.Parse(header, chunk.compressed);
  if (!parsed.ok()) return;
  const proto::Chunk& message = **parsed;
  const uint32_t previous_window = window_.index;
  process_ = native::DecodeProcess(message);
  window_ = native::DecodeMessage<format::Window>(message.window());
  losses_ = native::DecodeMessage<format::Losses>(message.losses());
  to_unix_ns_ = static_cast<int64_t>(message.clock().unix_ns() -
                                     message.clock().trace_ns());
  has_gap_ |= window_.index != previous_window;
  const int64_t last_ns = native::ClampTime(header.bounds.last_ns);
  if (chunk.is_repeat || last_ns < since_ns_) {
    has_gap_ = true;
    return;
  }
  const RankProgress::ChunkInfo info = {last_ns, to_unix_ns_,
                                        process_.totals_only, has_gap_};
  if (!is_host) {
    if (const auto records =
            native::DecodeRecords(message, decoder_->names.table)) {
      SumRecords(*records, sums);
      progress_.Add(*records, info, decoder_->names);
    }
    return;
  }
  const auto events = native::DecodeHostEvents(message, decoder_->names.table);
  has_gap_ = !events.ok();
  if (!events.ok()) return;
  for (const native::ThreadSegment& thread : events->threads) {
    SumThread(thread, last_ns, sums);
  }
  for (const format::Range& range : events->ranges) {
    if (range.end_tid != 0 && !range.is_openmp) {
      sums.scopes[range.name] += {1, range.duration_ns};
    }
  }
  for (const Total& total : events->totals) {
    if (total.kind == Total::Kind::kScope ||
        (total.kind == Total::Kind::kRange && !total.is_openmp)) {
      sums.scopes[total.name] += {total.count, total.total_ns};
    }
  }
  progress_.Add(*events, info, decoder_->names);
  counted_until_ns_ = last_ns;
}

bool TraceTail::Read(uint64_t max_bytes) {
  Sums sums;
  bool has_grown = false;
  feed_.Read(max_bytes, process_.pid == 0 || process_.summary_interval_ns != 0,
             [&](const TraceFeed::Chunk& chunk) {
               has_grown = true;
               OnChunk(chunk, sums);
             });
  total_.Add(sums);
  if (!since_ns_) return has_grown;
  const int64_t now_ns = common::NowNs();
  recent_.emplace_back(now_ns, std::move(sums));
  while (recent_.front().first < now_ns - kRecentNs) recent_.pop_front();
  return has_grown;
}

Activity TraceTail::Describe(const Sums& sums) const {
  const reader::NameTable& names = decoder_->names.table;
  Activity activity = {process_, losses_};
  for (const auto& [name, time] : sums.scopes) {
    activity.scopes[names[name]] += time;
  }
  for (const auto& [name, time] : sums.kernels) {
    activity.kernels[names[name]] += time;
  }
  for (const auto& [name, latest] : counters_) {
    activity.counters[names[name]] = latest.second;
  }
  return activity;
}

Activity TraceTail::Recent() const {
  Sums sums;
  for (const auto& [time_ns, delta] : recent_) sums.Add(delta);
  return Describe(sums);
}

}  // namespace gpuprof::monitor

// Follows a growing trace file for `gpuprof monitor`. Each read decodes only
// the chunks (self-contained blocks of the file) added since the previous read,
// and adds their time by scope and by kernel to the running totals and to those
// of the last ten seconds.
#include "tools/monitor/trace_tail.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "common/clock/ticks.h"
#include "reader/model/model.h"
#include "reader/model/scope_stack.h"
#include "reader/native/catalog.h"
#include "reader/native/chunk_loader.h"
#include "reader/native/process_reader.h"

namespace gpuprof::monitor {
namespace {

using format::NameId;
using Kind = reader::ThreadEvent::Kind;

constexpr int64_t kRecentNs = 10'000'000'000;
// The most scope, kernel or counter names that are tracked for one process.
constexpr size_t kMaxNames = 4096;

// Returns null if `name` is new and the map is full.
template <typename Value>
Value* FindOrAdd(std::map<std::string, Value>& by_name,
                 const std::string& name) {
  return by_name.size() < kMaxNames || by_name.contains(name) ? &by_name[name]
                                                              : nullptr;
}

void AddTo(TotalsByName& sums, const TotalsByName& more) {
  for (const auto& [name, time] : more) {
    if (TimeTotal* sum = FindOrAdd(sums, name)) *sum += time;
  }
}

}  // namespace

// Sums the events in one batch, the chunks that one call of ReadNewChunks
// finds.
class TraceTail::Accumulator final : public reader::Visitor {
 public:
  // Scope time before `since_ns` is not counted. `open_before` is the previous
  // batch's `still_open`. `totals_only` marks a rank that stores sums instead
  // of individual events. A scope's whole time then arrives through OnTotals
  // after it ends, so scope events are not counted.
  Accumulator(int64_t since_ns, OpenScopes open_before, bool totals_only)
      : since_ns_(since_ns),
        open_before_(std::move(open_before)),
        totals_only_(totals_only) {}

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    auto& open = open_[tid];
    const auto end_scope = [&](const auto& begin, const auto& end) {
      EndScope({tid, open.depth() + 1, begin.time_ns}, begin.name, end);
    };
    for (const reader::ThreadEvent& event : events) {
      open.Follow(event, std::identity(), end_scope);
      if (event.kind != Kind::kCounter) continue;
      auto& latest = counters[event.name];
      if (event.time_ns >= latest.first) latest = {event.time_ns, event.real};
    }
  }

  void OnRange(const format::Range& range,
               reader::RangeChange change) override {
    if (change == reader::RangeChange::kEnd) {
      scopes[range.name] += {1, range.duration_ns};
    }
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel != nullptr) {
      kernels[work.kernel->name] += {1, work.span.duration_ns};
    }
  }

  void OnTotals(absl::Span<const format::Total> totals,
                int64_t /*time_ns*/) override {
    for (const format::Total& total : totals) {
      const TimeTotal time = {total.count, total.total_ns};
      if (total.kind == format::Total::Kind::kKernel) {
        kernels[total.name] += time;
      }
      if (total.kind == format::Total::Kind::kScope ||
          (total.kind == format::Total::Kind::kRange && !total.is_openmp)) {
        scopes[total.name] += time;
      }
    }
  }

  absl::flat_hash_map<NameId, TimeTotal> scopes;
  absl::flat_hash_map<NameId, TimeTotal> kernels;
  // The time and the value of each counter's latest sample.
  absl::flat_hash_map<NameId, std::pair<int64_t, double>> counters;
  OpenScopes still_open;

 private:
  // Adds the part of a scope's time that no earlier batch counted. A scope that
  // is still open counts up to the end of the batch, so that a hang is visible.
  // The reader ends such a scope with a kScopeLeftOpen event. kScopeLost means
  // that the scope's end is missing, or that the scope became a range. Such a
  // scope is not counted here.
  void EndScope(const OpenScopes::key_type& scope, NameId name,
                const reader::ThreadEvent& end) {
    if (end.kind == Kind::kScopeLost || totals_only_) return;
    const auto counted = open_before_.find(scope);
    const int64_t from_ns = counted != open_before_.end()
                                ? counted->second
                                : std::max(std::get<2>(scope), since_ns_);
    const int64_t to_ns = std::max(end.time_ns, from_ns);
    scopes[name] += {end.kind == Kind::kScopeEnd ? 1U : 0U, to_ns - from_ns};
    if (end.kind == Kind::kScopeLeftOpen) still_open[scope] = to_ns;
  }

  int64_t since_ns_;
  OpenScopes open_before_;
  bool totals_only_;
  absl::flat_hash_map<uint32_t, reader::ScopeStack<reader::ThreadEvent>> open_;
};

bool TraceTail::Read(const std::string& path, uint32_t pid) {
  if (path_.empty()) since_ns_ = common::NowNs() - kRecentNs;
  if (path != path_) {
    // Finish the old file before moving on to the new one.
    if (!path_.empty()) ReadNewChunks(pid);
    path_ = path;
    offset_ = 0;
  }
  ReadNewChunks(pid);
  while (!recent_.empty() &&
         recent_.front().first < common::NowNs() - kRecentNs) {
    recent_.pop_front();
  }
  return total_.process.pid == pid;
}

void TraceTail::ReadNewChunks(uint32_t pid) {
  namespace native = reader::native;
  native::Trace trace = {.files = {{path_, path_}}};
  absl::StatusOr<native::Scan> scan = native::ScanFile(trace.files[0], offset_);
  if (!scan.ok()) return;
  offset_ =
      scan->chunks.back().offset + scan->chunks.back().header.compressed_bytes;
  // Skip chunks without events, of kinds that a later version of the format may
  // add. The code below takes the process from the newest chunk, and such a
  // chunk may not describe it.
  std::erase_if(scan->chunks, [](const native::ChunkRef& chunk) {
    return !chunk.has_events();
  });
  if (scan->chunks.empty()) return;
  const native::ChunkRef newest = scan->chunks.back();
  native::ChunkLoader loader(trace.files);
  const absl::StatusOr<const proto::Chunk*> decoded = loader.Load(newest);
  if (!decoded.ok() || (*decoded)->process().pid() != pid) return;
  trace.process = total_.process = native::DecodeProcess(**decoded);
  trace.chunks = std::move(scan->chunks);
  // Skip chunks older than since_ns_, but always keep the newest, which has the
  // loss counts and the open scopes.
  const auto first = std::find_if(
      trace.chunks.begin(), trace.chunks.end() - 1, [&](const auto& chunk) {
        return chunk.header.bounds.last_ns >= since_ns_;
      });
  trace.chunks.erase(trace.chunks.begin(), first);

  reader::NameTable names;
  reader::Progress progress;
  const bool has_host_chunk =
      absl::c_any_of(trace.chunks, [](const native::ChunkRef& chunk) {
        return chunk.header.content == format::Content::kHost;
      });
  Accumulator accumulator(since_ns_, open_scopes_, trace.process.totals_only);
  total_.losses = native::ReadProcess(trace, {path_, names, progress},
                                      reader::VisitorList({&accumulator}))
                      .losses;
  // Only host chunks, which hold the CPU threads' events, list the open scopes.
  // A batch without one says nothing about them.
  if (has_host_chunk) open_scopes_ = std::move(accumulator.still_open);
  Activity& delta = recent_.emplace_back(common::NowNs(), Activity()).second;
  for (const auto& [name, time] : accumulator.scopes) {
    delta.scopes[names[name]] += time;
  }
  for (const auto& [name, time] : accumulator.kernels) {
    delta.kernels[names[name]] += time;
  }
  AddTo(total_.scopes, delta.scopes);
  AddTo(total_.kernels, delta.kernels);
  for (const auto& [name, latest] : accumulator.counters) {
    if (double* value = FindOrAdd(total_.counters, names[name])) {
      *value = latest.second;
    }
  }
}

Activity TraceTail::Recent() const {
  Activity recent = {total_.process, total_.losses, {}, {}, total_.counters};
  for (const auto& [time_ns, delta] : recent_) {
    AddTo(recent.scopes, delta.scopes);
    AddTo(recent.kernels, delta.kernels);
  }
  return recent;
}

}  // namespace gpuprof::monitor

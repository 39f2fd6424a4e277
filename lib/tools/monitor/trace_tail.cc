#include "tools/monitor/trace_tail.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "common/clock/ticks.h"
#include "reader/model/model.h"
#include "reader/native/catalog.h"
#include "reader/native/chunk_loader.h"
#include "reader/native/process_reader.h"

namespace gpuprof::monitor {
namespace {

using format::NameId;
using Kind = reader::ThreadEvent::Kind;

constexpr int64_t kLatelyNs = 10'000'000'000;
// Of each kind, for each process. Later ones are not followed.
constexpr size_t kMaxNames = 4096;

template <typename Value>
Value* Entry(std::map<std::string, Value>& by_name, const std::string& name) {
  return by_name.size() < kMaxNames || by_name.contains(name) ? &by_name[name]
                                                               : nullptr;
}

void AddTo(BusyByName& sums, const BusyByName& more) {
  for (const auto& [name, busy] : more) {
    if (Busy* sum = Entry(sums, name)) *sum += busy;
  }
}

}  // namespace

class TraceTail::Adder final : public reader::Visitor {
 public:
  // With only totals, a scope comes whole once it has ended.
  Adder(int64_t since_ns, Counted before, bool totals_only)
      : since_ns_(since_ns),
        before_(std::move(before)),
        totals_only_(totals_only) {}

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    std::vector<reader::ThreadEvent>& open = open_[tid];
    for (const reader::ThreadEvent& event : events) {
      if (event.begins_scope()) {
        open.push_back(event);
      } else if (event.kind == Kind::kCounter) {
        auto& latest = counters[event.name];
        if (event.time_ns >= latest.first) latest = {event.time_ns, event.real};
      } else if (event.kind <= Kind::kScopeLost && !open.empty()) {
        End({tid, open.size(), open.back().time_ns}, open.back().name, event);
        open.pop_back();
      }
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
      const Busy busy = {total.count, total.total_ns};
      if (total.kind == format::Total::Kind::kKernel) {
        kernels[total.name] += busy;
      }
      if (total.kind == format::Total::Kind::kScope) scopes[total.name] += busy;
    }
  }

  absl::flat_hash_map<NameId, Busy> scopes;
  absl::flat_hash_map<NameId, Busy> kernels;
  absl::flat_hash_map<NameId, std::pair<int64_t, double>> counters;
  Counted still_open;

 private:
  // One that is still open counts as far as it has come, so that a hang shows.
  void End(const Counted::key_type& scope, NameId name,
           const reader::ThreadEvent& end) {
    if (end.kind == Kind::kScopeLost || totals_only_) return;
    const auto counted = before_.find(scope);
    const int64_t from_ns = counted != before_.end()
                                ? counted->second
                                : std::max(std::get<2>(scope), since_ns_);
    const int64_t to_ns = std::max(end.time_ns, from_ns);
    scopes[name] += {end.kind == Kind::kScopeEnd ? 1U : 0U, to_ns - from_ns};
    if (end.kind == Kind::kScopeLeftOpen) still_open[scope] = to_ns;
  }

  int64_t since_ns_;
  Counted before_;
  bool totals_only_;
  absl::flat_hash_map<uint32_t, std::vector<reader::ThreadEvent>> open_;
};

bool TraceTail::Read(const std::string& path, uint32_t pid) {
  if (path_.empty()) since_ns_ = common::NowNs() - kLatelyNs;
  if (path != path_) {
    if (!path_.empty()) ReadOn(pid);
    path_ = path;
    offset_ = 0;
  }
  ReadOn(pid);
  while (!recent_.empty() &&
         recent_.front().first < common::NowNs() - kLatelyNs) {
    recent_.pop_front();
  }
  return total_.process.pid == pid;
}

void TraceTail::ReadOn(uint32_t pid) {
  namespace native = reader::native;
  native::Trace trace = {.files = {{path_, path_}}};
  absl::StatusOr<native::Scan> scan = native::ScanFile(trace.files[0], offset_);
  if (!scan.ok()) return;
  offset_ =
      scan->chunks.back().offset + scan->chunks.back().header.compressed_bytes;
  // A later format's chunks need not describe the process.
  std::erase_if(scan->chunks, [](const native::ChunkRef& chunk) {
    return !chunk.has_events();
  });
  if (scan->chunks.empty()) return;
  const native::ChunkRef newest = scan->chunks.back();
  native::ChunkLoader loader(trace.files);
  const absl::StatusOr<const proto::Chunk*> facts = loader.Load(newest);
  if (!facts.ok() || (*facts)->process().pid() != pid) return;
  trace.process = total_.process = native::ProcessOf(**facts);
  trace.chunks = std::move(scan->chunks);
  // The newest has the losses, and the scopes that are open.
  const auto first = std::find_if(
      trace.chunks.begin(), trace.chunks.end() - 1, [&](const auto& chunk) {
        return chunk.header.bounds.last_ns >= since_ns_;
      });
  trace.chunks.erase(trace.chunks.begin(), first);

  reader::NameTable names;
  reader::Progress progress;
  const bool has_host =
      absl::c_any_of(trace.chunks, [](const native::ChunkRef& chunk) {
        return chunk.header.content == format::Content::kHost;
      });
  Adder adder(since_ns_, counted_, trace.process.totals_only);
  total_.losses = native::ReadProcess(trace, {path_, names, progress},
                                      reader::VisitorList({&adder}))
                      .losses;
  if (has_host) counted_ = std::move(adder.still_open);
  Activity& fresh = recent_.emplace_back(common::NowNs(), Activity()).second;
  for (const auto& [name, busy] : adder.scopes) {
    fresh.scopes[names[name]] += busy;
  }
  for (const auto& [name, busy] : adder.kernels) {
    fresh.kernels[names[name]] += busy;
  }
  AddTo(total_.scopes, fresh.scopes);
  AddTo(total_.kernels, fresh.kernels);
  for (const auto& [name, latest] : adder.counters) {
    if (double* value = Entry(total_.counters, names[name])) {
      *value = latest.second;
    }
  }
}

Activity TraceTail::Lately() const {
  Activity lately = {total_.process, total_.losses, {}, {}, total_.counters};
  for (const auto& [time_ns, fresh] : recent_) {
    AddTo(lately.scopes, fresh.scopes);
    AddTo(lately.kernels, fresh.kernels);
  }
  return lately;
}

}  // namespace gpuprof::monitor

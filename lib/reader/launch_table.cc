#include "reader/launch_table.h"

#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::reader {
namespace {

// More calls than this with one id are not one call recorded several times.
constexpr size_t kMaxCallsAnId = 8;

bool Encloses(const format::Call& outer, const format::Call& inner) {
  return outer.tid == inner.tid && outer.span.start_ns <= inner.span.start_ns &&
         inner.span.end_ns() <= outer.span.end_ns();
}

}  // namespace

void LaunchTable::AddCall(const format::Call& call) {
  if (call.span.correlation == 0) return;
  auto& calls = entries_[call.span.correlation].calls;
  if (calls.size() < kMaxCallsAnId) calls.push_back({call});
}

void LaunchTable::AddWork(int64_t correlation, const GpuWork& work) {
  if (correlation != 0) entries_[correlation].work.push_back(work);
}

std::optional<LaunchTable::Work> LaunchTable::Take(const format::Call& call) {
  const auto found = entries_.find(call.span.correlation);
  if (found == entries_.end()) return Work();
  Entry& entry = found->second;
  Recorded* own = nullptr;
  bool inner = false;
  for (Recorded& other : entry.calls) {
    if (!Encloses(other.call, call)) continue;
    if (other.taken || !Encloses(call, other.call)) {
      inner = true;
    } else if (own == nullptr) {
      own = &other;
    }
  }
  if (own != nullptr) own->taken = true;
  std::optional<Work> work;
  if (!inner) work = std::exchange(entry.work, {});
  if (absl::c_all_of(entry.calls, [](const Recorded& r) { return r.taken; })) {
    entries_.erase(found);
  }
  return work;
}

void LaunchTable::DropOrphansBelow(int64_t correlation) {
  for (auto entry = entries_.begin();
       entry != entries_.end() && entry->first < correlation;) {
    entry =
        entry->second.calls.empty() ? entries_.erase(entry) : std::next(entry);
  }
}

}  // namespace gpuprof::reader

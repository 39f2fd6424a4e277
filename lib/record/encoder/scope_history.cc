// Finds which scopes were open on a thread at a recent time, such as the launch
// of a stuck kernel. It keeps the encoded events of the latest chunks (blocks
// of the trace), and replays their scope begins and ends up to that time.
#include "record/encoder/scope_history.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "common/format/wire.h"
#include "record/encoder/slots.h"

namespace gpuprof::recorder {
namespace {

// Enough for about a million scopes.
constexpr size_t kHistoryBytes = size_t{4} << 20;

size_t MemoryUsage(const ScopeHistory::Chunk& chunk) {
  size_t bytes = sizeof(chunk) + chunk.tags.size() * sizeof(uint32_t);
  for (const ScopeHistory::Thread& thread : chunk.threads) {
    bytes += sizeof(thread) + thread.types.size() + thread.time_deltas.size();
  }
  return bytes;
}

// Sets `open` to the names of the scopes that were open at `time_ns`. Returns
// true if the thread has a later event in this chunk, in which case later
// chunks cannot change the answer.
bool Replay(const NameLookup& names, const ScopeHistory::Chunk& chunk,
            const ScopeHistory::Thread& thread, int64_t time_ns,
            std::vector<absl::string_view>& open) {
  open.clear();  // A chunk begins by repeating the open scopes.
  absl::string_view types = thread.types;
  absl::string_view deltas = thread.time_deltas;
  int64_t event_ns = 0;
  while (!types.empty()) {
    event_ns += static_cast<int64_t>(format::TakeVarint(deltas));
    if (event_ns > time_ns) return true;
    const uint32_t tag = chunk.tags[format::TakeVarint(types)];
    const SlotKind kind = KindOf(tag);
    const bool ends =
        kind == kScopeEnd || kind == kScopeAbandon || kind == kScopeMoved;
    if (BeginsScope(kind)) {
      open.push_back(names.Text(NameOf(tag)));
    } else if (ends && !open.empty()) {
      open.pop_back();
    }
  }
  return false;
}

}  // namespace

void ScopeHistory::Add(Chunk chunk) {
  if (chunk.threads.empty()) return;
  bytes_ += MemoryUsage(chunk);
  chunks_.push_back(std::move(chunk));
  while (bytes_ > kHistoryBytes && chunks_.size() > 1) {
    bytes_ -= MemoryUsage(chunks_.front());
    evicted_until_ns_ = chunks_.front().last_ns;
    chunks_.pop_front();
  }
}

std::string ScopeHistory::ScopesAt(uint32_t tid, int64_t time_ns) const {
  if (time_ns <= evicted_until_ns_) return "";
  std::vector<absl::string_view> open;
  bool is_final = false;
  for (const Chunk& chunk : chunks_) {
    if (chunk.last_ns < time_ns) continue;
    for (const Thread& thread : chunk.threads) {
      if (thread.tid != tid || is_final) continue;
      is_final = Replay(names_, chunk, thread, time_ns, open);
    }
  }
  return absl::StrJoin(open, " > ");
}

}  // namespace gpuprof::recorder

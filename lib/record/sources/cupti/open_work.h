// The GPU work whose records CUPTI has begun and not finished.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_OPEN_WORK_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_OPEN_WORK_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/format/records.h"
#include "record/recorder/scope_history.h"
#include "record/sources/cupti/launch_counts.h"

namespace gpuprof::cupti {

class OpenWorkList {
 public:
  // Where the record is: a buffer's loan number, and the offset within it.
  using Key = std::pair<uint64_t, size_t>;
  struct Work {
    format::StreamId place;
    int64_t correlation = 0;
    std::string kernel;  // Empty for a copy, a memset or a whole graph.
    bool in_graph = false;
    int64_t lent_ns = 0;  // It was launched no earlier.
    // A forced flush took its record, so its end will never be reported.
    bool abandoned = false;
  };

  // What a call waits for.
  enum class Wait { kNothing, kStreamOrEvent, kDevice };

  // These two hear of every call and all finished work.
  void NoteCall(const format::ApiCall& call, Wait wait);
  void NoteFinished(const format::StreamId& place, int64_t end_ns);

  // Each was seen to be so at `now_ns`.
  void Set(const Key& key, Work work, int64_t now_ns);
  void Remove(const Key& key) {
    if (!entries_.empty()) entries_.erase(key);
  }
  void Clear() { entries_.clear(); }
  // Abandoned work stays open until there is a sign that it has ended: later
  // work of its stream, or a device synchronization.
  void RemoveAbandonedThatEnded(int64_t now_ns);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  // Graph nodes count as graphs, as in RecordDecoder::work_seen.
  [[nodiscard]] Launches Count() const;
  // Without `all_names`, queued work is named only up to a few kilobytes, so
  // that a long hang does not fill the trace or the ring with the same names.
  void List(const recorder::ScopeHistory& scopes, bool provisional,
            bool all_names, std::vector<format::NamedOpenWork>& out);

 private:
  struct Launch {
    int64_t correlation = 0;
    int64_t time_ns = 0;  // In the middle of the call.
    uint32_t tid = 0;
  };
  struct Entry {
    Work work;
    int64_t seen_ns = 0;
    int64_t abandoned_ns = 0;
    std::optional<Launch> launch;
    std::string scope;
  };
  using Stream = std::pair<uint32_t, uint32_t>;  // Its context, and its id.

  static Stream StreamOf(const format::StreamId& place) {
    return {place.context, place.stream};
  }
  [[nodiscard]] int64_t LastEndNs(const format::StreamId& place) const;
  void FindLaunch(Entry& entry) const;

  std::map<Key, Entry> entries_;
  absl::flat_hash_map<Stream, int64_t> last_end_ns_;
  int64_t last_device_wait_ns_ = 0;  // When each ended.
  int64_t last_other_wait_ns_ = 0;
  // The latest calls, at their correlation id modulo the size.
  std::vector<Launch> launches_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_OPEN_WORK_H_

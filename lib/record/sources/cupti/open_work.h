// Tracks "open" GPU work: kernels, copies and graphs that have an activity
// record without an end time. The trace lists this work, so that reports can
// show where a hung or killed program stopped.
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
#include "record/encoder/scope_history.h"
#include "record/sources/cupti/launch_counts.h"

namespace gpuprof::cupti {

// Owned by ActivitySource, and used only on the drain thread (gpuprof's
// background thread, which writes the trace). BufferReader sets and removes the
// entries.
class OpenWorkList {
 public:
  // Identifies a record by its buffer's serial number and its offset there.
  using Key = std::pair<uint64_t, size_t>;
  struct Work {
    format::StreamId stream_id;
    int64_t correlation = 0;
    std::string kernel;  // Empty for a copy, a memset or a whole graph.
    bool in_graph = false;
    // A lower bound on the launch time: when the record's buffer was issued.
    int64_t issued_ns = 0;
    // True if a forced flush returned the record, so that its end will never be
    // reported.
    bool abandoned = false;
  };

  // What an API call synchronizes with.
  enum class Wait { kNothing, kStreamOrEvent, kDevice };

  // Call these for every API call and for all finished work. They supply launch
  // times, and the evidence that abandoned work has ended.
  void OnApiCall(const format::ApiCall& call, Wait wait);
  void OnWorkFinished(const format::StreamId& stream_id, int64_t end_ns);

  // Adds or updates work that was seen to be open at `now_ns`.
  void Set(const Key& key, Work work, int64_t now_ns);
  void Remove(const Key& key) {
    if (!entries_.empty()) entries_.erase(key);
  }
  void Clear() { entries_.clear(); }
  // Removes abandoned work for which there is evidence that it has ended: later
  // work on its stream has finished, or a device synchronization has returned.
  void RemoveAbandonedThatEnded(int64_t now_ns);

  [[nodiscard]] bool empty() const { return entries_.empty(); }
  // Counts the open work: `kernels` is the kernels that were launched directly,
  // and `graphs` the records that belong to a CUDA graph.
  [[nodiscard]] Launches Count() const;
  // Appends the open work to `out`, in launch order. `provisional` means that
  // the work may still finish during the recording. Without `all_names`, the
  // names of queued kernels are limited to a few kilobytes, so that a long hang
  // does not fill the trace or its in-memory ring buffer with the same names.
  // The first work of each stream is always named, and gets the program's
  // scopes (named blocks of code) that were open at its launch.
  void List(const recorder::ScopeHistory& scopes, bool provisional,
            bool all_names, std::vector<format::NamedOpenWork>& out);

 private:
  struct Launch {
    int64_t correlation = 0;
    int64_t time_ns = 0;  // The midpoint of the API call.
    uint32_t tid = 0;
  };
  struct Entry {
    Work work;
    int64_t seen_ns = 0;  // When the work was last known to be open.
    int64_t abandoned_ns = 0;
    std::optional<Launch> launch;
    std::string scope;  // The scopes that were open at the launch.
  };
  using StreamKey = std::pair<uint32_t, uint32_t>;  // Context id, stream id.

  static StreamKey KeyOf(const format::StreamId& stream_id) {
    return {stream_id.context, stream_id.stream};
  }
  // When the latest finished work on the stream ended, or zero.
  [[nodiscard]] int64_t LastEndNs(const format::StreamId& stream_id) const;
  // Sets `entry.launch` if the launching call is still in launches_.
  void FindLaunch(Entry& entry) const;

  std::map<Key, Entry> entries_;
  absl::flat_hash_map<StreamKey, int64_t> last_end_ns_;
  // When the latest device synchronization, and the latest stream or event
  // synchronization, returned.
  int64_t last_device_wait_ns_ = 0;
  int64_t last_other_wait_ns_ = 0;
  // The latest API calls, indexed by correlation id modulo the size.
  std::vector<Launch> launches_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_OPEN_WORK_H_

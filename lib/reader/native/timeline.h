// Merges the decoded chunks of one process, and dispatches their events in the
// order that Visitor guarantees (reader/model/model.h).
//
// A chunk is a self-contained block of a trace. A host chunk holds scopes,
// which are named intervals that nest on their thread, and ranges, which need
// not nest. A record chunk holds GPU activity, API calls and samples. A window
// is a period of recording, from a start() to its stop(). The caller is
// ReadProcess (process_reader.h).
#ifndef GPUPROF_LIB_READER_NATIVE_TIMELINE_H_
#define GPUPROF_LIB_READER_NATIVE_TIMELINE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "common/format/frame.h"
#include "reader/model/kway_merge.h"
#include "reader/model/launch_table.h"
#include "reader/model/model.h"
#include "reader/native/host_events.h"
#include "reader/native/record_tables.h"
#include "reader/native/thread_tracks.h"

namespace gpuprof::reader::native {

// The caller alternates between adding chunks and calling Deliver, so only the
// events that are added but not yet delivered are in memory.
class Timeline {
 public:
  // `load(id)` must add all chunks that can still contain the correlation id,
  // so that an API call can be joined to its GPU work.
  Timeline(const NameTable& names, const VisitorList& visitors,
           std::function<void(int64_t)> load)
      : visitors_(visitors),
        threads_(visitors),
        launches_(names, visitors, std::move(load)) {}

  // Host chunks must be added in the order in which they were written, and
  // record chunks in any order. `last_ns` is the end of the host chunk.
  void Add(HostEvents host, int64_t last_ns);
  void Add(ChunkRecords chunk);
  // Schedules Visitor::OnBreak, because nothing was recorded between the end of
  // the latest host chunk and `until_ns`.
  void AddBreak(int64_t until_ns);

  // Says that a host chunk with these bounds is left out on purpose.
  void Skip(const format::Bounds& bounds) {
    if (bounds.step_marks != 0) {
      threads_.SkipSteps(bounds.step_tid, bounds.step_marks);
    }
  }
  // Whether a scope or range that began in [from_ns, to_ns) is open at the end
  // of the latest host chunk.
  [[nodiscard]] bool HasOpenInterval(int64_t from_ns, int64_t to_ns) const;

  // Ends all open scopes and ranges as left open, because the recording window
  // or the trace ends with the latest host chunk.
  void LeaveAllOpen();

  // Dispatches the events before `time_ns`, all of which must have been added.
  // The last millisecond is held back to allow for clock error. With
  // KWayMerge::kEnd, dispatches everything.
  void Deliver(int64_t time_ns);

 private:
  // Pending begins and ends of ranges, by time.
  using RangeEvents =
      absl::btree_multimap<int64_t, std::pair<format::Range, RangeChange>>;
  struct OpenRange {
    format::Range range;
    uint64_t last_chunk = 0;  // The `host_chunks_` when a chunk last listed it.
  };

  template <typename Record>
  void AddRecords(std::vector<Record>& records);
  void AddRanges(const std::vector<format::Range>& ranges, bool omits_open);
  void PushRange(int64_t time_ns, const format::Range& range,
                 RangeChange change);
  // Ends those of `open_ranges_` that were last listed before the host chunk
  // `before_chunk`, at the end of the latest one. `change` is kLost or
  // kLeftOpen.
  void CloseOpenRanges(RangeChange change, uint64_t before_chunk);
  void DeliverRanges(RangeEvents& events, int64_t time_ns);
  // Dispatches the thread events and ranges before `time_ns`.
  void DeliverHost(int64_t time_ns);
  void Dispatch(const format::ApiCall& call);

  const VisitorList& visitors_;
  ThreadTracks threads_;
  LaunchTable launches_;
  KWayMerge merge_;  // The pending records and breaks.
  // Keyed by the thread that began the range.
  std::map<uint32_t, RangeEvents> ranges_;
  // The ranges that are open at the end of the latest host chunk, by id.
  absl::flat_hash_map<int64_t, OpenRange> open_ranges_;
  uint64_t host_chunks_ = 0;  // How many have been added.
  int64_t host_last_ns_ = 0;  // The end of the latest host chunk.
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_TIMELINE_H_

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
      std::multimap<int64_t, std::pair<format::Range, RangeChange>>;

  template <typename Record>
  void AddRecords(std::vector<Record>& records);
  void AddRanges(const std::vector<format::Range>& ranges, bool omits_open);
  void PushRange(int64_t time_ns, const format::Range& range,
                 RangeChange change);
  // Ends all of `open_ranges_` at the end of the latest host chunk. `change` is
  // kLost or kLeftOpen.
  void CloseOpenRanges(RangeChange change);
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
  std::map<int64_t, format::Range> open_ranges_;
  int64_t host_last_ns_ = 0;  // The end of the latest host chunk.
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_TIMELINE_H_

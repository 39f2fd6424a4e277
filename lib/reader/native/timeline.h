// Puts one process's events in the order that the model promises.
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
#include "reader/native/thread_lanes.h"

namespace gpuprof::reader::native {

class Timeline {
 public:
  // `complete(id)` must add whatever else has that correlation id.
  Timeline(const NameTable& names, const VisitorList& visitors,
           std::function<void(int64_t)> complete)
      : visitors_(visitors),
        lanes_(visitors),
        launches_(names, visitors, std::move(complete)) {}

  // Host chunks come in the order written, GPU chunks in any.
  void Add(HostEvents host, int64_t last_ns);
  void Add(GpuEvents gpu);
  // What happened between the latest host chunk and `until_ns` is not known.
  void AddBreak(int64_t until_ns);

  // The window or the trace ends with the latest host chunk.
  void LeaveAllOpen();

  // Delivers most of what came before `time_ns`, all of which must have been
  // added. With KWayMerge::kEnd it delivers all.
  void Deliver(int64_t time_ns);

 private:
  using RangeEvents =
      std::multimap<int64_t, std::pair<format::Range, RangeChange>>;

  template <typename Record>
  void AddRecords(std::vector<Record> records);
  void AddRanges(const std::vector<format::Range>& ranges);
  void PushRange(int64_t time_ns, const format::Range& range, RangeChange how);
  void CloseOpenRanges(RangeChange how);
  void DeliverRanges(RangeEvents& events, int64_t time_ns);
  void DeliverHost(int64_t time_ns);
  void Dispatch(const format::ApiCall& call);

  const VisitorList& visitors_;
  ThreadLanes lanes_;
  LaunchTable launches_;
  KWayMerge feeds_;
  std::map<uint32_t, RangeEvents> ranges_;  // By the thread that began them.
  std::map<int64_t, format::Range> open_ranges_;
  int64_t host_last_ns_ = 0;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_TIMELINE_H_

// Puts one process's events in the order that the model promises.
#ifndef GPUPROF_LIB_READER_NATIVE_TIMELINE_H_
#define GPUPROF_LIB_READER_NATIVE_TIMELINE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <queue>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reader/launch_table.h"
#include "reader/model.h"
#include "reader/native/gpu_events.h"
#include "reader/native/host_events.h"
#include "reader/native/thread_lanes.h"

namespace gpuprof::reader::native {

class Timeline {
 public:
  Timeline(const NameTable& names, const Audience& audience)
      : names_(names), audience_(audience), lanes_(audience) {}

  // Host chunks come in the order written, GPU chunks in any.
  void Add(HostEvents host, int64_t last_ns);
  void Add(const GpuEvents& gpu);

  // The window or the trace ends with the latest host chunk.
  void LeaveAllOpen();

  // Delivers what came before `time_ns`, all of which must have been added.
  // `complete(id)` must add whatever else has that correlation id.
  void Deliver(int64_t time_ns, absl::FunctionRef<void(int64_t)> complete);

  void DropOrphansBelow(int64_t correlation) {
    launches_.DropOrphansBelow(correlation);
  }

 private:
  using RangeEvent = std::pair<format::Range, RangeChange>;
  struct Item {
    bool operator>(const Item& other) const {
      return std::pair(time_ns, order) > std::pair(other.time_ns, other.order);
    }

    int64_t time_ns;
    uint64_t order;
    std::variant<format::Call, RangeEvent> what;
  };

  void AddRanges(const std::vector<format::Range>& ranges);
  void PushRange(int64_t time_ns, const format::Range& range, RangeChange how);
  void CloseOpenRanges(RangeChange how);
  template <typename Record>
  void AddWork(const std::vector<Record>& records,
               void (Visitor::*method)(const Record&));

  const NameTable& names_;
  const Audience& audience_;
  ThreadLanes lanes_;
  LaunchTable launches_;
  std::priority_queue<Item, std::vector<Item>, std::greater<>> items_;
  uint64_t next_order_ = 0;
  std::map<int64_t, format::Range> open_ranges_;
  int64_t host_last_ns_ = 0;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_TIMELINE_H_

// Joins the pieces of each thread, and holds its events until their turn.
#ifndef GPUPROF_LIB_READER_NATIVE_THREAD_LANES_H_
#define GPUPROF_LIB_READER_NATIVE_THREAD_LANES_H_

#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "reader/model/model.h"
#include "reader/native/host_events.h"

namespace gpuprof::reader::native {

class ThreadLanes {
 public:
  explicit ThreadLanes(const VisitorList& visitors) : visitors_(visitors) {}

  // Takes the threads of the next host chunk.
  void Add(std::vector<ThreadPiece> pieces, std::optional<Gap> gap);
  // The window or the trace ends at `time_ns`.
  void LeaveAllOpen(int64_t time_ns);

  // Both deliver what came before `time_ns`.
  void DeliverThread(uint32_t tid, int64_t time_ns);
  void DeliverAll(int64_t time_ns);

 private:
  struct Batch {
    PackedEvents events;
    size_t delivered = 0;
  };
  struct Lane {
    // Closes the open scopes beyond the first `keep`.
    void Unwind(size_t keep, ThreadEvent::Kind how);
    void Push(PackedEvents events, size_t from = 0);

    std::vector<ThreadEvent> open;
    int64_t latest_ns = 0;
    uint64_t last_chunk = 0;
    std::deque<Batch> waiting;
  };

  void Deliver(uint32_t tid, Lane& lane, int64_t time_ns);

  const VisitorList& visitors_;
  // Few enough to stay in the processor's first cache.
  std::vector<ThreadEvent> unpacked_ = std::vector<ThreadEvent>(512);
  uint64_t chunks_ = 0;
  // By tid and serial number, so threads that share a tid come oldest first.
  std::map<std::pair<uint32_t, uint32_t>, Lane> lanes_;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_THREAD_LANES_H_

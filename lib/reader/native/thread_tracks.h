// Joins each thread's events across host chunks, and buffers them until the
// Timeline asks for them. Scope ends are synthesized where the trace lacks
// them, so visitors always see one end for each begin.
//
// A host chunk is a self-contained block of a trace with the threads' events,
// and a ThreadSegment is one thread's part of it. A track is the state kept
// here for one thread. A scope is a named interval that nests on its thread. A
// window is a period of recording, from a start() to its stop().
#ifndef GPUPROF_LIB_READER_NATIVE_THREAD_TRACKS_H_
#define GPUPROF_LIB_READER_NATIVE_THREAD_TRACKS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "reader/model/model.h"
#include "reader/native/host_events.h"

namespace gpuprof::reader::native {

class ThreadTracks {
 public:
  explicit ThreadTracks(const VisitorList& visitors) : visitors_(visitors) {}

  // Adds the threads of the next host chunk. `gap` is set if chunks are missing
  // directly before that chunk.
  void Add(std::vector<ThreadSegment> segments, std::optional<Gap> gap);
  // Notes that the thread had `count` step marks in chunks that were skipped.
  void SkipSteps(uint32_t tid, uint64_t count) { skipped_steps_[tid] += count; }
  // Whether a scope that began in [from_ns, to_ns) is open at the end of the
  // latest chunk.
  [[nodiscard]] bool HasOpenScope(int64_t from_ns, int64_t to_ns) const;
  // Ends all open scopes with kScopeLeftOpen, because the recording window or
  // the trace ends at `time_ns`.
  void LeaveAllOpen(int64_t time_ns);

  // These dispatch the buffered events that are earlier than `time_ns`, for one
  // thread or for all threads.
  void DeliverThread(uint32_t tid, int64_t time_ns);
  void DeliverAll(int64_t time_ns);

 private:
  // Consecutive events of one thread, of which the first `delivered` are done.
  struct Batch {
    PackedEvents events;
    size_t delivered = 0;
    uint64_t skipped_steps = 0;  // Directly before these events.
  };
  // The state of one thread.
  struct Track {
    // Ends all but the outermost `keep` open scopes with events of `end_kind`.
    void CloseScopes(size_t keep, ThreadEvent::Kind end_kind);
    // Queues the events from index `from` on.
    void Push(PackedEvents events, size_t from = 0);

    // The begin events of the open scopes, outermost first.
    std::vector<ThreadEvent> open;
    int64_t latest_ns = 0;  // The time given to synthesized scope ends.
    // The value of num_chunks_ when a chunk last listed this thread.
    uint64_t last_chunk = 0;
    std::deque<Batch> pending;
    // The pending ends of last steps, one for each window at most.
    std::vector<int64_t> step_ends;
  };

  void Deliver(uint32_t tid, Track& track, int64_t time_ns);
  // Like Deliver, without `track.step_ends`.
  void DeliverPending(uint32_t tid, Track& track, int64_t time_ns);

  const VisitorList& visitors_;
  // The buffer for unpacking events, small enough to stay in the L1 cache.
  std::vector<ThreadEvent> unpacked_ = std::vector<ThreadEvent>(512);
  uint64_t num_chunks_ = 0;
  std::map<uint32_t, uint64_t> skipped_steps_;  // Not yet in a Batch, by tid.
  // Keyed by tid and serial number, so that of several threads with the same
  // tid the oldest comes first.
  std::map<std::pair<uint32_t, uint32_t>, Track> tracks_;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_THREAD_TRACKS_H_

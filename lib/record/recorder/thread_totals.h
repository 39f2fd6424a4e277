// Totals-only mode, for the ranks outside the option `detail_ranks`: sums one
// thread's scopes and communication events instead of storing each event. The
// sums start afresh in each chunk, a self-contained block of the trace. A row
// of the sums stands for a scope and its chain of enclosing scopes, or for a
// kind of transfer within such a scope.
#ifndef GPUPROF_LIB_RECORD_RECORDER_THREAD_TOTALS_H_
#define GPUPROF_LIB_RECORD_RECORDER_THREAD_TOTALS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "record/recorder/host_chunk_builder.h"

namespace gpuprof::recorder {

// An event from a thread's queue, with its time converted to nanoseconds.
struct TrackedEvent {
  uint32_t tag;
  int64_t time_ns;
  uint64_t payload;
};

// In totals-only mode, each ThreadReader owns one ThreadTotals and passes it
// the events of its queue. The methods add the sums to the totals table of the
// HostChunkBuilder that is passed in.
class ThreadTotals {
 public:
  // The begin events of the open scopes, outermost first.
  using OpenScopes = absl::Span<const TrackedEvent>;
  // An event that is stored even in totals-only mode. `comm_event` is valid if
  // the kind of `event` is kCommEvent.
  struct KeptEvent {
    TrackedEvent event;
    format::CommEvent comm_event;
  };

  // Opens a scope.
  void Begin() { frames_.push_back({.first_comm_event = comm_events_.size()}); }
  // Closes the innermost scope, which `open` must still contain. The scope's
  // time is added only if `is_complete`, which is false if a longjmp skipped
  // its end, or if it became a range (an interval that need not nest).
  void End(OpenScopes open, int64_t time_ns, bool is_complete,
           HostChunkBuilder& builder);
  // Adds a communication event of the innermost scope, or a sum of polls
  // (unsuccessful calls such as MPI_Test).
  void Add(const format::CommEvent& event, OpenScopes open, int64_t time_ns,
           HostChunkBuilder& builder);
  // Stores, without summing it, a value of one of the program's counters, a
  // mark (a named instant) or a step (a boundary between loop iterations).
  void Keep(const TrackedEvent& instant) { kept_.push_back({instant}); }

  // Call once per chunk. Returns the events to store in the chunk, in time
  // order: those passed to Keep, and those that show where the thread is in
  // case of a hang (open scopes, latest collectives and latest poll).
  std::vector<KeptEvent> TakeEvents(OpenScopes open);

 private:
  // The state of one open scope.
  struct Frame {
    uint32_t row = format::kNoId;  // In the current chunk's totals table.
    int64_t children_ns = 0;
    size_t first_comm_event = 0;  // Index in comm_events_.
  };

  // Returns the totals row for the scope path `open`, adding rows as needed.
  uint32_t RowOf(OpenScopes open, HostChunkBuilder& builder);
  // Adds the communication events of the innermost scope to the totals.
  void SumCommEvents(uint32_t row, int64_t begin_ns, int64_t end_ns,
                     HostChunkBuilder& builder);

  std::vector<Frame> frames_;
  // The communication events of the open scopes.
  std::vector<format::CommEvent> comm_events_;
  std::vector<KeptEvent> kept_;
  // The latest collective that the thread entered, by communicator.
  absl::flat_hash_map<uint64_t, KeptEvent> last_collectives_;
  // The latest sum of polls, without its count and duration.
  std::optional<KeptEvent> last_polls_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_THREAD_TOTALS_H_

// Sums one thread's scopes and communication events for a summary, instead of
// storing each event. The sums start afresh in each chunk, a self-contained
// block of the trace. A row of the sums stands for a scope and its chain of
// enclosing scopes, or for a kind of transfer within such a scope.
#ifndef GPUPROF_LIB_RECORD_ENCODER_THREAD_TOTALS_H_
#define GPUPROF_LIB_RECORD_ENCODER_THREAD_TOTALS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "record/encoder/byte_archive.h"
#include "record/encoder/host_chunk_builder.h"
#include "record/encoder/scope_paths.h"

namespace gpuprof::recorder {

// An event from a thread's queue, with its time converted to nanoseconds.
struct TrackedEvent {
  TrackedEvent() = default;
  TrackedEvent(uint32_t its_tag, int64_t its_time_ns, uint64_t its_payload = 0)
      : tag(its_tag), time_ns(its_time_ns), payload(its_payload) {}

  uint32_t tag = 0;
  uint32_t has_arguments = 0;  // Only for the begin of an open scope.
  int64_t time_ns = 0;
  uint64_t payload = 0;
};

// The individual events of one thread that a chunk of a summary stores.
class KeptEvents {
 public:
  // `comm_event` is valid if the kind of `event` is kCommEvent.
  struct Event {
    TrackedEvent event;
    format::CommEvent comm_event;
  };

  // Adds a value of one of the program's counters, a mark (a named instant), a
  // step (a boundary between loop iterations) or the end of MPI_Init.
  void Add(const Event& event) { events_.push_back(event); }
  // These two replace the previous event of the same communicator, or the
  // previous poll. They show how far the rank got if the job hangs.
  void SetLatestCollective(const Event& event) {
    collectives_[event.comm_event.communicator] = event;
  }
  void SetLatestPoll(const Event& event) { poll_ = event; }

  // Adds the events of the following chunk.
  void Append(const KeptEvents& later);
  // Returns these events and `open`, in time order.
  [[nodiscard]] std::vector<Event> Sorted(absl::Span<const Event> open) const;
  [[nodiscard]] size_t size() const { return events_.size(); }

 private:
  std::vector<Event> events_;
  absl::flat_hash_map<uint64_t, Event> collectives_;  // By communicator.
  std::optional<Event> poll_;
};

// For a summary, each ThreadEncoder owns one ThreadTotals and passes it the
// events of its queue. The methods add the sums to the totals table of the
// HostChunkBuilder that is passed in.
class ThreadTotals {
 public:
  // The begin events of the open scopes, outermost first.
  using OpenScopes = absl::Span<const TrackedEvent>;

  // Opens the innermost scope of `open`.
  void Begin(OpenScopes open) {
    frames_.push_back({.first_comm_event = comm_events_.size()});
    if (paths_ != nullptr) {
      EnterPath(open, open.size() - 1, open.back().time_ns);
    }
  }
  // Closes the innermost scope, which `open` must still contain. The scope's
  // time is added only if `is_complete`, which is false if a longjmp skipped
  // its end, or if it became a range (an interval that need not nest).
  void End(OpenScopes open, int64_t time_ns, bool is_complete,
           HostChunkBuilder& builder);
  // Adds a communication event of the innermost scope, or a sum of polls
  // (unsuccessful calls such as MPI_Test).
  void Add(const format::CommEvent& event, OpenScopes open, int64_t time_ns,
           HostChunkBuilder& builder);
  // Stores a counter's value, a mark or a step without summing it. The payload
  // of a step becomes the time in communication calls since the previous step.
  void Keep(TrackedEvent instant);

  // From `time_ns` on, tells `paths` which scopes thread `tid` is in.
  void TrackPaths(ScopePaths& paths, uint32_t tid, OpenScopes open,
                  int64_t time_ns);

  // Call once per chunk. Returns the events to store in it.
  KeptEvents TakeEvents();
  // The events that show where the thread is now: the begins of the open
  // scopes, and what the innermost one communicates.
  [[nodiscard]] std::vector<KeptEvents::Event> OpenEvents(
      OpenScopes open) const;

  // The state between two chunks. Returns false if it does not match `depth`,
  // the number of open scopes.
  bool Serialize(ByteArchive& archive, size_t depth);

 private:
  // The state of one open scope.
  struct Frame {
    uint32_t row = format::kNoId;  // In the current chunk's totals table.
    uint32_t path = ScopePaths::kRoot;
    int64_t children_ns = 0;
    int64_t comm_ns = 0;  // In the communication calls that ended inside it.
    size_t first_comm_event = 0;  // Index in comm_events_.
  };

  // Returns the totals row for the scope path `open`, adding rows as needed.
  uint32_t RowOf(OpenScopes open, HostChunkBuilder& builder);
  // Sets the paths of the frames from index `from` on, and enters the
  // innermost.
  void EnterPath(OpenScopes open, size_t from, int64_t time_ns);
  // Adds the communication events of the innermost scope to the totals.
  void SumCommEvents(uint32_t row, int64_t begin_ns, int64_t end_ns,
                     HostChunkBuilder& builder);

  std::vector<Frame> frames_;
  // The communication events of the open scopes.
  std::vector<format::CommEvent> comm_events_;
  KeptEvents kept_;
  int64_t step_comm_ns_ = 0;  // In communication calls, since the last step.
  ScopePaths* paths_ = nullptr;
  uint32_t tid_ = 0;  // Set with `paths_`.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_THREAD_TOTALS_H_

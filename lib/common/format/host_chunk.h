// Builds one chunk of the events that come from the threads' queues: scopes,
// ranges, counters, marks and MPI events. The schema calls its message
// HostEvents. All other records go into a RecordChunk.
//
// A chunk is a compressed block of a trace file that can be decoded on its own.
// A scope is a named interval that nests on its thread, and a range is one that
// need not nest. The literal numbers in this file are field numbers in
// proto/trace.proto.
#ifndef GPUPROF_LIB_COMMON_FORMAT_HOST_CHUNK_H_
#define GPUPROF_LIB_COMMON_FORMAT_HOST_CHUNK_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "common/format/chunk.h"

namespace gpuprof::format {

// One thread's events in a chunk. This is the Thread message of
// proto/trace.proto, whose columns the caller has already encoded.
struct ThreadEvents {
  uint32_t tid = 0;
  uint32_t serial = 0;  // Unique within the trace, unlike `tid`.
  std::string name;
  // How many of the first events repeat the begins of scopes that were already
  // open when the chunk began.
  uint32_t open_scopes = 0;
  bool exited = false;      // Whether these are the thread's last events.
  std::string types;        // One varint per event, from HostChunk::AddType.
  std::string time_deltas;  // One varint per event.
  std::string integers;  // Zigzag varints, for the events that have an integer.
  std::string reals;     // Doubles, for the events that have a real.
  Message comm_events;
  std::string step_comm_ns;  // In a summary, one varint for each step event.
  ArgumentColumns arguments;
  uint32_t step_marks = 0;  // The number of kStep events.
  // Zero unless the thread's last step has ended.
  int64_t last_step_end_ns = 0;
};

// Used by the code that writes a .gpuprof file, above all the recorder. Add the
// chunk's contents in any order, and then call Finish().
class HostChunk {
 public:
  // Every chunk defines event type 0 as the end of a scope.
  static constexpr uint32_t kScopeEndType = 0;

  // Reuses the memory of `recycled`, which avoids page faults.
  explicit HostChunk(Message recycled = {}) : events_(std::move(recycled)) {
    events_.Clear();
    AddType(EventKind::kScopeEnd, names_.Intern(""));
  }

  ChunkNames& names() { return names_; }

  // Defines an event type, a pair of kind and name that many events share.
  // Returns its number, for use in ThreadEvents::types.
  uint32_t AddType(EventKind kind, NameId name);
  // Defines a signature: the keys and types of a list of arguments. Returns its
  // number.
  uint32_t AddSignature(absl::Span<const std::pair<NameId, ArgumentType>> keys);
  // Defines the type of the events that hold arguments with this signature.
  uint32_t AddArgumentsType(uint32_t signature);
  void AddThread(const ThreadEvents& thread);
  // `name` is the chunk's id for the range's name. `range.name` is ignored.
  // If the range has a `signature`, add its values to range_arguments().
  void AddRange(const Range& range, NameId name, uint32_t signature = kNoId);
  ArgumentColumns& range_arguments() { return range_arguments_; }
  // Says that the chunk does not repeat the ranges that merely stayed open.
  void OmitOpenRanges() {
    events_.Flag(5, true);
    bounds_.traits |= kOmitsOpenRanges;
  }
  // Adds an encoded TotalsTable (totals.h): sums that replace individual
  // events.
  void AddTotals(const Message& totals) { events_.Bytes(4, totals.bytes()); }

  // Estimates the encoded size of what has been added, in bytes.
  [[nodiscard]] size_t size() const {
    return names_.fields().bytes().size() + events_.bytes().size() +
           range_bytes_ + range_arguments_.integers.size() +
           range_arguments_.reals.size();
  }

  // `bounds` is the time range of the events. The result goes to EncodeChunk().
  ChunkBody Finish(const Bounds& bounds) &&;

 private:
  ChunkNames names_;
  Message events_;
  Bounds bounds_;  // Without the time range.
  uint32_t type_count_ = 0;
  uint32_t signature_count_ = 0;
  Columns<9> ranges_;
  ArgumentColumns range_arguments_;
  Delta range_id_;
  Delta range_begin_;
  size_t range_bytes_ = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_HOST_CHUNK_H_

// Keeps the scopes of the most recent host chunks, to look up in which scopes a
// stuck kernel was launched. A stuck kernel is detected seconds after its
// launch, when those scopes have long been written out. A host chunk is a block
// of the trace that holds the threads' scopes for a period of time.
#ifndef GPUPROF_LIB_RECORD_ENCODER_SCOPE_HISTORY_H_
#define GPUPROF_LIB_RECORD_ENCODER_SCOPE_HISTORY_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "record/encoder/name_lookup.h"

namespace gpuprof::recorder {

// HostEncoder adds each chunk that it finishes, and the sources call ScopesAt
// in Source::ListOpenWork. Both happen on the drain thread, gpuprof's
// background thread, so there is no lock.
class ScopeHistory {
 public:
  // One thread's events in a chunk. The two varint columns are copies of those
  // in format::ThreadEvents: for each event, its type, and the nanoseconds
  // since the previous event (or since zero).
  struct Thread {
    uint32_t tid = 0;
    std::string types;
    std::string time_deltas;
  };
  struct Chunk {
    // Maps each of the chunk's event types to its queue tag, which holds the
    // kind and the name id (see slots.h). Type zero is the end of a
    // scope.
    std::vector<uint32_t> tags = {0};
    std::vector<Thread> threads;
    int64_t last_ns = 0;
  };

  explicit ScopeHistory(const NameLookup& names) : names_(names) {}

  // Adds `chunk`, and evicts the oldest chunks to stay within a few megabytes.
  void Add(Chunk chunk);

  // Returns the scopes that were open on thread `tid` at `time_ns`, such as
  // "step > forward". Returns "" if there were none, or if the chunk for that
  // time has been evicted.
  [[nodiscard]] std::string ScopesAt(uint32_t tid, int64_t time_ns) const;

 private:
  const NameLookup& names_;
  std::deque<Chunk> chunks_;
  size_t bytes_ = 0;
  int64_t evicted_until_ns_ = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_SCOPE_HISTORY_H_

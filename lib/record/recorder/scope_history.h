// The scopes of the latest host chunks. A stuck kernel is noticed seconds after
// its launch, when the scopes around the launch have long been written.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SCOPE_HISTORY_H_
#define GPUPROF_LIB_RECORD_RECORDER_SCOPE_HISTORY_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

namespace gpuprof::recorder {

class ScopeHistory {
 public:
  // The two columns are those of format::ThreadEvents.
  struct Thread {
    uint32_t tid = 0;
    std::string types;
    std::string time_deltas;
  };
  struct Chunk {
    // The queue's tag for each event type. Type zero ends a scope.
    std::vector<uint32_t> tags = {0};
    std::vector<Thread> threads;
    int64_t last_ns = 0;
  };

  // Forgets the oldest chunks to stay within a few megabytes.
  void Add(Chunk chunk);

  // The scopes that were open on the thread, as in "step > forward". Empty if
  // there were none, or if that time has been forgotten.
  [[nodiscard]] std::string ScopesAt(uint32_t tid, int64_t time_ns) const;

 private:
  std::deque<Chunk> chunks_;
  size_t bytes_ = 0;
  int64_t forgotten_until_ns_ = 0;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SCOPE_HISTORY_H_

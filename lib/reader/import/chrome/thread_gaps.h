// Infers when a thread of a torch.profiler trace was blocked on an operation of
// torch.distributed. The trace has no event for such a wait. The wait shows as
// a gap that ends at about the same time as the operation. A gap is an interval
// in which no scope (a named interval, such as an operator) of the thread
// begins or ends.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_THREAD_GAPS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_THREAD_GAPS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

class ThreadGaps {
 public:
  struct Wait {
    int64_t begin_ns;
    int64_t end_ns;
  };

  // `scopes` are all scopes of one thread, in the order of HostSortKey.
  ThreadGaps(const std::vector<const in_memory::Trace::HostEvent*>& scopes,
             const NameTable& names);

  // Returns the wait for an operation that was issued at `issued_ns` and
  // finished at `done_ns`, or nullopt if the thread was busy at that time. Two
  // waits either have the same begin or do not overlap.
  [[nodiscard]] std::optional<Wait> FindWait(int64_t issued_ns,
                                             int64_t done_ns) const;

 private:
  // What the innermost scope says about the thread.
  enum class Activity : uint8_t { kUnknown, kBusy, kWaiting };
  // A gap lasts until the next one begins.
  struct Gap {
    int64_t begin_ns;
    Activity activity;
  };

  static Activity ActivityIn(NameId scope, const NameTable& names);

  std::vector<Gap> gaps_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_THREAD_GAPS_H_

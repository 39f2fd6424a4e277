// The activity buffers of the simulated CUPTI. Requests buffers from the tool,
// fills them, and returns them in the most awkward ways that CUPTI allows:
// late, out of order, empty, or with kinds that the tool did not enable.
//
// The "tool" is the profiler under test. Each Client in cupti_state.h owns one
// Buffers object.
#ifndef GPUPROF_TESTS_SIM_CUPTI_BUFFERS_H_
#define GPUPROF_TESTS_SIM_CUPTI_BUFFERS_H_

#include <cupti_activity.h>

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <vector>

#include "sim/record.h"

namespace nvsim {

// The buffers of one subscriber. Thread-safe. The request callback runs on the
// program's threads and the completion callback on other threads, both under
// the same mutex.
class Buffers {
 public:
  // Which buffers Deliver() returns: those that are full and whose work has
  // finished, all whose work has finished, or all.
  enum class Flush { kFullOnly, kFinished, kForced };
  // What the tool can read from a buffer that CUPTI has not returned yet.
  // NVIDIA does not document this, so the environment variable
  // NVSIM_HELD_BUFFERS selects one of these by number, from 0 (the default)
  // to 3.
  enum class HeldContents {
    kRecordsAndTimes,  // The times of finished work appear at each flush.
    kNothing,
    kRecordsWithoutTimes,
    kTimesThatChange,  // Times move by 1 us when the buffer is returned.
  };
  using OnRequest = std::function<void(uint8_t**, size_t*, size_t*)>;
  using OnComplete = std::function<void(uint8_t*, size_t, size_t)>;

  // Sets the tool's buffer callbacks. A later call replaces them, also for the
  // buffers that have already been requested.
  void Register(OnRequest request, OnComplete complete);
  [[nodiscard]] bool registered() const { return registered_; }

  // Appends a record about `thread`. Records with the same `owner` (a thread
  // id, or 0 without per-thread buffers) share a buffer.
  void Add(const Record& record, uint32_t thread, uint32_t owner);
  // Requests a buffer and returns it at once with exactly these bytes.
  void DeliverRaw(const std::vector<uint8_t>& bytes);
  // Returns the buffers that `flush` selects to the tool, in random order. A
  // worker thread calls this with kFullOnly every 2 ms.
  void Deliver(Flush flush);
  // Discards the records that have not been written to their buffers yet, as a
  // device reset can.
  void LoseRecords();
  // Forgets all buffers without returning them, as CUPTI does after a fatal
  // error.
  void Abandon();

  // Returns and resets the number of records dropped because the tool provided
  // no buffer.
  size_t TakeDropped();
  static bool InsideBufferCallback();

 private:
  // A record and its position in the buffer.
  struct Slot {
    Record record;
    uint32_t thread = 0;
    size_t offset = 0;
    bool has_times = false;  // Whether its start and end have been written.
    bool is_hidden = false;  // Whether its kind is written as invalid.
  };
  struct Buffer {
    uint8_t* data = nullptr;
    size_t size = 0;
    size_t used = 0;
    uint32_t owner = 0;
    bool full = false;
    // Set when a flush has skipped the buffer because of unfinished work. Its
    // records are then written out and no longer shuffled.
    bool withheld = false;
    uint64_t finished_at = 0;  // When the last of its work ends.
    std::vector<Slot> slots;
    size_t written = 0;  // How many slots have been written to `data`.
  };

  // Asks the tool for a buffer. Returns null if the tool provides none.
  Buffer* Request(uint32_t owner);
  // Writes new records into the tool's memory, and the times of work that has
  // finished since the last call. `delivering` is true if the buffer is about
  // to be returned, and false if CUPTI keeps holding it.
  static void WriteSlots(Buffer& buffer, bool delivering);
  // Appends a record that the tool did not ask for, shuffles and writes the
  // records, and calls the tool's completion callback.
  void Complete(Buffer& buffer);

  std::mutex mutex_;
  std::atomic<bool> registered_ = false;
  OnRequest request_;
  OnComplete complete_;
  std::list<Buffer> held_;  // Requested from the tool and not yet returned.
  std::map<uint32_t, Buffer*> filling_;  // The current buffer of each owner.
  size_t dropped_ = 0;
  std::mt19937 random_{1};
};

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_BUFFERS_H_

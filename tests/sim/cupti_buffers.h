// Fills the tool's buffers, and gives them back as awkwardly as CUPTI may.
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

// Requests run on the program's threads and completions on others, both under
// one lock.
class Buffers {
 public:
  enum class Flush { kFullOnly, kFinished, kForced };
  // What a buffer shows while CUPTI holds it. NVIDIA does not say, so
  // NVSIM_HELD_BUFFERS chooses by number.
  enum class Held {
    kRecordsAndTimes,  // The times of finished work appear at each flush.
    kNothing,
    kRecordsWithoutTimes,
    kTimesThatChange,  // By a microsecond, at delivery.
  };
  using OnRequest = std::function<void(uint8_t**, size_t*, size_t*)>;
  using OnComplete = std::function<void(uint8_t*, size_t, size_t)>;

  // A later tool's callbacks replace these, also for the buffers already lent.
  void Register(OnRequest request, OnComplete complete);
  [[nodiscard]] bool registered() const { return registered_; }

  // Records with the same `owner` share a buffer.
  void Add(const Record& record, uint32_t thread, uint32_t owner);
  // Gives the tool a buffer with exactly these bytes.
  void DeliverRaw(const std::vector<uint8_t>& bytes);
  void Deliver(Flush flush);
  void LoseRecords();
  // As a fatal error does: the tool never sees its buffers again.
  void Abandon();

  size_t TakeDropped();
  static bool InsideBufferCallback();

 private:
  struct Slot {
    Record record;
    uint32_t thread = 0;
    size_t offset = 0;
    bool timed = false;
  };
  struct Buffer {
    uint8_t* data = nullptr;
    size_t size = 0;
    size_t used = 0;
    uint32_t owner = 0;
    bool full = false;
    // Once a flush has withheld it, its records are in it and stay in place.
    bool withheld = false;
    uint64_t finished_at = 0;
    std::vector<Slot> slots;
    size_t written = 0;  // The first so many slots.
  };

  Buffer* Request(uint32_t owner);
  static void WriteSlots(Buffer& buffer, bool delivering);
  void Complete(Buffer& buffer);

  std::mutex mutex_;
  std::atomic<bool> registered_ = false;
  OnRequest request_;
  OnComplete complete_;
  std::list<Buffer> held_;
  std::map<uint32_t, Buffer*> filling_;
  size_t dropped_ = 0;
  std::mt19937 random_{1};
};

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_BUFFERS_H_

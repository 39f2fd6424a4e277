// Fills the tool's buffers, and gives them back as awkwardly as CUPTI may.
#ifndef GPUPROF_TESTS_SIM_CUPTI_BUFFERS_H_
#define GPUPROF_TESTS_SIM_CUPTI_BUFFERS_H_

#include <cupti_activity.h>

#include <list>
#include <map>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "sim/record.h"

namespace nvsim {

// Requests run on the program's threads and completions on others, both under
// one lock.
class Buffers {
 public:
  enum class Flush { kFullOnly, kFinished, kForced };

  void Register(CUpti_BuffersCallbackRequestFunc request,
                CUpti_BuffersCallbackCompleteFunc complete);
  [[nodiscard]] bool registered() const { return request_ != nullptr; }

  // Records with the same `owner` share a buffer.
  void Add(const Record& record, uint32_t thread, uint32_t owner);
  void Deliver(Flush flush);
  void LoseRecords();
  // As a fatal error does: the tool never sees its buffers again.
  void Abandon();

  size_t TakeDropped();
  static bool InsideBufferCallback();

 private:
  struct Buffer {
    uint8_t* data = nullptr;
    size_t size = 0;
    size_t used = 0;
    uint32_t owner = 0;
    bool full = false;
    uint64_t finished_at = 0;
    std::vector<std::pair<Record, uint32_t>> records;
  };

  Buffer* Request(uint32_t owner);
  void Complete(Buffer& buffer);

  std::mutex mutex_;
  CUpti_BuffersCallbackRequestFunc request_ = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_ = nullptr;
  std::list<Buffer> held_;
  std::map<uint32_t, Buffer*> filling_;
  size_t dropped_ = 0;
  std::mt19937 random_{1};
};

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_BUFFERS_H_

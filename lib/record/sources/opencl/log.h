// What the layer has seen, on its way to the drain thread.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_LOG_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_LOG_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "common/format/records.h"
#include "gpuprof/options.hpp"
#include "record/sources/opencl/next_layer.h"

namespace gpuprof::opencl {

struct Queue {
  format::StreamId place;
  const format::Device* device = nullptr;  // Lasts as long as the process.
};

// Names are ids of record/recorder/names.h.
using Work = std::variant<format::Kernel, format::Copy>;

// Work whose times only its event will tell. It holds a reference to that.
struct Command {
  cl_event event = nullptr;
  format::Span call;
  Queue queue;
  Work work;
};

using Entry =
    std::variant<format::ApiCall, format::Sync, format::Allocation, Command>;

// One a process, and never destroyed.
class Log {
 public:
  // Null while nothing is recorded.
  static Log* IfOpen();
  static Log& Open(const Options& options);
  void Close();

  // Drops and counts what finds no room.
  void Add(const Entry& entry) noexcept;
  void CountDropped() { ++dropped_; }

  // `still_held` entries from earlier calls go on counting towards the ceiling.
  std::vector<Entry> Take(size_t still_held);
  void NoteDone(size_t commands) {
    unfinished_ -= static_cast<int64_t>(commands);
  }
  // The first call fixes it, so that all waits together keep to gpu_wait.
  int64_t DeadlineForCommands();
  // For the program's threads. Returns whether none is left.
  bool AwaitCommands();
  uint64_t TakeDropped() { return dropped_.exchange(0); }

 private:
  bool TryToAdd(const Entry& entry);

  std::atomic<bool> open_ = false;
  std::atomic<uint64_t> dropped_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  std::mutex mutex_;
  int64_t wait_ns_ = 0;
  std::optional<int64_t> deadline_ns_;
  size_t most_ = 0;
  size_t held_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_LOG_H_

// A bounded, thread-safe buffer that passes the OpenCL layer's records from the
// program's threads to the drain thread (gpuprof's background thread, which
// writes the trace). The wrappers (wrappers.h) call IfOpen and Add. The source
// in opencl_source.cc opens the log, takes its entries and closes it.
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

// An OpenCL command queue, which the trace shows as a stream.
struct Queue {
  format::StreamId place;
  const format::Device* device = nullptr;  // Never freed.
};

// A kernel's name is an id from record/recorder/names.h.
using Work = std::variant<format::Kernel, format::Copy>;

// An enqueued command, whose times become known when its event completes.
struct Command {
  // The command owns one reference to the event.
  cl_event event = nullptr;
  format::Span call;  // The clEnqueue* call.
  Queue queue;
  Work work;
};

using Entry =
    std::variant<format::ApiCall, format::Sync, format::Allocation, Command>;

// There is one log per process, and it is never destroyed.
class Log {
 public:
  // Returns null while OpenCL is not being recorded.
  static Log* IfOpen();
  static Log& Open(const Options& options);
  void Close();

  // If the log is full, drops the entry and counts it. Takes over the event
  // reference of a Command in any case.
  void Add(const Entry& entry) noexcept;
  void CountDropped() { ++dropped_; }

  // Removes and returns all entries. `still_held` is how many entries from
  // earlier calls the caller still holds. They count towards the size limit.
  std::vector<Entry> Take(size_t still_held);
  // Reports that the drain thread has seen this many commands end.
  void OnCommandsEnded(size_t commands) {
    unfinished_ -= static_cast<int64_t>(commands);
  }
  // Returns when to stop waiting for unfinished commands. The first call sets
  // the deadline, so that all callers together wait for at most the option
  // gpu_wait. A successful AwaitCommands clears it.
  int64_t DeadlineForCommands();
  // Called on the program's threads. Waits until the drain thread has seen all
  // commands end, or until the deadline. Returns whether all have ended.
  bool AwaitCommands();
  uint64_t TakeDropped() { return dropped_.exchange(0); }

 private:
  bool TryAdd(const Entry& entry);

  std::atomic<bool> open_ = false;
  std::atomic<uint64_t> dropped_ = 0;
  // Commands that have not ended.
  std::atomic<int64_t> unfinished_ = 0;
  // Guards the members below.
  std::mutex mutex_;
  int64_t wait_ns_ = 0;
  std::optional<int64_t> deadline_ns_;
  size_t max_entries_ = 0;
  size_t held_ = 0;  // Entries that the drain thread holds.
  std::vector<Entry> entries_;
};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_LOG_H_

// The bounded buffer that passes OpenCL records from the program's threads to
// the drain thread, gpuprof's background thread that writes the trace. The
// buffer is a vector under a mutex. It also counts the enqueued commands that
// have not ended, so that the program's exit can wait for them.
#include "record/sources/opencl/log.h"

#include <pthread.h>

#include <chrono>
#include <new>
#include <thread>
#include <utility>

#include "common/clock/ticks.h"
#include "record/recorder/doorbell.h"

namespace gpuprof::opencl {
namespace {

// The drain thread is woken when the log reaches this many entries.
constexpr size_t kWakeThreshold = 2048;

constinit std::atomic<Log*> current = nullptr;

}  // namespace

Log* Log::IfOpen() {
  Log* log = current;
  return log != nullptr && log->open_ ? log : nullptr;
}

Log& Log::Open(const Options& options) {
  static constinit bool has_atfork = false;
  if (!std::exchange(has_atfork, true)) {
    // A forked child gets a new log, because it may inherit the mutex locked.
    pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  }
  if (current == nullptr) current = new Log;
  Log& log = *current;
  const std::scoped_lock lock(log.mutex_);
  // Halve the limit, because a vector's capacity can be twice its size.
  log.max_entries_ = options.gpu_buffer / sizeof(Entry) / 2;
  log.held_ = 0;
  log.unfinished_ = 0;
  log.wait_ns_ = options.gpu_wait.count();
  log.deadline_ns_.reset();
  log.open_ = true;
  return log;
}

void Log::Close() {
  const std::scoped_lock lock(mutex_);
  open_ = false;
}

bool Log::TryAdd(const Entry& entry) {
  const std::scoped_lock lock(mutex_);
  if (!open_) return false;
  if (held_ + entries_.size() >= max_entries_) {
    ++dropped_;
    return false;
  }
  entries_.push_back(entry);
  if (std::holds_alternative<Command>(entry)) ++unfinished_;
  if (entries_.size() == kWakeThreshold) recorder::drain_doorbell.Ring();
  return true;
}

void Log::Add(const Entry& entry) noexcept {
  try {
    if (TryAdd(entry)) return;
  } catch (const std::bad_alloc&) {
    ++dropped_;
  }
  if (const auto* command = std::get_if<Command>(&entry)) {
    next_layer.clReleaseEvent(command->event);
  }
}

int64_t Log::DeadlineForCommands() {
  const std::scoped_lock lock(mutex_);
  if (!deadline_ns_) deadline_ns_ = common::NowNs() + wait_ns_;
  return *deadline_ns_;
}

bool Log::AwaitCommands() {
  while (open_ && unfinished_ > 0 && common::NowNs() < DeadlineForCommands()) {
    recorder::drain_doorbell.Ring();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (unfinished_ > 0) return false;
  const std::scoped_lock lock(mutex_);
  deadline_ns_.reset();
  return true;
}

std::vector<Entry> Log::Take(size_t still_held) {
  const std::scoped_lock lock(mutex_);
  held_ = still_held + entries_.size();
  return std::exchange(entries_, {});
}

}  // namespace gpuprof::opencl

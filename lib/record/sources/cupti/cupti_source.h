// The interface of the CUPTI source, which records GPU activity, to the rest of
// gpuprof. It needs no CUDA headers. docs/gpu.md explains the design. A
// "window" is one recording period, from start() to stop().
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_SOURCE_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_SOURCE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "record/recorder/source.h"

namespace gpuprof::cupti {

// Starts recording GPU activity for one window. If that is not possible, it
// reports the reason to `out` and returns null. This is a
// recorder::SourceStarter.
std::unique_ptr<recorder::Source> StartSource(const Options& options,
                                              recorder::SourceOutput& out);

// Calls `on_call` for each cudaProfilerStart (with true) and cudaProfilerStop
// (with false). gpuprof then stays subscribed to CUPTI until the process ends.
absl::Status WatchProfilerCalls(const Options& options,
                                void (*on_call)(bool start));

// True while torch.profiler runs. Recent versions of torch.profiler use CUPTI
// without subscribing. CUPTI would then accept gpuprof's subscription, and
// deliver to gpuprof the records that torch.profiler expects. gpuprof therefore
// does not subscribe meanwhile. Only the Python binding can detect
// torch.profiler, and it sets the flag.
inline constinit std::atomic<bool> torch_profiler_is_running = false;

// Starts CUPTI tracing but discards the records, so that the next window does
// not include CUPTI's start-up, which can take seconds. That window ends the
// warm-up.
void WarmUp(const Options& options);
// Ends the warm-up, if one is in progress.
void EndWarmUp();

// Names a CUstream in the trace. `name` is an id from record/recorder/names.h.
// Only CUPTI knows the stream's id, so this does nothing while gpuprof is not
// subscribed.
void NameStream(void* stream, uint32_t name) noexcept;

// Who called into gpuprof on this thread: the program itself, the driver during
// cuInit, or a CUPTI callback.
enum class Caller { kProgram, kInitialisation, kCallback };

// Marks the current thread as being inside CUDA for the lifetime of this
// object. gpuprof must not call CUDA from such a thread.
class CalledFromCuda {
 public:
  explicit CalledFromCuda(Caller caller)
      : previous_(std::exchange(current_, caller)) {}
  CalledFromCuda(const CalledFromCuda&) = delete;
  CalledFromCuda& operator=(const CalledFromCuda&) = delete;
  ~CalledFromCuda() { current_ = previous_; }

  static Caller current() { return current_; }

 private:
  // NOLINTNEXTLINE(readability-identifier-naming)
  static inline constinit thread_local Caller current_ = Caller::kProgram;
  Caller previous_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_SOURCE_H_

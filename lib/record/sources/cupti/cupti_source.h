// Records GPU activity through CUPTI. docs/gpu.md explains the choices here.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_SOURCE_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_SOURCE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "record/recorder/source.h"

namespace gpuprof::cupti {

// A recorder::SourceStarter.
std::unique_ptr<recorder::Source> StartSource(const Options& options,
                                              recorder::SourceOutput& out);

// Has `on_call` told of each cudaProfilerStart and cudaProfilerStop. It keeps
// the claim on CUPTI until the process ends.
absl::Status WatchProfilerCalls(const Options& options,
                                void (*on_call)(bool start));

// Recent versions of torch.profiler do not subscribe, so CUPTI would not refuse
// gpuprof, and would take the buffers away from them. Only Python can tell.
inline constinit std::atomic<bool> torch_profiler_is_running = false;

// Has CUPTI trace without keeping its records, so that the next window does not
// include its start-up, which can take seconds. That window ends the warm-up.
void WarmUp(const Options& options);
// Harmless if there is none.
void EndWarmUp();

// `name` is an id of record/recorder/names.h. Only CUPTI knows the stream's number, so
// this does nothing while it is not claimed.
void NameStream(void* stream, uint32_t name) noexcept;

enum class Caller { kProgram, kInitialisation, kCallback };

// While it lives, this thread is inside CUDA, and must not call it.
class CalledFromCuda {
 public:
  explicit CalledFromCuda(Caller caller)
      : before_(std::exchange(current_, caller)) {}
  CalledFromCuda(const CalledFromCuda&) = delete;
  CalledFromCuda& operator=(const CalledFromCuda&) = delete;
  ~CalledFromCuda() { current_ = before_; }

  static Caller current() { return current_; }

 private:
  // NOLINTNEXTLINE(readability-identifier-naming)
  static inline constinit thread_local Caller current_ = Caller::kProgram;
  Caller before_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_CUPTI_SOURCE_H_

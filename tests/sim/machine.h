// The simulated GPUs, which are part of the simulated libcuda.so.1. The fake
// driver and runtime APIs call these functions, and so do tests that need no
// CUDA headers. Work takes real time on its stream and device memory is host
// memory, but kernels compute nothing.
//
// The "tool" is the profiler under test. A Tracer (record.h) is the simulated
// CUPTI.
#ifndef GPUPROF_TESTS_SIM_MACHINE_H_
#define GPUPROF_TESTS_SIM_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sim/record.h"

namespace nvsim {

// Kernel duration = kKernelBaseNs + kNsPerBlock x blocks in the grid.
inline constexpr uint64_t kKernelBaseNs = 2000;
inline constexpr uint64_t kNsPerBlock = 4;
inline constexpr uint32_t kRegistersPerThread = 32;

// Prints the CUDA or CUPTI rule that the tool broke, and ends the process with
// status 97.
[[noreturn]] void Violation(const std::string& rule);
// Returns the integer in an NVSIM_* environment variable, or `fallback` if it
// is not set.
int64_t GetEnvInt(const char* variable, int64_t fallback);

// CUPTI's clock, in nanoseconds since the Unix epoch.
uint64_t Now();
// Makes Now() jump by `ns`, as when the system time is set.
void StepClock(int64_t ns);
// Makes CUPTI's records count CPU cycles from now on, as they do after
// torch.profiler has run. With `also_timestamp`, cuptiGetTimestamp does too.
void CountCycles(bool also_timestamp);
// Converts a value of Now() to the unit that the tool sees in records.
uint64_t ToolTime(uint64_t time);
// Returns what cuptiGetTimestamp gives.
uint64_t ToolTimestamp();
// Waits until Now() reaches `time`. Short waits spin.
void SleepUntil(uint64_t time);

void SetTracer(Tracer* tracer);
// Null until the simulated CUPTI has had a subscriber.
Tracer* GetTracer();
// Passes `record` to the simulated CUPTI, if its kind is enabled.
void Emit(const Record& record);

int DeviceCount();
// Initialises CUDA, as cuInit does. Later calls do nothing.
void Initialise();
// False in the child of a process that had initialised CUDA.
bool IsInitialised();
// Whether this process was forked from one that had initialised CUDA.
bool ParentWasInitialised();
bool HasCapturedGraph();
// Whether the driver's exit handler has run.
bool IsTornDown();
// Returns a record for each existing device, context or stream, as `kind`
// selects.
std::vector<Record> Resources(Kind kind);
// Makes the next API call get the first correlation id again, as after a new
// CUPTI subscription.
void RestartCorrelationIds();

// One CUDA runtime or driver call, which lasts for the lifetime of this object.
// It gets a correlation id, API callbacks and an activity record. `name` is
// CUPTI's name for the function, such as "cudaMalloc_v3020".
class ApiCall {
 public:
  explicit ApiCall(const std::string& name);
  ApiCall(const ApiCall&) = delete;
  ApiCall& operator=(const ApiCall&) = delete;
  ~ApiCall();

  [[nodiscard]] uint32_t correlation() const { return record_.correlation; }
  [[nodiscard]] bool is_runtime_call() const {
    return record_.kind == Kind::kRuntime;
  }

 private:
  Record record_;
};

// A thread-local flag that is set while the thread is in one of the tool's
// callbacks, where CUDA must not be called.
bool& InsideCallback();

void SetDevice(int device);
int CurrentDevice();
void ResetDevice();

// In the functions below, stream zero is the current device's default stream,
// and `call` is the API call that the operation belongs to.
uint32_t CreateStream(bool non_blocking);
void SynchronizeStream(const ApiCall& call, uint32_t stream);
void SynchronizeDevice(const ApiCall& call);
uint32_t CreateEvent();
void RecordEvent(const ApiCall& call, uint32_t event, uint32_t stream);
void WaitForEvent(const ApiCall& call, uint32_t event, uint32_t stream);

void* Allocate(const ApiCall& call, size_t bytes, Memory memory);
void Free(const ApiCall& call, void* address);

// `kernel` provides the name, grid, block and shared memory.
void Launch(const ApiCall& call, Record kernel, uint32_t stream);
void Copy(const ApiCall& call, void* to, const void* from, size_t bytes,
          uint32_t stream, bool asynchronous);
// An asynchronous memset.
void Fill(const ApiCall& call, void* to, int value, size_t bytes,
          uint32_t stream);

void BeginCapture(const ApiCall& call, uint32_t stream);
// Returns the id of the captured graph.
uint32_t EndCapture(const ApiCall& call, uint32_t stream);
// Clones the nodes. The records of a launch have the ids of the clones.
void InstantiateGraph(const ApiCall& call, uint32_t id);
void LaunchGraph(const ApiCall& call, uint32_t id, uint32_t stream);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_MACHINE_H_

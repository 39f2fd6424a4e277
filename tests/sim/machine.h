// The simulated GPUs, which live in the simulated libcuda.so.1. Work takes real
// time on its stream, and memory is the host's, but kernels compute nothing.
#ifndef GPUPROF_TESTS_SIM_MACHINE_H_
#define GPUPROF_TESTS_SIM_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sim/record.h"

namespace nvsim {

// A kernel takes this long, and then so much for each block.
inline constexpr uint64_t kKernelBaseNs = 2000;
inline constexpr uint64_t kNsPerBlock = 4;
inline constexpr uint32_t kRegistersPerThread = 32;

// Prints the broken rule, and ends the process with status 97.
[[noreturn]] void Violation(const std::string& rule);
// The value of an NVSIM_* variable.
int64_t Setting(const char* variable, int64_t otherwise);

// CUPTI's clock.
uint64_t Now();
void StepClock(int64_t ns);
// From now on CUPTI's records count CPU cycles, as after torch.profiler. With
// `also_timestamp`, so does cuptiGetTimestamp.
void CountCycles(bool also_timestamp);
// The time as records show it, and as cuptiGetTimestamp does.
uint64_t ToolTime(uint64_t time);
uint64_t ToolTimestamp();
void SleepUntil(uint64_t time);

void SetTracer(Tracer* tracer);
// Null until the simulated CUPTI has had a subscriber.
Tracer* GetTracer();
// Records it, if its kind is enabled.
void Emit(const Record& record);

int DeviceCount();
void Initialise();
// False in the child of a process that had initialised CUDA.
bool IsInitialised();
bool ParentWasInitialised();
bool HasCapturedGraph();
// Whether the driver's exit handler has run.
bool IsTornDown();
// The devices, contexts or streams that exist.
std::vector<Record> Resources(Kind kind);
void RestartCorrelationIds();

// One call of the runtime or the driver, by CUPTI's name for it.
class Call {
 public:
  explicit Call(const std::string& name);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  [[nodiscard]] uint32_t correlation() const { return record_.correlation; }
  [[nodiscard]] bool is_of_runtime() const {
    return record_.kind == Kind::kRuntime;
  }

 private:
  Record record_;
};

// Marks the time that a thread spends in one of the tool's callbacks, where
// CUDA must not be called.
bool& InsideCallback();

void SetDevice(int device);
int CurrentDevice();
void ResetDevice();

// Stream zero is the current device's default stream.
uint32_t CreateStream(bool non_blocking);
void SynchronizeStream(const Call& call, uint32_t stream);
void SynchronizeDevice(const Call& call);
uint32_t CreateEvent();
void RecordEvent(const Call& call, uint32_t event, uint32_t stream);
void WaitForEvent(const Call& call, uint32_t event, uint32_t stream);

void* Allocate(const Call& call, size_t bytes, Memory memory);
void Free(const Call& call, void* address);

void Launch(const Call& call, Record kernel, uint32_t stream);
void Copy(const Call& call, void* to, const void* from, size_t bytes,
          uint32_t stream, bool asynchronous);
void Fill(const Call& call, void* to, int value, size_t bytes, uint32_t stream);

void BeginCapture(const Call& call, uint32_t stream);
uint32_t EndCapture(const Call& call, uint32_t stream);
void LaunchGraph(const Call& call, uint32_t id, uint32_t stream);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_MACHINE_H_

// The interface between the simulated driver and the simulated CUPTI. It uses
// none of NVIDIA's types, because the two libraries are compiled against
// different versions of NVIDIA's headers.
#ifndef GPUPROF_TESTS_SIM_RECORD_H_
#define GPUPROF_TESTS_SIM_RECORD_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace nvsim {

// Means "no device", "no stream" or "no event".
inline constexpr uint32_t kNone = 0xFFFFFFFF;

// The kind of a record, with the values of CUpti_ActivityKind.
enum class Kind : uint32_t {
  kMemcpy = 1,
  kMemset = 2,
  kDriver = 4,
  kRuntime = 5,
  kDevice = 8,
  kContext = 9,
  kKernel = 10,
  kOverhead = 17,
  kEnvironment = 20,
  kPeerMemcpy = 22,
  kUnifiedMemory = 25,
  kCudaEvent = 36,
  kStream = 37,
  kSynchronization = 38,
  kMemory = 49,
  kGraph = 51,
};

constexpr bool IsGpuWork(Kind kind) {
  return kind == Kind::kKernel || kind == Kind::kMemcpy ||
         kind == Kind::kPeerMemcpy || kind == Kind::kMemset ||
         kind == Kind::kGraph;
}

// The kind of an allocation, with the values of CUpti_ActivityMemoryKind.
enum Memory : uint32_t {
  kPageable = 1,
  kPinned = 2,
  kDevice = 3,
  kManaged = 5
};

// An activity record of any kind. cupti_layout.cc copies the fields that apply
// into CUPTI's struct. Times are values of Now().
struct Record {
  Kind kind = Kind::kKernel;
  // CUPTI's number for the kind of copy, sync, counter, overhead or allocation.
  uint32_t subkind = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t correlation = 0;
  // For a copy, CUPTI's runtimeCorrelationId: the id of the runtime call.
  uint32_t runtime_correlation = 0;
  std::optional<std::string> name;
  uint32_t device = 0;
  uint32_t context = 0;
  uint32_t stream = 0;
  uint32_t graph = 0;
  uint64_t graph_node = 0;
  std::array<int, 3> grid = {1, 1, 1};
  std::array<int, 3> block = {1, 1, 1};
  uint32_t registers = 0;
  int static_shared = 0;
  int dynamic_shared = 0;
  uint64_t bytes = 0;  // For unified memory, the counter's value.
  uint64_t address = 0;
  uint32_t source_memory = 0;
  uint32_t destination_memory = 0;
  uint32_t source_device = kNone;
  uint32_t destination_device = kNone;
  // CUPTI's flags. For an API call this is the return value, and for a device
  // whether it is visible to CUDA.
  uint32_t flags = 0;
  uint32_t event = kNone;
  // If set, the record is delivered even if `end` is in the future. Tests use
  // this for records that they construct themselves.
  bool complete_at_once = false;
  // A kernel that the range profiler measures never gets its timestamps.
  bool is_measured = false;
};

// The simulated CUPTI, as the simulated driver and the tests see it. They get
// it from GetTracer() in machine.h. A "tool" is a profiler that uses CUPTI.
class Tracer {
 public:
  virtual bool IsEnabled(Kind kind) = 0;
  // Must be called on the thread that the record is about.
  virtual void Add(const Record& record) = 0;
  // Invokes the tools' API callbacks. For a launch, `call` also has the stream
  // and context, and `kernel` is the kernel's name; otherwise `kernel` is null.
  virtual void OnApiCall(const Record& call, bool entering,
                         const char* kernel) = 0;
  // Called between the enter and exit callbacks of a launch. `kernel.end` is
  // the kernel's duration. `captured` is true if the launch goes into a graph
  // capture.
  // Returns whether the range profiler measures the kernel.
  virtual bool OnKernel(const Record& kernel, bool captured) = 0;
  // A node was created or, unless `original` is zero, cloned.
  virtual void OnGraphNode(uint64_t node, uint64_t original) = 0;
  virtual void OnModuleLoaded(std::string_view cubin) = 0;
  virtual void OnContextEnding(uint32_t context) = 0;
  virtual void OnInitialised() = 0;
  virtual void OnContextCreated() = 0;
  // Loses the records that were not flushed, as a device reset can.
  virtual void OnDeviceReset() = 0;

  // CUPTI behaviours and bugs that affect the records of a graph's nodes.
  struct GraphQuirks {
    // Graph tracing is or was on, so nodes get no records.
    bool traced_whole = false;
    // Nodes keep the correlation id of the graph's first launch.
    bool stale_ids = false;
    bool calls_enabled = false;  // Runtime API records are enabled.
    // How often a tool has disabled runtime or driver API records. A graph that
    // was captured while API records were enabled gets no node records once
    // this count has grown since the capture.
    int times_calls_were_disabled = 0;
  };
  virtual GraphQuirks Quirks() = 0;

  virtual bool IsSubscribed() = 0;
  // Whether a call of this runtime or driver function would get a record.
  virtual bool RecordsCall(const std::string& name) = 0;
  // Returns the value of a CUpti_ActivityAttribute.
  virtual uint32_t Attribute(uint32_t attribute) = 0;
  // Delivers the buffers in a file that tests/gpu/bundle/raw_buffers.cc wrote.
  virtual void ReplayRawBuffers(const std::string& path) = 0;
  // Simulates a fatal CUPTI error: notifies the tools, disables all kinds and
  // abandons their buffers.
  virtual void FailFatally(const char* message) = 0;

 protected:
  ~Tracer() = default;
};

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_RECORD_H_

// The device side of the simulator: streams, events, memory, kernels, copies
// and graphs. Work is scheduled on its stream in real time, and reported to the
// simulated CUPTI. machine.h declares the interface.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "sim/machine.h"

namespace nvsim {
namespace {

// The delay from submitting work to its start, and the fixed cost of a copy or
// memset.
constexpr uint64_t kLatencyNs = 3000;
constexpr uint64_t kBytesPerNs = 25;

// These enums have the values of their CUPTI counterparts.
enum CopyKind : uint32_t {
  kHtoD = 1,
  kDtoH = 2,
  kDtoD = 8,
  kHtoH = 9,
  kPtoP = 10
};
enum SyncKind : uint32_t { kWaitEvent = 2, kStreamSync = 3, kContextSync = 4 };
enum Counter : uint32_t { kMigrationHtoD = 1, kGpuFault = 4 };
enum StreamFlag : uint32_t {
  kBlocking = 1,
  kNonBlocking = 2,
  kDefaultStream = 3
};
enum Operation : uint32_t { kAllocation = 1, kRelease = 2 };

struct Stream {
  uint32_t device = 0;
  uint32_t flag = 0;
  uint64_t busy_until = 0;  // When the last work submitted to it ends.
  std::optional<std::vector<Record>> captured;  // Set during a graph capture.
};

// One allocation.
struct Allocation {
  size_t bytes = 0;
  Memory memory = kPageable;
  uint32_t device = 0;
  // For managed memory: whether a kernel has moved it to the GPU.
  bool migrated = false;
};

struct Graph {
  std::vector<Record> nodes;
  Tracer::GraphQuirks at_capture;
  uint32_t first_launch = 0;  // The correlation id of its first launch.
};

struct State {
  std::recursive_mutex mutex;
  std::map<uint32_t, Stream> streams;
  // By device, for the devices that have a context.
  std::map<uint32_t, uint32_t> default_streams;
  std::map<uint32_t, uint64_t> events;  // When each event completes.
  std::map<uintptr_t, Allocation> blocks;
  std::vector<Graph> graphs;
  uint64_t last_captured_node = 0;
};

State& state = *new State;
std::atomic<pid_t> initialised_in = 0;
std::atomic<bool> has_captured = false;
std::atomic<bool> torn_down = false;
thread_local uint32_t current_device = 0;

uint32_t ContextOf(uint32_t device) { return device + 1; }

// Returns `record` with its stream, device and context set from `stream`.
Record OnStream(Record record, uint32_t stream) {
  record.stream = stream;
  record.device = state.streams.at(stream).device;
  record.context = ContextOf(record.device);
  return record;
}

Record ContextRecord(uint32_t default_stream) {
  return OnStream({.kind = Kind::kContext}, default_stream);
}

Record StreamRecord(uint32_t stream) {
  return OnStream(
      {.kind = Kind::kStream, .flags = state.streams.at(stream).flag}, stream);
}

// Creates a stream on the current device and returns its id. Ids start at 7,
// the usual id of the default stream in real traces.
uint32_t AddStream(uint32_t flag) {
  const auto id = static_cast<uint32_t>(7 + state.streams.size());
  state.streams[id] = {current_device, flag};
  Emit(StreamRecord(id));
  return id;
}

// Returns the id of `stream`, where zero means the current device's default
// stream. Creates the device's context at its first use.
uint32_t Resolve(uint32_t stream) {
  if (!state.default_streams.contains(current_device)) {
    const uint32_t id = AddStream(kDefaultStream);
    state.default_streams[current_device] = id;
    Emit(ContextRecord(id));
    if (Tracer* tracer = GetTracer()) tracer->OnContextCreated();
  }
  return stream != 0 ? stream : state.default_streams[current_device];
}

// Returns the allocation that contains `pointer`. Any other address counts as
// pageable host memory.
Allocation AllocationAt(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  auto block = state.blocks.upper_bound(address);
  if (block == state.blocks.begin()) return {};
  --block;
  return address < block->first + block->second.bytes ? block->second
                                                      : Allocation{};
}

// Queues `work` on the stream `id`. On entry `work.end` is its duration.
// Returns the record with its stream and its start and end times.
Record Schedule(Record work, uint32_t id) {
  Stream& stream = state.streams.at(id);
  work.start = std::max(Now() + kLatencyNs, stream.busy_until);
  stream.busy_until = work.end += work.start;
  return OnStream(std::move(work), id);
}

// Schedules and reports `work`, and returns its end time. During a capture,
// adds it to the graph and returns zero.
uint64_t Submit(const ApiCall& call, Record work, uint32_t id) {
  if (auto& captured = state.streams.at(id).captured) {
    work.graph_node = ++state.last_captured_node;
    if (Tracer* tracer = GetTracer()) tracer->OnGraphNode(work.graph_node, 0);
    captured->push_back(std::move(work));
    return 0;
  }
  work.correlation = call.correlation();
  // In the real CUPTI, a copy's correlation id is that of the driver call that
  // the runtime makes internally. That driver call gets no record, so only
  // runtime_correlation leads to the program's call. Zero stands in for the
  // driver call's id here.
  if (work.runtime_correlation != 0) work.correlation = 0;
  const Record scheduled = Schedule(std::move(work), id);
  Emit(scheduled);
  return scheduled.end;
}

// Reports a GPU page fault and a migration for each managed allocation that is
// still on the host: a simulated kernel touches all of them.
void MigrateManagedMemory() {
  for (auto& [address, block] : state.blocks) {
    if (block.memory != kManaged || std::exchange(block.migrated, true)) {
      continue;
    }
    // For a fault, `bytes` is the number of fault groups, and `flags` 2 means a
    // write. For the migration, the same 2 means the cause "coherence".
    Record record = {.kind = Kind::kUnifiedMemory,
                     .subkind = kGpuFault,
                     .start = Now(),
                     .bytes = 1,
                     .address = address,
                     .source_device = current_device,
                     .flags = 2};
    record.end = record.start + kLatencyNs;
    Emit(record);
    record.subkind = kMigrationHtoD;
    record.bytes = block.bytes;
    std::swap(record.source_device, record.destination_device);
    Emit(record);
  }
}

// Blocks until the time `until`, and reports that as a synchronization record
// with the stream and context of `record`.
void Wait(const ApiCall& call, SyncKind kind, Record record, uint64_t until) {
  record.kind = Kind::kSynchronization;
  record.subkind = kind;
  record.correlation = call.correlation();
  record.start = Now();
  SleepUntil(until);
  record.end = Now();
  Emit(record);
}

void EmitMemoryRecord(const ApiCall& call, Operation operation,
                      uintptr_t address) {
  const Allocation& block = state.blocks.at(address);
  Emit({.kind = Kind::kMemory,
        .subkind = operation,
        .start = Now(),
        .correlation = call.correlation(),
        .device = block.device,
        .context = ContextOf(block.device),
        .stream = kNone,
        .bytes = block.bytes,
        .address = address,
        .destination_memory = block.memory});
}

// The real driver maps managed memory from /dev/nvidia-uvm, so the simulated
// mapping gets that name too.
void* MapManaged(size_t bytes) {
  const int device = memfd_create("nvidia-uvm", MFD_CLOEXEC);
  if (ftruncate(device, static_cast<off_t>(bytes)) != 0) Violation("no memory");
  void* pointer =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, device, 0);
  close(device);
  return pointer;
}

// The driver call that a runtime call makes internally. It gets API callbacks,
// but no activity record.
class InnerCall {
 public:
  InnerCall(const ApiCall& outer, const char* name)
      : tracer_(outer.is_runtime_call() ? GetTracer() : nullptr),
        call_{.correlation = outer.correlation(),
              .name = name,
              .context = ContextOf(current_device)} {
    if (tracer_ != nullptr) tracer_->OnApiCall(call_, true, nullptr);
  }
  InnerCall(const InnerCall&) = delete;
  InnerCall& operator=(const InnerCall&) = delete;
  ~InnerCall() {
    if (tracer_ != nullptr) tracer_->OnApiCall(call_, false, nullptr);
  }

 private:
  Tracer* tracer_;
  Record call_;
};

Tracer::GraphQuirks Quirks() {
  return GetTracer() == nullptr ? Tracer::GraphQuirks() : GetTracer()->Quirks();
}

}  // namespace

int DeviceCount() { return static_cast<int>(GetEnvInt("NVSIM_GPUS", 2)); }

void Initialise() {
  pid_t no_pid = 0;
  if (initialised_in != 0 ||
      !initialised_in.compare_exchange_strong(no_pid, getpid())) {
    return;
  }
  // The real driver keeps /dev/nvidia-uvm open, and gpuprof looks for that
  // descriptor to learn that CUDA is initialised.
  memfd_create("nvidia-uvm", MFD_CLOEXEC);
  std::atexit([] { torn_down = true; });
  for (const Record& device : Resources(Kind::kDevice)) Emit(device);
  if (Tracer* tracer = GetTracer()) tracer->OnInitialised();
}

bool IsInitialised() { return initialised_in == getpid(); }

bool ParentWasInitialised() { return initialised_in != 0 && !IsInitialised(); }

bool HasCapturedGraph() { return has_captured; }

bool IsTornDown() { return torn_down; }

std::vector<Record> Resources(Kind kind) {
  const std::scoped_lock lock(state.mutex);
  std::vector<Record> records;
  if (kind == Kind::kDevice && IsInitialised()) {
    // One extra device is reported as not visible, as if CUDA_VISIBLE_DEVICES
    // hid it.
    for (int device = 0; device <= DeviceCount(); ++device) {
      records.push_back({.kind = kind,
                         .device = static_cast<uint32_t>(device),
                         .flags = device < DeviceCount() ? 1U : 0U});
    }
  } else if (kind == Kind::kContext) {
    for (const auto& [device, stream] : state.default_streams) {
      records.push_back(ContextRecord(stream));
    }
  } else if (kind == Kind::kStream) {
    for (const auto& [id, stream] : state.streams) {
      records.push_back(StreamRecord(id));
    }
  }
  return records;
}

void SetDevice(int device) { current_device = device; }

int CurrentDevice() { return static_cast<int>(current_device); }

void ResetDevice() {
  Tracer* tracer = GetTracer();
  if (tracer == nullptr) return;
  tracer->OnContextEnding(ContextOf(current_device));
  tracer->OnDeviceReset();
}

uint32_t CreateStream(bool non_blocking) {
  const std::scoped_lock lock(state.mutex);
  Resolve(0);
  return AddStream(non_blocking ? kNonBlocking : kBlocking);
}

void SynchronizeStream(const ApiCall& call, uint32_t stream) {
  std::unique_lock lock(state.mutex);
  const Record record = OnStream({}, Resolve(stream));
  const uint64_t until = state.streams.at(record.stream).busy_until;
  lock.unlock();
  Wait(call, kStreamSync, record, until);
}

void SynchronizeDevice(const ApiCall& call) {
  std::unique_lock lock(state.mutex);
  Resolve(0);
  uint64_t until = 0;
  for (const auto& [id, stream] : state.streams) {
    if (stream.device == current_device) {
      until = std::max(until, stream.busy_until);
    }
  }
  lock.unlock();
  Wait(call, kContextSync,
       {.context = ContextOf(current_device), .stream = kNone}, until);
}

uint32_t CreateEvent() {
  const std::scoped_lock lock(state.mutex);
  return state.events.emplace(state.events.size() + 1, 0).first->first;
}

void RecordEvent(const ApiCall& call, uint32_t event, uint32_t stream) {
  const std::scoped_lock lock(state.mutex);
  stream = Resolve(stream);
  state.events.at(event) = state.streams.at(stream).busy_until;
  Emit(OnStream({.kind = Kind::kCudaEvent,
                 .correlation = call.correlation(),
                 .event = event},
                stream));
}

void WaitForEvent(const ApiCall& call, uint32_t event, uint32_t stream) {
  const std::scoped_lock lock(state.mutex);
  stream = Resolve(stream);
  uint64_t& busy_until = state.streams.at(stream).busy_until;
  busy_until = std::max(busy_until, state.events.at(event));
  Wait(call, kWaitEvent, OnStream({.event = event}, stream), 0);
}

void* Allocate(const ApiCall& call, size_t bytes, Memory memory) {
  const std::scoped_lock lock(state.mutex);
  Resolve(0);
  void* pointer =
      memory == kManaged ? MapManaged(bytes) : std::calloc(1, bytes);
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  state.blocks[address] = {bytes, memory, current_device};
  EmitMemoryRecord(call, kAllocation, address);
  return pointer;
}

void Free(const ApiCall& call, void* address) {
  if (address == nullptr) return;
  const std::scoped_lock lock(state.mutex);
  EmitMemoryRecord(call, kRelease, reinterpret_cast<uintptr_t>(address));
  const Allocation block =
      state.blocks.extract(reinterpret_cast<uintptr_t>(address)).mapped();
  if (block.memory == kManaged) {
    munmap(address, block.bytes);
  } else {
    std::free(address);
  }
}

void Launch(const ApiCall& call, Record kernel, uint32_t stream) {
  std::unique_lock lock(state.mutex);
  stream = Resolve(stream);
  const Record driver_call = OnStream(
      {.correlation = call.correlation(), .name = "cuLaunchKernel"}, stream);
  const bool captured = state.streams.at(stream).captured.has_value();
  lock.unlock();
  kernel.kind = Kind::kKernel;
  kernel.registers = kRegistersPerThread;
  kernel.end = kKernelBaseNs +
               kNsPerBlock * kernel.grid[0] * kernel.grid[1] * kernel.grid[2];
  const std::string name = kernel.name.value_or("");
  Tracer* tracer = GetTracer();
  if (tracer != nullptr) tracer->OnApiCall(driver_call, true, name.c_str());
  lock.lock();
  MigrateManagedMemory();
  kernel.is_measured =
      tracer != nullptr && tracer->OnKernel(OnStream(kernel, stream), captured);
  Submit(call, std::move(kernel), stream);
  lock.unlock();
  if (tracer != nullptr) tracer->OnApiCall(driver_call, false, name.c_str());
}

void Copy(const ApiCall& call, void* to, const void* from, size_t bytes,
          uint32_t stream, bool asynchronous) {
  std::memmove(to, from, bytes);
  std::unique_lock lock(state.mutex);
  const Allocation source = AllocationAt(from);
  const Allocation target = AllocationAt(to);
  // Device memory and managed memory count as being on a GPU.
  const bool from_gpu = source.memory >= kDevice;
  const bool to_gpu = target.memory >= kDevice;
  const bool peer = from_gpu && to_gpu && source.device != target.device;
  const CopyKind on_gpus = peer ? kPtoP : kDtoD;
  const CopyKind to_host = from_gpu ? kDtoH : kHtoH;
  const CopyKind kind = !to_gpu ? to_host : from_gpu ? on_gpus : kHtoD;
  const uint64_t end =
      Submit(call,
             {.kind = peer ? Kind::kPeerMemcpy : Kind::kMemcpy,
              .subkind = kind,
              .end = kLatencyNs + bytes / kBytesPerNs,
              .runtime_correlation = peer ? 0 : call.correlation(),
              .bytes = bytes,
              .source_memory = source.memory,
              .destination_memory = target.memory,
              .source_device = source.device,
              .destination_device = target.device,
              .flags = asynchronous ? 1U : 0U},
             Resolve(stream));
  lock.unlock();
  if (!asynchronous) SleepUntil(end);
}

void Fill(const ApiCall& call, void* to, int value, size_t bytes,
          uint32_t stream) {
  std::memset(to, value, bytes);
  const std::scoped_lock lock(state.mutex);
  Submit(call,
         {.kind = Kind::kMemset,
          .end = kLatencyNs,
          .bytes = bytes,
          .destination_memory = AllocationAt(to).memory},
         Resolve(stream));
}

void BeginCapture(const ApiCall& call, uint32_t stream) {
  const InnerCall inner(call, "cuStreamBeginCapture_v2");
  const std::scoped_lock lock(state.mutex);
  state.streams.at(stream).captured.emplace();
  has_captured = true;
}

uint32_t EndCapture(const ApiCall& call, uint32_t stream) {
  const InnerCall inner(call, "cuStreamEndCapture");
  const std::scoped_lock lock(state.mutex);
  state.graphs.push_back(
      {std::exchange(state.streams.at(stream).captured, {}).value(), Quirks()});
  return state.graphs.size();
}

void InstantiateGraph(const ApiCall& /*call*/, uint32_t id) {
  const std::scoped_lock lock(state.mutex);
  Tracer* tracer = GetTracer();
  if (tracer == nullptr) return;
  uint64_t node_id = uint64_t{id} << 32;
  for (const Record& node : state.graphs.at(id - 1).nodes) {
    tracer->OnGraphNode(node_id, 0);
    tracer->OnGraphNode(node_id++, node.graph_node);
  }
}

void LaunchGraph(const ApiCall& call, uint32_t id, uint32_t stream) {
  const InnerCall inner(call, "cuGraphLaunch");
  const std::scoped_lock lock(state.mutex);
  stream = Resolve(stream);
  Graph& graph = state.graphs.at(id - 1);
  if (graph.first_launch == 0) graph.first_launch = call.correlation();
  const Tracer::GraphQuirks quirks = Quirks();
  // Reproduces a CUPTI bug: the nodes get no records if API records were
  // enabled during the capture and have been disabled since, even temporarily.
  const bool silent = graph.at_capture.calls_enabled &&
                      quirks.times_calls_were_disabled >
                          graph.at_capture.times_calls_were_disabled;
  // When graphs are traced whole, the one record `all` replaces the records of
  // the nodes. Until `all` is scheduled, its `end` is the sum of the nodes'
  // durations.
  Record all = {.kind = Kind::kGraph, .graph = id};
  uint64_t node_id = uint64_t{id} << 32;
  for (Record node : graph.nodes) {
    node.graph = id;
    node.graph_node = node_id++;
    node.runtime_correlation = 0;
    node.correlation =
        quirks.stale_ids ? graph.first_launch : call.correlation();
    all.end += node.end;
    if (quirks.traced_whole) continue;
    const Record scheduled = Schedule(std::move(node), stream);
    if (!silent) Emit(scheduled);
  }
  if (quirks.traced_whole) Submit(call, std::move(all), stream);
}

}  // namespace nvsim

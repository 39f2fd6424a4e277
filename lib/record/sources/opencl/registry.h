// The OpenCL layer's registry of devices, command queues and mapped memory. The
// layer's wrappers use it to turn OpenCL handles into the trace's device and
// stream ids.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_REGISTRY_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_REGISTRY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "record/sources/opencl/log.h"

namespace gpuprof::opencl {

// Thread-safe. Releases are not tracked: a queue's entry is overwritten when
// the runtime reuses its handle.
class Registry {
 public:
  // Returns the single instance, which is never destroyed.
  static Registry& Get();

  // Returns the device's id in the trace.
  uint32_t DeviceId(cl_device_id device);

  // `profiling_forced` is true if gpuprof added CL_QUEUE_PROFILING_ENABLE
  // although the program did not ask for it.
  void AddQueue(cl_command_queue queue, cl_device_id device,
                bool profiling_forced);
  std::optional<Queue> Find(cl_command_queue queue);
  bool IsProfilingForced(cl_command_queue queue);

  // Remember the size of a mapping, which clEnqueueUnmapMemObject is not given.
  void AddMapping(const void* address, uint64_t bytes);
  std::optional<uint64_t> TakeMapping(const void* address);

 private:
  struct QueueInfo {
    Queue queue;
    bool profiling_forced = false;
  };

  // Registers the device on first use. Requires `mutex_`.
  const format::Device& Describe(cl_device_id device);

  std::mutex mutex_;
  // A deque keeps pointers valid.
  std::deque<format::Device> devices_;
  absl::flat_hash_map<cl_device_id, const format::Device*> by_handle_;
  absl::flat_hash_map<cl_command_queue, QueueInfo> queues_;
  uint32_t last_stream_ = 0;
  // One address may be mapped several times.
  std::multimap<const void*, uint64_t> mapped_;
};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_REGISTRY_H_

// What the layer knows of devices, queues and mapped memory.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_OBJECTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_OBJECTS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "record/sources/opencl/log.h"

namespace gpuprof::opencl {

// A released handle is forgotten when its address is used again.
class Objects {
 public:
  // Never destroyed.
  static Objects& Get();

  uint32_t NumberOf(cl_device_id device);

  // `profiled_unasked` if only gpuprof wanted its events timed.
  void AddQueue(cl_command_queue queue, cl_device_id device,
                bool profiled_unasked);
  std::optional<Queue> Find(cl_command_queue queue);
  bool IsProfiledUnasked(cl_command_queue queue);

  void NoteMapped(const void* address, uint64_t bytes);
  std::optional<uint64_t> TakeMapped(const void* address);

 private:
  struct KnownQueue {
    Queue queue;
    bool profiled_unasked = false;
  };

  const format::Device& Describe(cl_device_id device);

  std::mutex mutex_;
  std::deque<format::Device> devices_;
  absl::flat_hash_map<cl_device_id, const format::Device*> by_handle_;
  absl::flat_hash_map<cl_command_queue, KnownQueue> queues_;
  uint32_t last_stream_ = 0;
  // One address may be mapped several times.
  std::multimap<const void*, uint64_t> mapped_;
};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_OBJECTS_H_

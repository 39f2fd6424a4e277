// Maps OpenCL device and command queue handles to the device and stream ids of
// the trace, and remembers the size of each mapped memory region until it is
// unmapped.
#include "record/sources/opencl/registry.h"

#include <unistd.h>

#include <array>

#include "common/os/loaded_objects.h"

namespace gpuprof::opencl {
namespace {

// If the process could also use CUDA, OpenCL device ids start at 100, so that
// they do not collide with CUDA's device ordinals.
uint32_t FirstDeviceId() {
  const bool cuda =
      access("/dev/nvidiactl", F_OK) == 0 ||
      common::FindLoadedObject([](const common::LoadedObject& object) {
        return object.FileName() == "libcuda.so.1";
      });
  return cuda ? 100 : 0;
}

}  // namespace

Registry& Registry::Get() {
  static Registry& objects = *new Registry;
  return objects;
}

const format::Device& Registry::Describe(cl_device_id device) {
  const format::Device*& known = by_handle_[device];
  if (known != nullptr) return *known;
  format::Device out = {
      .id = devices_.empty() ? FirstDeviceId() : devices_.back().id + 1,
      .cuda_visible = true};
  const auto read = [device](cl_device_info param, auto& value) {
    next_layer.clGetDeviceInfo(device, param, sizeof(value), &value, nullptr);
  };
  std::array<char, 512> name = {};
  read(CL_DEVICE_NAME, name);
  name.back() = '\0';
  out.name = name.data();
  read(CL_DEVICE_GLOBAL_MEM_SIZE, out.memory_bytes);
  read(CL_DEVICE_MAX_COMPUTE_UNITS, out.multiprocessors);
  known = &devices_.emplace_back(std::move(out));
  return *known;
}

uint32_t Registry::DeviceId(cl_device_id device) {
  const std::scoped_lock lock(mutex_);
  return Describe(device).id;
}

void Registry::AddQueue(cl_command_queue queue, cl_device_id device,
                        bool profiling_forced) {
  const std::scoped_lock lock(mutex_);
  const format::Device& described = Describe(device);
  // Each queue becomes a new stream, in context 0 of its device.
  queues_[queue] = {{{described.id, 0, ++last_stream_}, &described},
                    profiling_forced};
}

std::optional<Queue> Registry::Find(cl_command_queue queue) {
  const std::scoped_lock lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return std::nullopt;
  return found->second.queue;
}

bool Registry::IsProfilingForced(cl_command_queue queue) {
  const std::scoped_lock lock(mutex_);
  const auto found = queues_.find(queue);
  return found != queues_.end() && found->second.profiling_forced;
}

void Registry::AddMapping(const void* address, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  mapped_.emplace(address, bytes);
}

std::optional<uint64_t> Registry::TakeMapping(const void* address) {
  const std::scoped_lock lock(mutex_);
  const auto found = mapped_.extract(address);
  if (found.empty()) return std::nullopt;
  return found.mapped();
}

}  // namespace gpuprof::opencl

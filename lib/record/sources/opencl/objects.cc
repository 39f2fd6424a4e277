#include "record/sources/opencl/objects.h"

#include <unistd.h>

#include <array>

#include "common/os/loaded_objects.h"

namespace gpuprof::opencl {
namespace {

// Where the process could also use CUDA, the numbers keep clear of its GPUs'.
uint32_t FirstDeviceNumber() {
  const bool cuda =
      access("/dev/nvidiactl", F_OK) == 0 ||
      common::FindLoadedObject([](const common::LoadedObject& object) {
        return object.FileName() == "libcuda.so.1";
      });
  return cuda ? 100 : 0;
}

}  // namespace

Objects& Objects::Get() {
  static Objects& objects = *new Objects;
  return objects;
}

const format::Device& Objects::Describe(cl_device_id device) {
  const format::Device*& known = by_handle_[device];
  if (known != nullptr) return *known;
  format::Device out = {
      .id = devices_.empty() ? FirstDeviceNumber() : devices_.back().id + 1,
      .cuda_visible = true};
  const auto read = [device](cl_device_info what, auto& value) {
    below.clGetDeviceInfo(device, what, sizeof(value), &value, nullptr);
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

uint32_t Objects::NumberOf(cl_device_id device) {
  const std::scoped_lock lock(mutex_);
  return Describe(device).id;
}

void Objects::AddQueue(cl_command_queue queue, cl_device_id device,
                       bool profiled_unasked) {
  const std::scoped_lock lock(mutex_);
  const format::Device& described = Describe(device);
  queues_[queue] = {{{described.id, 0, ++last_stream_}, &described},
                    profiled_unasked};
}

std::optional<Queue> Objects::Find(cl_command_queue queue) {
  const std::scoped_lock lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return std::nullopt;
  return found->second.queue;
}

bool Objects::IsProfiledUnasked(cl_command_queue queue) {
  const std::scoped_lock lock(mutex_);
  const auto found = queues_.find(queue);
  return found != queues_.end() && found->second.profiled_unasked;
}

void Objects::NoteMapped(const void* address, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  mapped_.emplace(address, bytes);
}

std::optional<uint64_t> Objects::TakeMapped(const void* address) {
  const std::scoped_lock lock(mutex_);
  const auto found = mapped_.extract(address);
  if (found.empty()) return std::nullopt;
  return found.mapped();
}

}  // namespace gpuprof::opencl

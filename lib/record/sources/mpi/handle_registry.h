// Maps MPI's handles (communicators, RMA windows, messages and requests) to
// gpuprof's state for them. The state is maintained from MPI_Init on, even
// while nothing is recorded, so that ids and sequence numbers agree between
// ranks.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLE_REGISTRY_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLE_REGISTRY_H_

#include <atomic>
#include <exception>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "record/recorder/notice.h"
#include "record/sources/mpi/requests.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// StartTracking() creates the only instance at MPI_Init. Access it through
// WithRegistry(), which takes the lock.
struct HandleRegistry {
  explicit HandleRegistry(bool thread_multiple)
      : needs_lock(thread_multiple || has_sessions),
        requests(thread_multiple) {}

  // Both return null for a handle whose creation no wrapper intercepted.
  const Communicator::Ref& FindComm(MPI_Comm handle) const {
    if (handle == predefined.world) return world;
    const auto found = comms.find(handle);
    return found == comms.end() ? null_comm : found->second;
  }
  Communicator* FindWindow(MPI_Win handle) const {
    const auto found = windows.find(handle);
    return found == windows.end() ? nullptr : found->second.get();
  }

  // False if MPI's thread level already serializes all calls.
  const bool needs_lock;
  std::mutex mutex;
  // What FindComm() returns for an unknown handle.
  const Communicator::Ref null_comm;
  const Communicator::Ref world =
      Communicator::Create(predefined.world, nullptr);
  // A placeholder parent for intercommunicators, whose two groups have no real
  // parent in common, and for other communicators without a shared parent.
  Communicator placeholder_parent;
  absl::flat_hash_map<MPI_Comm, Communicator::Ref> comms;
  // An RMA window is tracked as a duplicate of its communicator.
  absl::flat_hash_map<MPI_Win, Communicator::Ref> windows;
  // Messages that MPI_Mprobe or MPI_Improbe matched and that are not yet
  // received.
  absl::flat_hash_map<MPI_Message, Operation> probed;
  RequestTracker requests;
};

// Null unless MPI is initialized and tracked. The registry is never destroyed.
inline constinit std::atomic<HandleRegistry*> active_registry = nullptr;

[[gnu::cold, gnu::noinline]] inline void StopOnOutOfMemory() {
  active_registry = nullptr;
  recorder::NoticeOnce("MPI is no longer recorded: out of memory");
}

// Runs `action` on the registry, under its lock. Does nothing if there is no
// active registry. If `action` runs out of memory, MPI recording stops for
// good.
template <typename Action>
void WithRegistry(Action action) noexcept {
  HandleRegistry* registry = active_registry.load(std::memory_order_acquire);
  if (registry == nullptr) return;
  try {
    std::unique_lock lock(registry->mutex, std::defer_lock);
    if (registry->needs_lock) lock.lock();
    action(*registry);
  } catch (const std::exception&) {
    StopOnOutOfMemory();
  }
}

// Returns RequestTracker::last_serial(), or zero. Takes no lock.
inline uint64_t LastRequestSerial() {
  const auto* registry = active_registry.load(std::memory_order_acquire);
  return registry == nullptr ? 0 : registry->requests.last_serial();
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLE_REGISTRY_H_

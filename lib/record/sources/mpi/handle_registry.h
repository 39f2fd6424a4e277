// All that is kept of MPI's objects from MPI_Init on, also while nothing is
// recorded.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLE_REGISTRY_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLE_REGISTRY_H_

#include <atomic>
#include <exception>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "record/recorder/notice.h"
#include "record/sources/mpi/requests.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

struct HandleRegistry {
  explicit HandleRegistry(bool many) : locks(many || MayGainThreads()), requests(many) {}

  // Both give null for one that was made where no wrapper saw it.
  const Communicator::Shared& Find(MPI_Comm handle) const {
    if (handle == handles.world) return world;
    const auto found = communicators.find(handle);
    return found == communicators.end() ? none : found->second;
  }
  Communicator* FindWindow(MPI_Win handle) const {
    const auto found = windows.find(handle);
    return found == windows.end() ? nullptr : found->second.get();
  }

  const bool locks;
  std::mutex mutex;
  const Communicator::Shared none;
  const Communicator::Shared world = Communicator::Of(handles.world, nullptr);
  // The parent of intercommunicators, whose two sides have no other in common.
  Communicator bridges;
  absl::flat_hash_map<MPI_Comm, Communicator::Shared> communicators;
  absl::flat_hash_map<MPI_Win, Communicator::Shared> windows;
  absl::flat_hash_map<MPI_Message, Operation> probed;
  Requests requests;
};

// Null unless MPI is initialised and recorded. Never destroyed.
inline constinit std::atomic<HandleRegistry*> open_books = nullptr;

[[gnu::cold, gnu::noinline]] inline void GiveUp() {
  open_books = nullptr;
  recorder::NoticeOnce("MPI is no longer recorded: out of memory");
}

template <typename Action>
void WithBooks(Action action) noexcept {
  HandleRegistry* books = open_books.load(std::memory_order_acquire);
  if (books == nullptr) return;
  try {
    std::unique_lock lock(books->mutex, std::defer_lock);
    if (books->locks) lock.lock();
    action(*books);
  } catch (const std::exception&) {
    GiveUp();
  }
}

inline uint64_t NewestRequest() {
  const HandleRegistry* books = open_books.load(std::memory_order_acquire);
  return books == nullptr ? 0 : books->requests.newest();
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLE_REGISTRY_H_

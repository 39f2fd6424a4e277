// The operations that have been begun or prepared, until their requests end.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_REQUESTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_REQUESTS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "record/sources/mpi/call.h"
#include "record/sources/mpi/communicator.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// A buffered send does not wait, and may fail for want of room.
enum class Mode { kBlocking, kBuffered, kPosted, kPersistent };

struct Operation {
  Operation() = default;
  // As an aggregate it would first be filled with zeros, which GCC does slowly.
  Operation(Communicator::Shared in, const CommEvent& what)
      : communicator(std::move(in)), exchange(what) {}

  Communicator::Shared communicator;
  CommEvent exchange;
  std::vector<CommEvent> shares;  // Of a collective.
  // A message that MPI_Mprobe has taken has its number already.
  bool numbered = false;
  // Whether the status at its end tells what was received.
  bool has_status = true;
};

// The end of a receive that began as `posted`.
CommEvent Received(Communicator& communicator, const CommEvent& posted,
                  const MPI_Status& status);

class Requests {
 public:
  explicit Requests(bool many_threads) : many_threads_(many_threads) {}

  // Read it before a call that ends requests. Another thread may get the same
  // handles as soon as MPI has freed them.
  [[nodiscard]] uint64_t newest() const {
    return newest_.load(std::memory_order_relaxed);
  }

  // Call it for each receive, also a blocking one.
  void NoteReceivingThread();

  void Add(const Call& call, MPI_Request handle, Operation&& operation,
           Mode mode);
  // Open MPI gives a send another handle if its last is still under way.
  void Start(const Call& call, MPI_Request before, MPI_Request after);
  // Before the attempt. Returns whether it is a receive that got its number
  // when it was posted, which none does once a second thread has received.
  bool NoteCancel(MPI_Request handle);
  // For such a receive, since later ones may end before it is seen to.
  void NoteCancelled(MPI_Request handle);
  [[nodiscard]] bool IsActive(MPI_Request handle) const;
  [[nodiscard]] bool IsReceiving(MPI_Request handle) const;
  // Without a status it failed.
  void End(const Call& call, MPI_Request handle, uint64_t newest,
           const MPI_Status* status);
  // Without a status it may still be under way.
  void Free(const Call& call, MPI_Request handle, const MPI_Status* status);
  // It is freed by a call that is not recorded.
  void Forget(MPI_Request handle);

 private:
  struct Entry {
    Operation operation;
    uint64_t serial = 0;  // Zero while it waits for its handle to come again.
    uint32_t begun_by = kNoId;  // The call, while it is active.
    bool persistent = false;
    bool cancelling = false;
    bool abandoned = false;  // When its message comes is never known.
  };

  struct Recent {
    MPI_Request handle = {};
    Entry* entry = nullptr;
  };

  // Adds one if there is none.
  Entry& EntryOf(MPI_Request handle);
  Recent& RecentOf(MPI_Request handle);
  [[gnu::noinline]] Entry& LookUp(MPI_Request handle);
  [[gnu::noinline]] void Erase(MPI_Request handle);
  [[gnu::noinline]] void Displace(const Call& call, MPI_Request handle,
                                  Entry& entry);
  [[gnu::noinline]] void EndDisplaced(const Call& call, MPI_Request handle,
                                      uint64_t newest,
                                      const MPI_Status* status);
  // `exchange` is the entry's, or a copy, which can stay in registers.
  void Begin(const Call& call, Entry& entry, CommEvent& exchange);
  void Finish(const Call& call, Entry& entry, const MPI_Status* status);
  [[gnu::noinline]] void GiveNumberBack(Communicator& communicator,
                                        const CommEvent& cancelled);

  bool many_threads_;  // MPI allows them.
  const void* first_receiver_ = nullptr;
  bool has_many_receivers_ = false;
  std::atomic<uint64_t> newest_ = 0;
  absl::node_hash_map<MPI_Request, Entry> entries_;
  std::array<Recent, 256> recent_;  // Several times faster than the map.
  // Those whose handle was given out again before their end was seen.
  std::multimap<MPI_Request, Entry> displaced_;
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_REQUESTS_H_

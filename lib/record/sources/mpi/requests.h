// Tracks nonblocking and persistent MPI operations from the creation of their
// request to its completion, and records an event at the start and at the end.
//
// Receives are numbered per channel (communicator, peer and tag), so that the
// analysis can match the nth receive with the nth send. That "sequence number"
// is distinct from a request's "serial number", which counts all requests of
// the process.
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

// How a call performs its operation. kBuffered is MPI_Bsend, which does not
// wait but can fail if the buffer is full, so it is recorded after the call.
enum class Mode { kBlocking, kBuffered, kNonblocking, kPersistent };

// The send, receive or collective behind a request.
struct Operation {
  Operation() = default;
  // Aggregate initialization would zero the struct first, which GCC does
  // slowly.
  Operation(Communicator::Ref ref, const CommEvent& start)
      : comm(std::move(ref)), event(start) {}

  Communicator::Ref comm;
  CommEvent event;
  // For a collective whose sizes differ by peer, one kShare event for each
  // peer, with the bytes sent to it.
  std::vector<CommEvent> shares;
  // True for a message from MPI_Mprobe, which got its sequence number there.
  bool from_mprobe = false;
  // Whether the MPI_Status at completion describes the received message.
  bool has_status = true;
};

// Returns the kReceived event of a receive that began as `posted`. Assigns a
// sequence number if `posted` has none.
CommEvent MakeReceivedEvent(Communicator& comm, const CommEvent& posted,
                            const MPI_Status& status);

// The process's requests, by handle. The handlers reach it as
// HandleRegistry::requests. Only last_serial() may be called without the
// HandleRegistry's lock. `call` is always the MPI call that is in progress.
class RequestTracker {
 public:
  explicit RequestTracker(bool thread_multiple)
      : thread_multiple_(thread_multiple) {}

  // The serial number of the latest request. Read it before a call that
  // completes requests, and pass it to Complete(): as soon as MPI frees a
  // handle, another thread may get the same handle for a new request.
  [[nodiscard]] uint64_t last_serial() const {
    return last_serial_.load(std::memory_order_relaxed);
  }

  // Detects whether several threads receive, in which case the order of posting
  // is unknown and receives are numbered when they complete. Call it for every
  // receive, blocking or not.
  void TrackReceivingThread();

  // Tracks a new request, and records its start unless it is persistent.
  void Add(const MpiCall& call, MPI_Request handle, Operation&& op, Mode mode);
  // Starts a persistent request. The handles before and after MPI_Start can
  // differ: Open MPI replaces a send's handle if its previous send is still in
  // progress.
  void Start(const MpiCall& call, MPI_Request old_handle,
             MPI_Request new_handle);
  // Call this before MPI_Cancel. Returns true for a receive that got its
  // sequence number when it was posted; the caller should then check whether
  // the cancellation succeeded. Always false under MPI_THREAD_MULTIPLE.
  bool BeginCancel(MPI_Request handle);
  // Releases the sequence number of a receive for which BeginCancel returned
  // true and whose cancellation succeeded. This is done at once, because later
  // receives may complete before the program waits for the cancelled one.
  void ConfirmCancel(MPI_Request handle);
  // A request is active from its start until its completion is recorded.
  [[nodiscard]] bool IsActive(MPI_Request handle) const;
  [[nodiscard]] bool IsActiveReceive(MPI_Request handle) const;
  // Records the completion of the request that had `handle` when last_serial()
  // returned `max_serial`. `status` is null if the request failed.
  void Complete(const MpiCall& call, MPI_Request handle, uint64_t max_serial,
                const MPI_Status* status);
  // For MPI_Request_free. `status` is null if the operation may still be in
  // progress.
  void Free(const MpiCall& call, MPI_Request handle, const MPI_Status* status);
  // For a request that is freed by a call that is not recorded.
  void Unregister(MPI_Request handle);

 private:
  struct Entry {
    Operation op;
    // Zero if the entry is unused and kept only until MPI reuses its handle.
    uint64_t serial = 0;
    // The name of the call that started the operation. kNoId if it is not
    // active.
    uint32_t started_by = kNoId;
    bool is_persistent = false;
    bool is_cancelling = false;
    // The request was freed before it completed, so the arrival of its message
    // is never observed.
    bool is_abandoned = false;
  };

  struct CacheEntry {
    MPI_Request handle = {};
    Entry* entry = nullptr;
  };

  // Returns the entry for `handle`, and adds an unused one if there is none.
  Entry& GetEntry(MPI_Request handle);
  CacheEntry& CacheSlot(MPI_Request handle);
  [[gnu::noinline]] Entry& GetEntrySlow(MPI_Request handle);
  [[gnu::noinline]] void Erase(MPI_Request handle);
  // Vacates an entry that is still in use when MPI hands out its handle again.
  [[gnu::noinline]] void Displace(const MpiCall& call, MPI_Request handle,
                                  Entry& entry);
  // Complete() for the newest displaced request with this handle whose serial
  // number is at most `max_serial`.
  [[gnu::noinline]] void EndDisplaced(const MpiCall& call, MPI_Request handle,
                                      uint64_t max_serial,
                                      const MPI_Status* status);
  // Numbers and records the start of an operation. `event` is the entry's event
  // or a local copy, which the compiler can keep in registers.
  void RecordStart(const MpiCall& call, Entry& entry, CommEvent& event);
  // Records the end of an operation, if it is active.
  void RecordEnd(const MpiCall& call, Entry& entry, const MPI_Status* status);
  // Takes back the sequence number of a cancelled receive, and renumbers the
  // pending receives that were posted after it on the same channel.
  [[gnu::noinline]] void ReleaseSequence(Communicator& comm,
                                         const CommEvent& cancelled);

  // Whether the thread level is MPI_THREAD_MULTIPLE.
  bool thread_multiple_;
  const void* first_receiver_ = nullptr;
  bool has_multiple_receivers_ = false;
  std::atomic<uint64_t> last_serial_ = 0;
  absl::node_hash_map<MPI_Request, Entry> entries_;
  // A direct-mapped cache of `entries_`, several times faster than the map.
  std::array<CacheEntry, 256> cache_;
  // Requests whose handle MPI reused before their completion was recorded.
  std::multimap<MPI_Request, Entry> displaced_;
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_REQUESTS_H_

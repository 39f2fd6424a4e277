// Tracks nonblocking and persistent MPI operations by their request handle, and
// records an event when each starts and ends. Two things need care: MPI reuses
// a handle as soon as it frees the request, and each receive must get the right
// sequence number despite wildcards and cancellations. A sequence number is a
// message's position in its channel (communicator, peer and tag), by which the
// analysis matches it with its send.
#include "record/sources/mpi/requests.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// The size limit of `displaced_`, which holds the requests whose handle MPI
// reused before their completion was recorded. An entry stays there permanently
// only if its request completed in an MPI call that gpuprof does not intercept,
// so only such requests approach the limit.
constexpr size_t kMaxDisplaced = 4096;
// MPI reuses handles, so unused entries are kept while the map is this small.
constexpr size_t kMaxKeptForReuse = 1024;

}  // namespace

CommEvent MakeReceivedEvent(Communicator& comm, const CommEvent& posted,
                            const MPI_Status& status) {
  CommEvent received =
      comm.MakeEvent(Kind::kReceived, status.MPI_SOURCE, status.MPI_TAG);
  received.request = posted.request;
  received.sequence = posted.sequence;
  received.bytes = StatusBytes(status);
  if (received.sequence == 0) comm.NumberReceive(received);
  return received;
}

RequestTracker::CacheEntry& RequestTracker::CacheSlot(MPI_Request handle) {
  // Fibonacci hashing: the top 8 bits of the product select the slot.
  return cache_[std::hash<MPI_Request>()(handle) * 0x9E3779B97F4A7C15 >> 56];
}

RequestTracker::Entry& RequestTracker::GetEntry(MPI_Request handle) {
  const CacheEntry& cached = CacheSlot(handle);
  if (cached.entry != nullptr && cached.handle == handle) return *cached.entry;
  return GetEntrySlow(handle);
}

RequestTracker::Entry& RequestTracker::GetEntrySlow(MPI_Request handle) {
  return *(CacheSlot(handle) = {handle, &entries_[handle]}).entry;
}

void RequestTracker::Erase(MPI_Request handle) {
  CacheSlot(handle) = {};
  entries_.erase(handle);
}

void RequestTracker::Displace(const MpiCall& call, MPI_Request handle,
                              Entry& entry) {
  // Under MPI_THREAD_MULTIPLE, another thread may be about to record the old
  // request's completion, so move the entry to `displaced_`. Otherwise record
  // the old request's end now. A send is always ended now, because MPI gives
  // the same handle to all sends that complete immediately.
  if (thread_multiple_ && entry.op.event.kind != Kind::kSend &&
      displaced_.size() < kMaxDisplaced) {
    displaced_.emplace(handle, std::exchange(entry, {}));
  } else {
    RecordEnd(call, entry, nullptr);
  }
}

void RequestTracker::Add(const MpiCall& call, MPI_Request handle,
                         Operation&& op, Mode mode) {
  Entry& entry = GetEntry(handle);
  if (entry.serial != 0) Displace(call, handle, entry);
  const uint64_t serial = last_serial() + 1;
  last_serial_.store(serial, std::memory_order_relaxed);
  // FieldsOf copies the event field by field, which GCC compiles to faster code
  // than a plain copy. The request id is never zero, which would mean a
  // blocking operation.
  CommEvent event = recorder::FieldsOf(op.event);
  event.request = std::max(static_cast<uint32_t>(serial), 1U);
  entry.op = std::move(op);
  entry.serial = serial;
  entry.started_by = kNoId;
  entry.is_persistent = mode == Mode::kPersistent;
  entry.is_cancelling = entry.is_abandoned = false;
  if (!entry.is_persistent) RecordStart(call, entry, event);
  entry.op.event = recorder::FieldsOf(event);
}

void RequestTracker::Start(const MpiCall& call, MPI_Request old_handle,
                           MPI_Request new_handle) {
  const auto it = entries_.find(old_handle);
  if (it == entries_.end() || !it->second.is_persistent) return;
  RecordStart(call, it->second, it->second.op.event);
  if (new_handle == old_handle) return;
  Entry moved = std::move(it->second);
  Erase(old_handle);
  entries_[new_handle] = std::move(moved);
}

void RequestTracker::TrackReceivingThread() {
  if (!thread_multiple_) return;
  const void* thread = &recorder::ThisThread();
  if (first_receiver_ == nullptr) first_receiver_ = thread;
  has_multiple_receivers_ |= thread != first_receiver_;
}

void RequestTracker::RecordStart(const MpiCall& call, Entry& entry,
                                 CommEvent& event) {
  Communicator& comm = *entry.op.comm;
  entry.started_by = call.name();
  if (event.kind == Kind::kSend) {
    comm.NumberSend(event);
  } else if (event.kind == Kind::kCollective) {
    if (entry.is_persistent) ++event.sequence;
  } else if (!entry.op.from_mprobe) {
    // MPI matches receives in the order in which they were posted. But after a
    // wildcard receive, or with several receiving threads, only the order of
    // completion is known, so the number is assigned then.
    event.sequence = 0;
    TrackReceivingThread();
    if (!has_multiple_receivers_ && comm.unnumbered_receives == 0) {
      comm.NumberReceive(event);
    }
    if (event.sequence == 0) ++comm.unnumbered_receives;
  }
  call.Record(event);
  for (const CommEvent& share : entry.op.shares) call.Record(share);
}

bool RequestTracker::BeginCancel(MPI_Request handle) {
  const auto it = entries_.find(handle);
  if (it == entries_.end() || it->second.started_by == kNoId) return false;
  it->second.is_cancelling = true;
  // Another thread's MPI_Wait may free the request at once, so its status must
  // not be queried after MPI_Cancel.
  if (thread_multiple_) return false;
  const Operation& op = it->second.op;
  return op.event.kind == Kind::kReceivePosted && op.event.sequence != 0 &&
         !op.from_mprobe;
}

void RequestTracker::ConfirmCancel(MPI_Request handle) {
  Operation& op = GetEntry(handle).op;
  if (op.comm == nullptr) return;
  ReleaseSequence(*op.comm, op.event);
  op.event.sequence = 0;
  // RecordEnd will decrement unnumbered_receives, as for every receive without
  // a number, so balance that here.
  ++op.comm->unnumbered_receives;
}

bool RequestTracker::IsActiveReceive(MPI_Request handle) const {
  const auto it = entries_.find(handle);
  return it != entries_.end() && it->second.started_by != kNoId &&
         it->second.op.event.kind == Kind::kReceivePosted;
}

bool RequestTracker::IsActive(MPI_Request handle) const {
  const auto it = entries_.find(handle);
  return (it != entries_.end() && it->second.started_by != kNoId) ||
         displaced_.contains(handle);
}

void RequestTracker::Complete(const MpiCall& call, MPI_Request handle,
                              uint64_t max_serial, const MPI_Status* status) {
  Entry& entry = GetEntry(handle);
  if (entry.serial != 0 && entry.serial <= max_serial) {
    RecordEnd(call, entry, status);
    if (entry.is_persistent) return;
    entry.serial = 0;
    entry.op.comm = {};
  } else if (!displaced_.empty()) {
    EndDisplaced(call, handle, max_serial, status);
  }
  if (entry.serial == 0 && entries_.size() > kMaxKeptForReuse) Erase(handle);
}

void RequestTracker::Free(const MpiCall& call, MPI_Request handle,
                          const MPI_Status* status) {
  Entry& entry = GetEntry(handle);
  entry.is_persistent = false;
  entry.is_abandoned = status == nullptr;
  Complete(call, handle, last_serial(), status);
}

void RequestTracker::Unregister(MPI_Request handle) {
  const auto it = entries_.find(handle);
  if (it == entries_.end()) return;
  it->second.is_persistent = false;
  // An active entry is kept. Displace deals with it when MPI reuses its handle.
  if (it->second.started_by == kNoId) Erase(handle);
}

void RequestTracker::EndDisplaced(const MpiCall& call, MPI_Request handle,
                                  uint64_t max_serial,
                                  const MPI_Status* status) {
  const auto [first, end] = displaced_.equal_range(handle);
  for (auto after = end; after != first; --after) {
    const auto older = std::prev(after);
    if (older->second.serial > max_serial) continue;
    RecordEnd(call, older->second, status);
    displaced_.erase(older);
    return;
  }
}

// A receive that got a message ends with kReceived. Everything else ends with
// kCompleted: sends, collectives, and cancelled or abandoned receives.
void RequestTracker::RecordEnd(const MpiCall& call, Entry& entry,
                               const MPI_Status* status) {
  const uint32_t started_by = std::exchange(entry.started_by, kNoId);
  if (started_by == kNoId) return;
  Communicator& comm = *entry.op.comm;
  const CommEvent& started = entry.op.event;
  const bool is_cancelling = std::exchange(entry.is_cancelling, false);
  if (started.kind == Kind::kReceivePosted) {
    if (started.sequence == 0 && !entry.op.from_mprobe) {
      --comm.unnumbered_receives;
    }
    if (is_cancelling && (status == nullptr || WasCancelled(*status))) {
      ReleaseSequence(comm, started);
    } else if (status != nullptr && entry.op.has_status) {
      CommEvent received = MakeReceivedEvent(comm, started, *status);
      received.name = started_by;
      return call.Record(received);
    } else {
      // There is no usable status, so describe the message as it was posted.
      CommEvent received = started;
      received.kind = Kind::kReceived;
      // A wildcard receive took a message from an unknown channel.
      if (received.peer == kNoId || received.tag == kNoId) {
        comm.StopNumberingReceives();
      }
      if (received.sequence == 0) comm.NumberReceive(received);
      if (!entry.is_abandoned) return call.Record(received);
    }
  }
  call.Record({.kind = Kind::kCompleted, .request = started.request});
}

void RequestTracker::ReleaseSequence(Communicator& comm,
                                     const CommEvent& cancelled) {
  if (cancelled.sequence == 0) return;
  --comm.GetChannel(cancelled)->received;
  for (auto& [handle, entry] : entries_) {
    CommEvent& later = entry.op.event;
    if (entry.started_by != kNoId && later.kind == Kind::kReceivePosted &&
        later.peer == cancelled.peer &&
        later.communicator == cancelled.communicator &&
        later.tag == cancelled.tag && later.sequence > cancelled.sequence) {
      --later.sequence;
    }
  }
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#include "record/sources/mpi/requests.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// Only requests that end where no wrapper sees it come near it.
constexpr size_t kMaxDisplaced = 4096;
// MPI gives the same handles out again and again.
constexpr size_t kMaxKeptForReuse = 1024;

}  // namespace

CommEvent Received(Communicator& communicator, const CommEvent& posted,
                  const MPI_Status& status) {
  CommEvent received =
      communicator.With(Kind::kReceived, status.MPI_SOURCE, status.MPI_TAG);
  received.request = posted.request;
  received.sequence = posted.sequence;
  received.bytes = BytesIn(status);
  if (received.sequence == 0) communicator.NumberReceive(received);
  return received;
}

Requests::Recent& Requests::RecentOf(MPI_Request handle) {
  return recent_[std::hash<MPI_Request>()(handle) * 0x9E3779B97F4A7C15 >> 56];
}

Requests::Entry& Requests::EntryOf(MPI_Request handle) {
  const Recent& recent = RecentOf(handle);
  return recent.entry != nullptr && recent.handle == handle ? *recent.entry
                                                            : LookUp(handle);
}

Requests::Entry& Requests::LookUp(MPI_Request handle) {
  return *(RecentOf(handle) = {handle, &entries_[handle]}).entry;
}

void Requests::Erase(MPI_Request handle) {
  RecentOf(handle) = {};
  entries_.erase(handle);
}

void Requests::Displace(const Call& call, MPI_Request handle, Entry& entry) {
  // Sends that are over at once all get the same handle.
  if (many_threads_ && entry.operation.exchange.kind != Kind::kSend &&
      displaced_.size() < kMaxDisplaced) {
    displaced_.emplace(handle, std::exchange(entry, {}));
  } else {
    Finish(call, entry, nullptr);
  }
}

void Requests::Add(const Call& call, MPI_Request handle, Operation&& operation,
                   Mode mode) {
  Entry& entry = EntryOf(handle);
  if (entry.serial != 0) Displace(call, handle, entry);
  const uint64_t serial = newest() + 1;
  newest_.store(serial, std::memory_order_relaxed);
  CommEvent exchange = recorder::FieldsOf(operation.exchange);
  exchange.request = std::max(static_cast<uint32_t>(serial), 1U);
  entry.operation = std::move(operation);
  entry.serial = serial;
  entry.begun_by = kNoId;
  entry.persistent = mode == Mode::kPersistent;
  entry.cancelling = entry.abandoned = false;
  if (!entry.persistent) Begin(call, entry, exchange);
  entry.operation.exchange = recorder::FieldsOf(exchange);
}

void Requests::Start(const Call& call, MPI_Request before, MPI_Request after) {
  const auto found = entries_.find(before);
  if (found == entries_.end() || !found->second.persistent) return;
  Begin(call, found->second, found->second.operation.exchange);
  if (after == before) return;
  Entry moved = std::move(found->second);
  Erase(before);
  entries_[after] = std::move(moved);
}

void Requests::NoteReceivingThread() {
  if (!many_threads_) return;
  const void* thread = &recorder::ThisThread();
  if (first_receiver_ == nullptr) first_receiver_ = thread;
  has_many_receivers_ |= thread != first_receiver_;
}

void Requests::Begin(const Call& call, Entry& entry, CommEvent& exchange) {
  Communicator& communicator = *entry.operation.communicator;
  entry.begun_by = call.name();
  if (exchange.kind == Kind::kSend) {
    communicator.NumberSend(exchange);
  } else if (exchange.kind == Kind::kCollective) {
    if (entry.persistent) ++exchange.sequence;
  } else if (!entry.operation.numbered) {
    // Receives match in the order of their posting. But after a wildcard, or
    // beside another thread, only the order of their ends is known.
    exchange.sequence = 0;
    NoteReceivingThread();
    if (!has_many_receivers_ && communicator.unnumbered_receives == 0) {
      communicator.NumberReceive(exchange);
    }
    if (exchange.sequence == 0) ++communicator.unnumbered_receives;
  }
  call.Note(exchange);
  for (const CommEvent& share : entry.operation.shares) call.Note(share);
}

bool Requests::NoteCancel(MPI_Request handle) {
  const auto found = entries_.find(handle);
  if (found == entries_.end() || found->second.begun_by == kNoId) return false;
  found->second.cancelling = true;
  // Another thread's MPI_Wait may free the request at once, so nothing may ask
  // for its status afterwards.
  if (many_threads_) return false;
  const Operation& operation = found->second.operation;
  return operation.exchange.kind == Kind::kReceivePosted &&
         operation.exchange.sequence != 0 && !operation.numbered;
}

void Requests::NoteCancelled(MPI_Request handle) {
  Operation& operation = EntryOf(handle).operation;
  if (operation.communicator == nullptr) return;
  GiveNumberBack(*operation.communicator, operation.exchange);
  operation.exchange.sequence = 0;
  ++operation.communicator->unnumbered_receives;
}

bool Requests::IsReceiving(MPI_Request handle) const {
  const auto found = entries_.find(handle);
  return found != entries_.end() && found->second.begun_by != kNoId &&
         found->second.operation.exchange.kind == Kind::kReceivePosted;
}

bool Requests::IsActive(MPI_Request handle) const {
  const auto found = entries_.find(handle);
  return (found != entries_.end() && found->second.begun_by != kNoId) ||
         displaced_.contains(handle);
}

void Requests::End(const Call& call, MPI_Request handle, uint64_t newest,
                   const MPI_Status* status) {
  Entry& entry = EntryOf(handle);
  if (entry.serial != 0 && entry.serial <= newest) {
    Finish(call, entry, status);
    if (entry.persistent) return;
    entry.serial = 0;
    entry.operation.communicator = {};
  } else if (!displaced_.empty()) {
    EndDisplaced(call, handle, newest, status);
  }
  if (entry.serial == 0 && entries_.size() > kMaxKeptForReuse) Erase(handle);
}

void Requests::Free(const Call& call, MPI_Request handle,
                    const MPI_Status* status) {
  Entry& entry = EntryOf(handle);
  entry.persistent = false;
  entry.abandoned = status == nullptr;
  End(call, handle, newest(), status);
}

void Requests::Forget(MPI_Request handle) {
  const auto found = entries_.find(handle);
  if (found == entries_.end()) return;
  found->second.persistent = false;
  // An active one is finished when its handle comes again.
  if (found->second.begun_by == kNoId) Erase(handle);
}

void Requests::EndDisplaced(const Call& call, MPI_Request handle,
                            uint64_t newest, const MPI_Status* status) {
  const auto [first, end] = displaced_.equal_range(handle);
  for (auto after = end; after != first; --after) {
    const auto older = std::prev(after);
    if (older->second.serial > newest) continue;
    Finish(call, older->second, status);
    displaced_.erase(older);
    return;
  }
}

void Requests::Finish(const Call& call, Entry& entry,
                      const MPI_Status* status) {
  const uint32_t begun_by = std::exchange(entry.begun_by, kNoId);
  if (begun_by == kNoId) return;
  Communicator& communicator = *entry.operation.communicator;
  const CommEvent& begun = entry.operation.exchange;
  const bool cancelling = std::exchange(entry.cancelling, false);
  if (begun.kind == Kind::kReceivePosted) {
    if (begun.sequence == 0 && !entry.operation.numbered) {
      --communicator.unnumbered_receives;
    }
    if (cancelling && (status == nullptr || WasCancelled(*status))) {
      GiveNumberBack(communicator, begun);
    } else if (status != nullptr && entry.operation.has_status) {
      CommEvent received = Received(communicator, begun, *status);
      received.name = begun_by;
      return call.Note(received);
    } else {
      CommEvent ended = begun;
      ended.kind = Kind::kReceived;
      if (ended.peer == kNoId || ended.tag == kNoId) {
        communicator.LoseCountOfReceives();
      }
      if (ended.sequence == 0) communicator.NumberReceive(ended);
      if (!entry.abandoned) return call.Note(ended);
    }
  }
  call.Note({.kind = Kind::kCompleted, .request = begun.request});
}

void Requests::GiveNumberBack(Communicator& communicator,
                              const CommEvent& cancelled) {
  if (cancelled.sequence == 0) return;
  --communicator.ChannelOf(cancelled)->received;
  for (auto& [handle, entry] : entries_) {
    CommEvent& later = entry.operation.exchange;
    if (entry.begun_by != kNoId && later.kind == Kind::kReceivePosted &&
        later.peer == cancelled.peer &&
        later.communicator == cancelled.communicator &&
        later.tag == cancelled.tag && later.sequence > cancelled.sequence) {
      --later.sequence;
    }
  }
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

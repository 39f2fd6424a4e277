// Decodes the payloads of NCCL's NVTX ranges into events for collectives, sends
// and receives, and tracks each communicator's size and rank.
//
// An NVTX payload is a struct attached to a range, and its schema id names the
// struct's layout. NCCL's schema ids are fixed, so payloads are decoded by id.
// Since NCCL 2.25 every payload starts with the communicator's id. Older
// payloads lack it, and are recognized by their smaller size.
#include "record/sources/nvtx/nccl.h"

#include <nvtx3/nvToolsExtPayload.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>

#include "absl/types/span.h"
#include "common/identity/process_info.h"
#include "record/recorder/comm_events.h"
#include "record/sources/nvtx/events.h"

namespace gpuprof::nvtx {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using Kind = CommEvent::Kind;

constexpr uint64_t kFirstSchema = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START;

// The payload of a communication call: the communicator id (8 bytes), the byte
// count (8 bytes), and then the peer or root if there is one.
struct OperationSchema {
  // Relative to kFirstSchema, as is `config_id`.
  uint64_t id;
  // The schema id of the same call's variant with an extra config argument.
  uint64_t config_id;
  // The payload's size, including the communicator id.
  size_t size;
  Kind kind;
  Collective collective;
  bool has_peer;
};

// The ids are those that NCCL registers for its calls. A row with only one
// schema repeats its id as `config_id`.
constexpr OperationSchema kOperationSchemas[] = {
    {4, 28, 16, Kind::kCollective, Collective::kAllGather, false},
    {5, 25, 24, Kind::kCollective, Collective::kAllReduce, false},
    {6, 26, 24, Kind::kCollective, Collective::kBroadcast, true},
    {7, 29, 24, Kind::kCollective, Collective::kReduceScatter, false},
    {8, 27, 24, Kind::kCollective, Collective::kReduce, true},
    {9, 9, 24, Kind::kSend, Collective::kUnknown, true},
    {10, 10, 24, Kind::kReceivePosted, Collective::kUnknown, true},
    {16, 30, 16, Kind::kCollective, Collective::kAllToAll, false},
    {17, 31, 24, Kind::kCollective, Collective::kGather, true},
    {18, 32, 24, Kind::kCollective, Collective::kScatter, true}};

// The payload of a call that creates a communicator: its id, its size and this
// rank. ncclCommSplit gives the parent's size and rank instead, with the color
// and key, from which the trace reader computes the child's size and rank.
// ncclCommInitAll creates all ranks at once. Two calls are not decoded:
// ncclCommShrink names only the parent, and ncclCommGrow emits its payload
// before the new communicator has an id.
struct CreationSchema {
  uint64_t id;
  size_t min_size;
  // Whether the payload has the communicator's size. False for ncclCommSplit.
  bool has_size;
  // Whether the call creates a single rank. False for ncclCommInitAll.
  bool is_one_rank;
};

constexpr CreationSchema kCreationSchemas[] = {
    {0, 24, true, true},    // ncclCommInitRank
    {1, 16, true, false},   // ncclCommInitAll
    {11, 24, true, true},   // ncclCommInitRankConfig
    {12, 24, true, true},   // ncclCommInitRankScalable
    {13, 40, false, true},  // ncclCommSplit
};

// The state of an NCCL communicator. An `id` of zero marks a free table slot.
struct Communicator {
  std::atomic<uint64_t> id = 0;
  std::atomic<uint32_t> size = 0;
  // Not valid if this process holds several of the ranks.
  std::atomic<uint32_t> rank = 0;
  std::atomic<bool> has_multiple_ranks = false;
  std::atomic<uint64_t> num_collectives = 0;
};

// Looks `id` up in a lock-free hash table that never allocates. Returns null if
// the id is unknown and `add` is false, or if there is no room.
Communicator* FindComm(uint64_t id, bool add = false) {
  constexpr size_t kMaxProbes = 64;
  static constinit std::array<Communicator, 4096> table;
  for (size_t step = 0; id != 0 && step < kMaxProbes; ++step) {
    Communicator& entry = table[(id + step) % table.size()];
    uint64_t key = entry.id;
    if (key == 0 && !add) break;
    if (key == 0 && entry.id.compare_exchange_strong(key, id)) return &entry;
    if (key == id) return &entry;
  }
  return nullptr;
}

template <typename Value>
Value FieldAt(const nvtxPayloadData_t& data, size_t offset) {
  Value value = {};
  std::memcpy(&value, static_cast<const char*>(data.payload) + offset,
              sizeof(value));
  return value;
}

// What is known about a communicator at its creation. kNoId means unknown.
struct CommInfo {
  uint32_t size = kNoId;
  uint32_t rank = kNoId;
  bool is_one_rank = true;
  uint32_t device = 0;
  // For ncclCommSplit, the index that common::AddNcclSplit gave the split,
  // under which the child's id is stored once it is known.
  std::optional<size_t> split;
};

// Stores the size of a communicator, and the rank that this process has in it.
void Register(uint64_t id, const CommInfo& info) {
  Communicator* entry = FindComm(id, /*add=*/true);
  if (entry == nullptr) return;
  // A second registration of the id means that this process holds several
  // ranks. Their threads return from NCCL concurrently, so the first
  // registration may finish last. That registration must therefore not clear
  // `has_multiple_ranks`.
  if (entry->size.exchange(info.size) != 0 || !info.is_one_rank) {
    entry->has_multiple_ranks = true;
  } else {
    entry->rank = info.rank;
  }
}

// Communicators whose id is not known yet. NCCL announces a communicator that
// is nonblocking, or created in a group, with the id zero. The real id first
// appears in an operation, which does not say which of the pending
// communicators it uses. So the id gets only the properties (size and rank)
// that all pending communicators share.
class PendingCommunicators {
 public:
  void Add(const CommInfo& info) {
    const std::scoped_lock lock(mutex_);
    if (count_++ == 0) {
      merged_ = info;
      return;
    }
    if (info.size != merged_.size) merged_.size = kNoId;
    if (info.rank != merged_.rank || merged_.size == kNoId) {
      merged_.rank = kNoId;
    }
    merged_.is_one_rank &= info.is_one_rank && info.device == merged_.device;
    merged_.split.reset();
  }

  // Assigns `id` to a pending communicator, unless the id is already known.
  // A known id takes no lock.
  void AssignId(uint64_t id) {
    if (count_ == 0 || id == 0 || FindComm(id) != nullptr) return;
    const std::scoped_lock lock(mutex_);
    if (count_ == 0 || FindComm(id) != nullptr) return;
    --count_;
    Register(id, merged_);
    if (merged_.split) common::SetSplitCommunicator(*merged_.split, id);
  }

 private:
  std::mutex mutex_;
  std::atomic<size_t> count_ = 0;
  CommInfo merged_;
};

constinit PendingCommunicators pending;

// The payload has these fields, by byte offset:
//   ncclCommSplit: 0 id, 8 parent id, 16 parent size, 20 parent rank,
//                  24 device, 28 color, 32 key
//   other calls:   0 id, 8 size, and for a single rank 12 rank, 16 device
void DecodeCreation(const CreationSchema& creation,
                    const nvtxPayloadData_t& data) {
  if (data.size < creation.min_size) return;
  const auto id = FieldAt<uint64_t>(data, 0);
  CommInfo info = {.is_one_rank = creation.is_one_rank};
  if (creation.has_size) {
    info.size = FieldAt<uint32_t>(data, 8);
    if (info.is_one_rank) {
      info.rank = FieldAt<uint32_t>(data, 12);
      info.device = FieldAt<uint32_t>(data, 16);
    }
  } else {
    const format::NcclSplit split = {.communicator = id,
                                     .parent = FieldAt<uint64_t>(data, 8),
                                     .parent_size = FieldAt<uint32_t>(data, 16),
                                     .parent_rank = FieldAt<uint32_t>(data, 20),
                                     .color = FieldAt<int32_t>(data, 28),
                                     .key = FieldAt<int32_t>(data, 32)};
    pending.AssignId(split.parent);
    info.device = FieldAt<uint32_t>(data, 24);
    info.split = common::AddNcclSplit(split);
    // NCCL_SPLIT_NOCOLOR creates no communicator.
    if (split.color < 0) return;
  }
  id == 0 ? pending.Add(info) : Register(id, info);
}

// Records a collective, send or receive inside the NVTX range that NCCL has
// pushed for it. Collectives are numbered even while nothing is recorded, so
// that the numbers agree between ranks. They are not numbered if the process
// holds several ranks, because the payload does not say which rank is calling.
void DecodeOperation(const OperationSchema& operation,
                     const nvtxPayloadData_t& data) {
  // The offset of the byte count. Zero if the payload has no communicator id.
  const size_t start = data.size == operation.size ? sizeof(uint64_t) : 0;
  if (data.size + sizeof(uint64_t) - start != operation.size) return;
  CommEvent event = {
      .kind = operation.kind,
      .collective = operation.collective,
      .nccl = true,
      .peer = operation.has_peer ? FieldAt<uint32_t>(data, start + 8) : kNoId,
      .communicator = start == 0 ? 0 : FieldAt<uint64_t>(data, 0),
      .bytes = FieldAt<uint64_t>(data, start)};
  pending.AssignId(event.communicator);
  if (Communicator* comm = FindComm(event.communicator)) {
    const bool is_only_rank = !comm->has_multiple_ranks;
    event.members = comm->size;
    event.member = is_only_rank ? comm->rank.load() : kNoId;
    if (event.kind == Kind::kCollective && is_only_rank) {
      event.sequence = ++comm->num_collectives;
    }
  }
  if (!Event::ShouldRecord()) return;
  common::SetCommunicates();
  if (recorder::RecordsPushedScope()) {
    recorder::RecordCommEvent(event);
  } else {
    recorder::CountDroppedCommEvent();
  }
}

}  // namespace

void DecodeNcclPayloads(nvtxDomainHandle_t domain, const void* payloads,
                        size_t count) {
  const auto style = recorder::StructOf<recorder::Style>(StyleOf(domain));
  if (payloads == nullptr ||
      recorder::NameText(style.domain) != format::kNcclDomain) {
    return;
  }
  for (const nvtxPayloadData_t& data : absl::MakeConstSpan(
           static_cast<const nvtxPayloadData_t*>(payloads), count)) {
    if (data.payload == nullptr) continue;
    const uint64_t schema = data.schemaId - kFirstSchema;
    for (const OperationSchema& operation : kOperationSchemas) {
      if (schema == operation.id || schema == operation.config_id) {
        DecodeOperation(operation, data);
      }
    }
    for (const CreationSchema& creation : kCreationSchemas) {
      if (schema == creation.id) DecodeCreation(creation, data);
    }
  }
}

void DecodeNcclPush(nvtxDomainHandle_t domain,
                    const nvtxEventAttributes_t& attributes) {
  if (attributes.payloadType != NVTX_PAYLOAD_TYPE_EXT) return;
  // With this type, the payload field points to an array of nvtxPayloadData_t,
  // and reserved0 is its length.
  DecodeNcclPayloads(domain, HandleOf<const void*>(attributes.payload.ullValue),
                     std::max(attributes.reserved0, 0));
}

}  // namespace gpuprof::nvtx

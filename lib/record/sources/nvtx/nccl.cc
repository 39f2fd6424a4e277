// NCCL numbers its schemas once and for all. Their sizes tell those that begin
// with a communicator, as all do since 2.25, from the older ones.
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

// After the communicator come the bytes, and then the peer or root if any.
struct Operation {
  uint64_t schema;
  uint64_t with_config;  // The schema of the same call with a configuration.
  size_t size;
  Kind kind;
  Collective collective;
  bool has_peer;
};

constexpr Operation kOperations[] = {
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

// After the communicator come the number of ranks and the rank. But a split
// gives its parent's, from which a reader works them out, and ncclCommInitAll
// makes all ranks. ncclCommShrink names only its parent, and ncclCommGrow
// speaks before the new one has an id.
struct Creation {
  uint64_t schema;
  size_t least_size;
  bool has_ranks;
  bool makes_one_rank;
};

constexpr Creation kCreations[] = {{0, 24, true, true},
                                   {1, 16, true, false},
                                   {11, 24, true, true},
                                   {12, 24, true, true},
                                   {13, 40, false, true}};

struct Communicator {
  std::atomic<uint64_t> id = 0;
  std::atomic<uint32_t> members = 0;
  std::atomic<uint32_t> member = 0;  // Of no use with several here.
  std::atomic<bool> has_several_here = false;
  std::atomic<uint64_t> collectives = 0;
};

// Without a lock or malloc. Null for one that is unknown, or finds no room.
Communicator* FindCommunicator(uint64_t id, bool add) {
  constexpr size_t kMaxTries = 64;
  static constinit std::array<Communicator, 4096> table;
  for (size_t step = 0; id != 0 && step < kMaxTries; ++step) {
    Communicator& entry = table[(id + step) % table.size()];
    uint64_t held = entry.id;
    if (held == 0 && !add) break;
    if (held == 0 && entry.id.compare_exchange_strong(held, id)) return &entry;
    if (held == id) return &entry;
  }
  return nullptr;
}

template <typename Value>
Value FieldOf(const nvtxPayloadData_t& data, size_t offset) {
  Value value = {};
  std::memcpy(&value, static_cast<const char*>(data.payload) + offset,
              sizeof(value));
  return value;
}

// What is known of a communicator when it is made. kNoId is unknown.
struct Made {
  uint32_t members = kNoId;
  uint32_t member = kNoId;
  bool is_one_rank = true;
  uint32_t device = 0;
  std::optional<size_t> split;  // Its number, for common::NameNcclSplit.
};

void Register(uint64_t id, const Made& made) {
  Communicator* entry = FindCommunicator(id, /*add=*/true);
  if (entry == nullptr) return;
  // Threads leave their calls together, so the flag is never cleared.
  if (entry->members.exchange(made.members) != 0 || !made.is_one_rank) {
    entry->has_several_here = true;
  } else {
    entry->member = made.member;
  }
}

// A communicator that is made in a group, or is non-blocking, is announced with
// an id of zero. Its id first shows in an operation, which does not say which
// of the announced ones it is on. So it gets what those have in common.
class Unnamed {
 public:
  void Add(const Made& made) {
    const std::scoped_lock lock(mutex_);
    if (waiting_++ == 0) {
      common_ = made;
      return;
    }
    if (made.members != common_.members) common_.members = kNoId;
    if (made.member != common_.member || common_.members == kNoId) {
      common_.member = kNoId;
    }
    common_.is_one_rank &= made.is_one_rank && made.device == common_.device;
    common_.split.reset();
  }

  void Name(uint64_t id) {
    if (waiting_ == 0 || id == 0) return;
    const std::scoped_lock lock(mutex_);
    if (waiting_ == 0 || FindCommunicator(id, /*add=*/false) != nullptr) return;
    --waiting_;
    Register(id, common_);
    if (common_.split) common::NameNcclSplit(*common_.split, id);
  }

 private:
  std::mutex mutex_;
  std::atomic<size_t> waiting_ = 0;
  Made common_;
};

constinit Unnamed unnamed;

void NoteCreation(const Creation& creation, const nvtxPayloadData_t& data) {
  if (data.size < creation.least_size) return;
  const auto id = FieldOf<uint64_t>(data, 0);
  Made made = {.is_one_rank = creation.makes_one_rank};
  if (creation.has_ranks) {
    made.members = FieldOf<uint32_t>(data, 8);
    if (made.is_one_rank) {
      made.member = FieldOf<uint32_t>(data, 12);
      made.device = FieldOf<uint32_t>(data, 16);
    }
  } else {
    const format::NcclSplit split = {.communicator = id,
                                     .parent = FieldOf<uint64_t>(data, 8),
                                     .parent_size = FieldOf<uint32_t>(data, 16),
                                     .parent_rank = FieldOf<uint32_t>(data, 20),
                                     .color = FieldOf<int32_t>(data, 28),
                                     .key = FieldOf<int32_t>(data, 32)};
    if (FindCommunicator(split.parent, false) == nullptr) {
      unnamed.Name(split.parent);
    }
    made.device = FieldOf<uint32_t>(data, 24);
    made.split = common::NoteNcclSplit(split);
    if (split.color < 0) return;  // NCCL_SPLIT_NOCOLOR makes nothing.
  }
  id == 0 ? unnamed.Add(made) : Register(id, made);
}

void NoteOperation(const Operation& operation, const nvtxPayloadData_t& data) {
  const size_t start = data.size == operation.size ? sizeof(uint64_t) : 0;
  if (data.size + sizeof(uint64_t) - start != operation.size) return;
  CommEvent exchange = {
      .kind = operation.kind,
      .collective = operation.collective,
      .nccl = true,
      .peer = operation.has_peer ? FieldOf<uint32_t>(data, start + 8) : kNoId,
      .communicator = start == 0 ? 0 : FieldOf<uint64_t>(data, 0),
      .bytes = FieldOf<uint64_t>(data, start)};
  if (FindCommunicator(exchange.communicator, false) == nullptr) {
    unnamed.Name(exchange.communicator);
  }
  if (Communicator* known = FindCommunicator(exchange.communicator, false)) {
    const bool alone_here = !known->has_several_here;
    exchange.members = known->members;
    exchange.member = alone_here ? known->member.load() : kNoId;
    if (exchange.kind == Kind::kCollective && alone_here) {
      exchange.sequence = ++known->collectives;
    }
  }
  if (!Event::AnyWanted()) return;
  common::NoteCommunication();
  if (recorder::RecordsPushedScope()) {
    recorder::RecordExchange(exchange);
  } else {
    recorder::CountDroppedExchange();
  }
}

void Note(nvtxDomainHandle_t domain, const void* payloads, size_t count) {
  const auto style = recorder::StructOf<recorder::Style>(StyleOf(domain));
  if (payloads == nullptr ||
      recorder::NameText(style.domain) != format::kNcclDomain) {
    return;
  }
  for (const nvtxPayloadData_t& data : absl::MakeConstSpan(
           static_cast<const nvtxPayloadData_t*>(payloads), count)) {
    if (data.payload == nullptr) continue;
    const uint64_t schema = data.schemaId - kFirstSchema;
    for (const Operation& operation : kOperations) {
      if (schema == operation.schema || schema == operation.with_config) {
        NoteOperation(operation, data);
      }
    }
    for (const Creation& creation : kCreations) {
      if (schema == creation.schema) NoteCreation(creation, data);
    }
  }
}

}  // namespace

void NotePayloadOfPush(nvtxDomainHandle_t domain,
                       const nvtxEventAttributes_t& attributes) {
  if (attributes.payloadType != NVTX_PAYLOAD_TYPE_EXT) return;
  Note(domain, HandleOf<const void*>(attributes.payload.ullValue),
       std::max(attributes.reserved0, 0));
}

void NotePayloadOfPop(nvtxDomainHandle_t domain, const void* data,
                      size_t count) {
  Note(domain, data, count);
}

}  // namespace gpuprof::nvtx

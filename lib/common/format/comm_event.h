// CommEvent describes what an MPI or NCCL call does: a send, a receive, a
// collective and so on. It is one row of the Exchanges table in
// proto/trace.proto, which is the reference for the fields.
#ifndef GPUPROF_LIB_COMMON_FORMAT_COMM_EVENT_H_
#define GPUPROF_LIB_COMMON_FORMAT_COMM_EVENT_H_

#include <bit>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "common/format/records.h"
#include "common/format/wire.h"

namespace gpuprof::format {

// An MPI or NCCL call is recorded as a scope, a named interval on its thread.
// These are the domains (namespaces) of those scopes' names.
inline constexpr char kMpiDomain[] = "MPI";
inline constexpr char kNcclDomain[] = "NCCL";
// An operation of torch.distributed is a short scope in this domain, such as
// "all_reduce", whose CommEvent starts a request. A scope "wait" covers the
// time for which a thread blocks, and its CommEvents complete requests. With a
// backend that does not block the host, such as NCCL, CommEvent::nccl is set
// and there is neither a request nor a wait.
inline constexpr char kTorchDomain[] = "torch.distributed";

// The communication pattern of a collective operation.
enum class Collective : uint8_t {  // NOLINT(*-enum-initial-value)
  kUnknown,  // Not a collective, or a collective on an intercommunicator.
  kBarrier,
  kBroadcast,
  kReduce,
  kGather,
  kScatter,
  kAllReduce,
  kAllGather,
  kReduceScatter,
  kAllToAll,
  kScan,
  kUneven,      // Sizes differ by peer, as in MPI_Alltoallv.
  kNeighbours,  // MPI_Neighbor_*.
  kSetUp,       // Creates a communicator, MPI_Win or file, or is a fence.
  kInit,
  kFinalize,
  kLast = kFinalize
};

// An event belongs to the innermost open scope of its thread, which is the MPI
// or NCCL call. One call may have several events.
struct CommEvent {
  enum class Kind : uint8_t {  // NOLINT(*-enum-initial-value)
    kUnknown,
    kSend,
    kReceivePosted,  // A receive was started.
    kReceived,       // A receive completed. Wildcards are resolved.
    kProbed,         // A probe found a message.
    kCompleted,      // Any other request completed, or was cancelled.
    kCollective,
    kShare,  // The data that a collective sends to one peer.
    kPut,    // One-sided communication, like kGet.
    kGet,
    kFile,   // MPI-IO.
    kPolls,  // See Polls().
    // Repeats the latest collective of a communicator. It occurs only in a
    // trace that keeps only sums (totals.h) instead of individual events, where
    // it shows how far the rank got.
    kReached,
    kLast = kReached
  };

  // Summarizes `count` calls of the function `name`, such as MPI_Test, that
  // found nothing and took `total_ns` in total. The format stores the two
  // numbers in the columns `sequence` and `bytes`; read them with poll_count()
  // and poll_ns().
  static CommEvent Polls(NameId name, uint64_t count, uint64_t total_ns) {
    return {.kind = Kind::kPolls,
            .name = name,
            .sequence = count,
            .bytes = total_ns};
  }
  [[nodiscard]] uint64_t poll_count() const { return sequence; }
  [[nodiscard]] int64_t poll_ns() const { return static_cast<int64_t>(bytes); }

  // Whether `bytes` counts towards the data that a call transferred. An MPI
  // receive counts when it completes, because only then is its size known, and
  // only if its `name` gives the call to which the bytes are attributed. An
  // NCCL receive has no completion event, so it counts when it is posted.
  // kBarrier, kSetUp, kInit and kFinalize carry no data.
  [[nodiscard]] bool is_transfer() const {
    switch (kind) {
      case Kind::kSend:
      case Kind::kPut:
      case Kind::kGet:
      case Kind::kFile:
        return true;
      case Kind::kReceivePosted:
        return nccl;
      case Kind::kReceived:
        return name != kNoId;
      case Kind::kCollective:
        return collective != Collective::kBarrier &&
               collective <= Collective::kNeighbours;
      default:
        return false;
    }
  }
  // Whether this is an MPI collective that acts as a barrier: no rank can leave
  // before this rank has entered, and this rank cannot leave before all have
  // entered.
  [[nodiscard]] bool is_synchronizing() const {
    switch (nccl ? Collective::kUnknown : collective) {
      case Collective::kBarrier:
      case Collective::kInit:
      case Collective::kFinalize:
        return true;
      case Collective::kAllReduce:
      case Collective::kAllGather:
      case Collective::kReduceScatter:
      case Collective::kAllToAll:
        // Every rank needs data from every other rank. With zero bytes there is
        // nothing to wait for, and MPI may return at once.
        return bytes != 0 || !bytes_known;
      default:
        return false;
    }
  }
  // Whether the event completes a non-blocking receive, which an earlier call
  // posted.
  [[nodiscard]] bool completes_irecv() const {
    return kind == Kind::kReceived && request != 0;
  }

  Kind kind = Kind::kUnknown;
  Collective collective = Collective::kUnknown;
  bool nccl = false;        // True for NCCL, false for MPI.
  bool bytes_known = true;  // Only the reader sets this to false.
  // For kReceived, the call to which the bytes are attributed. For kCollective,
  // the members' ranks in MPI_COMM_WORLD (world ranks) as the text of a
  // RankList (rank_list.h). For kPolls, the polling function.
  NameId name = kNoId;
  // The other rank, or the root of a collective. It is a rank in the
  // communicator if `member` is set, and otherwise a world rank.
  uint32_t peer = kNoId;
  uint32_t tag = kNoId;
  uint32_t member = kNoId;   // This process's rank in the communicator.
  uint32_t members = kNoId;  // The size of the communicator.
  // Links the start of a non-blocking operation to its completion. It is 0 for
  // a blocking operation.
  uint32_t request = 0;
  uint64_t communicator = 0;  // An id that all members share, or 0 if unknown.
  // Numbers the messages with the same communicator, sender, receiver and tag,
  // or the collectives of a communicator, from 1. It is 0 if they are not
  // counted.
  uint64_t sequence = 0;
  uint64_t bytes = 0;
};

// The operation that an NCCL kernel performed, according to another tool's
// trace. A reader::Visitor receives this record before the kernel itself.
struct NcclKernel {
  Span span;
  GPUPROF_FIELD(3, uint32_t, device) = 0;
  CommEvent comm_event;  // A row of the nested table `exchanges`.
};

// Rounds `bytes` up to a power of two. Zero and huge values are unchanged.
inline uint64_t SizeClassOf(uint64_t bytes) {
  return bytes == 0 || bytes > INT64_MAX / 2 ? bytes : std::bit_ceil(bytes);
}

// Encodes an id for a sint32 column, in which kNoId is stored as -1.
inline uint64_t IdOrMinusOne(uint32_t id) {
  return ZigZag(static_cast<int32_t>(id));
}

// Encodes `rows` as an Exchanges message. `map_name` translates a row's name
// into the id that the name has in the chunk (block of the trace) being
// written.
Message Encode(absl::Span<const CommEvent> rows,
               absl::FunctionRef<NameId(NameId)> map_name);
// The approximate encoded size of one row.
inline constexpr size_t kTypicalCommEventBytes = 16;

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_COMM_EVENT_H_

// The rows of the schema's Exchanges.
#ifndef GPUPROF_LIB_COMMON_FORMAT_COMM_EVENT_H_
#define GPUPROF_LIB_COMMON_FORMAT_COMM_EVENT_H_

#include <bit>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "common/format/records.h"
#include "common/format/wire.h"

namespace gpuprof::format {

inline constexpr char kMpiDomain[] = "MPI";
inline constexpr char kNcclDomain[] = "NCCL";

enum class Collective : uint8_t {
  kUnknown,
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
  kUneven,
  kNeighbours,
  kSetUp,
  kInit,
  kFinalize,
  kLast = kFinalize
};

struct CommEvent {
  enum class Kind : uint8_t {
    kUnknown,
    kSend,
    kReceivePosted,
    kReceived,
    kProbed,
    kCompleted,
    kCollective,
    kShare,
    kPut,
    kGet,
    kFile,
    kPolls,
    kReached,
    kLast = kReached
  };

  // Sums up `count` calls of the function `name`, such as MPI_Test, that found
  // nothing and took `total_ns` together. The format stores the two numbers in
  // the columns `sequence` and `bytes`; use these three functions instead.
  static CommEvent Polls(NameId name, uint64_t count, uint64_t total_ns) {
    return {.kind = Kind::kPolls,
            .name = name,
            .sequence = count,
            .bytes = total_ns};
  }
  [[nodiscard]] uint64_t poll_count() const { return sequence; }
  [[nodiscard]] int64_t poll_ns() const { return static_cast<int64_t>(bytes); }

  // Whether its bytes are those of a call.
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
  // Whether no rank can leave this collective of MPI before this one has
  // entered, nor this one before all have.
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
        return bytes != 0 || !bytes_known;
      default:
        return false;
    }
  }
  // Whether it was begun by an earlier call than the one that it stands in.
  [[nodiscard]] bool is_late() const {
    return kind == Kind::kReceived && request != 0;
  }

  Kind kind = Kind::kUnknown;
  Collective collective = Collective::kUnknown;
  bool nccl = false;
  bool bytes_known = true;  // Only the reader clears it.
  NameId name = kNoId;
  uint32_t peer = kNoId;
  uint32_t tag = kNoId;
  uint32_t member = kNoId;
  uint32_t members = kNoId;
  uint32_t request = 0;
  uint64_t communicator = 0;
  uint64_t sequence = 0;
  uint64_t bytes = 0;
};

// What another tool says that a kernel of NCCL did. It comes before the kernel.
struct NcclKernel {
  Span span;
  GPUPROF_FIELD(3, uint32_t, device) = 0;
  CommEvent exchange;  // A row of the nested table `exchanges`.
};

// The least power of two that is no smaller, or zero.
inline uint64_t SizeClassOf(uint64_t bytes) {
  return bytes == 0 || bytes > INT64_MAX / 2 ? bytes : std::bit_ceil(bytes);
}

// The form in which an id that may be kNoId is stored.
inline uint64_t IdOrMinusOne(uint32_t id) {
  return ZigZag(static_cast<int32_t>(id));
}

// `in_chunk` turns a name into the chunk's number for it.
Message Encode(absl::Span<const CommEvent> rows,
               absl::FunctionRef<NameId(NameId)> in_chunk);
inline constexpr size_t kTypicalExchangeBytes = 16;

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_COMM_EVENT_H_

// The handler of MPI's collectives (see handler.h), and the layouts that say
// where each collective has its counts, datatypes and root. A layout reads only
// the arguments that the MPI standard calls significant on this rank.
// record/preload/mpi_functions.inc pairs each function with its layout. All
// k...Arg parameters are zero-based indices of the MPI function's arguments.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_COLLECTIVES_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_COLLECTIVES_H_

#include <cstdint>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "record/sources/mpi/handle_registry.h"
#include "record/sources/mpi/handler.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// Returns the size of the block at `index`. `counts` and `types` are each
// either a single value for all blocks or an array.
uint64_t BlockBytes(auto counts, auto types, size_t index) {
  if constexpr (std::is_pointer_v<decltype(counts)>) {
    return counts == nullptr ? 0 : BlockBytes(counts[index], types, index);
  } else if constexpr (!std::is_same_v<decltype(types), MPI_Datatype>) {
    return types == nullptr ? 0 : BufferBytes(counts, types[index]);
  } else {
    return BufferBytes(counts, types);
  }
}

// What a layout's Describe() fills in: the collective's event, and one kShare
// event (the bytes sent to one peer) for each peer if the sizes differ by peer.
struct EventBuilder {
  Communicator& comm;
  MPI_Comm handle;
  CommEvent& event;
  std::vector<CommEvent>& shares;

  // Sets the event's size to that of this rank's block.
  void SetOwnBlock(auto counts, MPI_Datatype type) const {
    event.bytes = BlockBytes(counts, type, comm.own_rank());
  }
  // Ignores a root that is not a valid rank.
  void SetRoot(int root) const {
    if (comm.HasPeer(root)) event.peer = root;
  }
  // Adds the bytes sent to the rank `dest`.
  void AddShare(int dest, uint64_t bytes) const;
};

// Records a collective with the communicator's next sequence number, by which
// the analysis matches it across ranks. `describe` adds the sizes and the root.
// Call this before a blocking MPI call, so that the trace of a hung rank shows
// the collective, and after a call that returns a request.
void RecordCollective(const MpiCall& call, MPI_Comm handle,
                      Collective collective,
                      absl::FunctionRef<void(const EventBuilder&)> describe,
                      Mode mode = Mode::kBlocking, MPI_Request request = {});
// RecordCollective, without sizes, for a collective that creates a
// communicator, RMA window or file.
void RecordSetUp(const MpiCall& call, MPI_Comm handle,
                 Mode mode = Mode::kBlocking, MPI_Request request = {});
// Call this when a collective that was already recorded returns an error. This
// rank's count of collectives may now differ from the others'; see
// Communicator::ChangeCollectiveId.
[[gnu::noinline]] void OnCollectiveError(MPI_Comm handle, int result);

// `kMode` is kBlocking or, for a call that returns a request, kNonblocking or
// kPersistent. `kCommArg` is the index of the communicator argument.
template <Mode kMode, size_t kCommArg, typename Layout>
struct CollectiveHandler {
  static constexpr bool kIsHot = kMode == Mode::kBlocking;
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    const auto record = [&](auto... request) {
      RecordCollective(
          call, Arg<kCommArg>(args...), Layout::kKind,
          [&](const EventBuilder& out) { Layout::Describe(out, args...); },
          kMode, request...);
    };
    if constexpr (kMode == Mode::kBlocking) record();
    const int result = real(args...);
    if constexpr (kMode != Mode::kBlocking) {
      if (result == MPI_SUCCESS) record(*LastArg(args...));
    } else if (result != MPI_SUCCESS) {
      OnCollectiveError(Arg<kCommArg>(args...), result);
    }
    return result;
  }
};

// The base of all layouts. Each adds `static void Describe(builder, args...)`.
template <Collective kValue>
struct LayoutBase {
  static constexpr Collective kKind = kValue;
};

inline bool IsInPlace(const void* buffer) {
  return buffer == MPI_IN_PLACE;  // NOLINT(performance-no-int-to-ptr)
}

// For collectives with one block for each rank. This rank's block is the
// (buffer, count, datatype) that starts at `kBufArg`. If that buffer is
// MPI_IN_PLACE, `kCountsArg` and `kTypeArg` describe the block instead.
// `kRootArg` is 0 if there is no root.
template <Collective kCollective, size_t kBufArg, size_t kCountsArg,
          size_t kTypeArg, size_t kRootArg = 0>
struct BlockLayout : LayoutBase<kCollective> {
  static void Describe(const EventBuilder& out, auto... args) {
    if (IsInPlace(Arg<kBufArg>(args...))) {
      out.SetOwnBlock(Arg<kCountsArg>(args...), Arg<kTypeArg>(args...));
    } else {
      out.SetOwnBlock(Arg<kBufArg + 1>(args...), Arg<kBufArg + 2>(args...));
    }
    if constexpr (kRootArg != 0) out.SetRoot(Arg<kRootArg>(args...));
  }
};

// For example, MPI_Gather(sendbuf, sendcount, sendtype, recvbuf, recvcount,
// recvtype, root, comm) has its own block at 0, the count and datatype for
// MPI_IN_PLACE at 4 and 5, and the root at 6.
using GatherLayout = BlockLayout<Collective::kGather, 0, 4, 5, 6>;
using GathervLayout = BlockLayout<Collective::kGather, 0, 4, 6, 7>;
using ScatterLayout = BlockLayout<Collective::kScatter, 3, 1, 2, 6>;
using ScattervLayout = BlockLayout<Collective::kScatter, 4, 1, 3, 7>;
using AllgathervLayout = BlockLayout<Collective::kAllGather, 0, 4, 6>;
// MPI_Allgather and MPI_Alltoall.
template <Collective kCollective>
using UniformBlockLayout = BlockLayout<kCollective, 0, 4, 5>;

// For collectives with one (count, datatype), which starts at `kCountArg`, for
// both sending and receiving. `kRootArg` is 0 if there is no root.
template <Collective kCollective, size_t kCountArg, size_t kRootArg = 0>
struct BufferLayout : LayoutBase<kCollective> {
  static void Describe(const EventBuilder& out, auto... args) {
    out.SetOwnBlock(Arg<kCountArg>(args...), Arg<kCountArg + 1>(args...));
    if constexpr (kRootArg != 0) out.SetRoot(Arg<kRootArg>(args...));
  }
};

using BcastLayout = BufferLayout<Collective::kBroadcast, 1, 3>;
using ReduceLayout = BufferLayout<Collective::kReduce, 2, 5>;
// Reductions without a root: MPI_Allreduce, scans and reduce-scatters.
template <Collective kCollective>
using ReductionLayout = BufferLayout<kCollective, 2>;

struct BarrierLayout : LayoutBase<Collective::kBarrier> {
  static void Describe(const EventBuilder& /*out*/, auto... /*args*/) {}
};

// MPI_Alltoallv and MPI_Alltoallw. With MPI_IN_PLACE, the receive counts and
// datatypes give the sizes sent. The arguments are (sendbuf, sendcounts,
// sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes, comm).
struct AlltoallvLayout : LayoutBase<Collective::kUneven> {
  static void Describe(const EventBuilder& out, auto... args) {
    const bool in_place = IsInPlace(Arg<0>(args...));
    for (uint32_t dest = 0; dest < out.comm.num_peers(); ++dest) {
      out.AddShare(static_cast<int>(dest),
                   in_place
                       ? BlockBytes(Arg<5>(args...), Arg<7>(args...), dest)
                       : BlockBytes(Arg<1>(args...), Arg<3>(args...), dest));
    }
  }
};

// Neighborhood collectives. `kTypesArg` is the index of the send datatypes.
template <size_t kTypesArg>
struct NeighborLayout : LayoutBase<Collective::kNeighbours> {
  static void Describe(const EventBuilder& out, auto... args) {
    size_t index = 0;
    for (const int dest : out.comm.Neighbors(out.handle)) {
      if (out.comm.HasPeer(dest)) {
        out.AddShare(
            dest, BlockBytes(Arg<1>(args...), Arg<kTypesArg>(args...), index));
      }
      ++index;
    }
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COLLECTIVES_H_

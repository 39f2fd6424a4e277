// The handlers of collectives. A shape reads a call's arguments, and only those
// that the standard calls significant on this rank.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_COLLECTIVES_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_COLLECTIVES_H_

#include <cstdint>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "record/sources/mpi/handle_registry.h"
#include "record/sources/mpi/handler.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

struct Described {
  Communicator& communicator;
  MPI_Comm handle;
  CommEvent& exchange;
  std::vector<CommEvent>& shares;

  // `counts` and `types` are each one for all, or an array.
  static uint64_t Block(auto counts, auto types, size_t place) {
    if constexpr (std::is_pointer_v<decltype(counts)>) {
      return counts == nullptr ? 0 : Block(counts[place], types, place);
    } else if constexpr (!std::is_same_v<decltype(types), MPI_Datatype>) {
      return types == nullptr ? 0 : BytesOf(counts, types[place]);
    } else {
      return BytesOf(counts, types);
    }
  }
  void SetOwnBlock(auto counts, MPI_Datatype type) const {
    exchange.bytes = Block(counts, type, communicator.own_rank());
  }
  void SetRoot(int root) const {
    if (communicator.HasPeer(root)) exchange.peer = root;
  }
  void AddShare(int to, uint64_t bytes) const;
};

// With a request it comes after the call, and without one before it.
void NoteCollective(const Call& call, MPI_Comm handle, Collective collective,
                    absl::FunctionRef<void(const Described&)> describe,
                    Mode mode = Mode::kBlocking, MPI_Request request = {});
// For one that makes a communicator, window or file.
void NoteSetUp(const Call& call, MPI_Comm handle, Mode mode = Mode::kBlocking,
               MPI_Request request = {});
// For one that was noted before its call.
[[gnu::noinline]] void NoteFailedCollective(MPI_Comm handle, int result);

template <Mode kMode, size_t kCommunicator, typename Shape>
struct Collects {
  static constexpr bool kFrequent = kMode == Mode::kBlocking;
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    const auto note = [&](auto... request) {
      NoteCollective(
          call, At<kCommunicator>(arguments...), Shape::kKind,
          [&](const Described& out) { Shape::Describe(out, arguments...); },
          kMode, request...);
    };
    if constexpr (kMode == Mode::kBlocking) note();
    const int result = real(arguments...);
    if constexpr (kMode != Mode::kBlocking) {
      if (result == MPI_SUCCESS) note(*Last(arguments...));
    } else if (result != MPI_SUCCESS) {
      NoteFailedCollective(At<kCommunicator>(arguments...), result);
    }
    return result;
  }
};

template <Collective kWhich>
struct Is {
  static constexpr Collective kKind = kWhich;
};

inline bool IsInPlace(const void* buffer) {
  return buffer == MPI_IN_PLACE;  // NOLINT(performance-no-int-to-ptr)
}

// A rank's block is described by the arguments from `kOwn` on, and where it is
// in place by `kCounts` and `kType`.
template <Collective kWhich, size_t kOwn, size_t kCounts, size_t kType,
          size_t kRoot = 0>
struct Blocks : Is<kWhich> {
  static void Describe(const Described& out, auto... in) {
    if (IsInPlace(At<kOwn>(in...))) {
      out.SetOwnBlock(At<kCounts>(in...), At<kType>(in...));
    } else {
      out.SetOwnBlock(At<kOwn + 1>(in...), At<kOwn + 2>(in...));
    }
    if constexpr (kRoot != 0) out.SetRoot(At<kRoot>(in...));
  }
};

using Gather = Blocks<Collective::kGather, 0, 4, 5, 6>;
using GatherV = Blocks<Collective::kGather, 0, 4, 6, 7>;
using Scatter = Blocks<Collective::kScatter, 3, 1, 2, 6>;
using ScatterV = Blocks<Collective::kScatter, 4, 1, 3, 7>;
using AllGatherV = Blocks<Collective::kAllGather, 0, 4, 6>;
template <Collective kWhich>
using ToAll = Blocks<kWhich, 0, 4, 5>;

// One count and type, from `kCount` on, serve for sending and receiving.
template <Collective kWhich, size_t kCount, size_t kRoot = 0>
struct Buffer : Is<kWhich> {
  static void Describe(const Described& out, auto... in) {
    out.SetOwnBlock(At<kCount>(in...), At<kCount + 1>(in...));
    if constexpr (kRoot != 0) out.SetRoot(At<kRoot>(in...));
  }
};

using Broadcast = Buffer<Collective::kBroadcast, 1, 3>;
using Reduce = Buffer<Collective::kReduce, 2, 5>;
template <Collective kWhich>
using Combine = Buffer<kWhich, 2>;

struct Barrier : Is<Collective::kBarrier> {
  static void Describe(const Described& /*out*/, auto... /*in*/) {}
};

struct Uneven : Is<Collective::kUneven> {
  static void Describe(const Described& out, auto... in) {
    const bool in_place = IsInPlace(At<0>(in...));
    for (uint32_t to = 0; to < out.communicator.peers(); ++to) {
      out.AddShare(static_cast<int>(to),
                   in_place ? Described::Block(At<5>(in...), At<7>(in...), to)
                            : Described::Block(At<1>(in...), At<3>(in...), to));
    }
  }
};

template <size_t kTypes>
struct ToNeighbours : Is<Collective::kNeighbours> {
  static void Describe(const Described& out, auto... in) {
    size_t place = 0;
    for (const int to : out.communicator.Neighbours(out.handle)) {
      if (out.communicator.HasPeer(to)) {
        out.AddShare(to,
                     Described::Block(At<1>(in...), At<kTypes>(in...), place));
      }
      ++place;
    }
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COLLECTIVES_H_

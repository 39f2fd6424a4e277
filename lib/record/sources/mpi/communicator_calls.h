// The handlers of the calls that make and free communicators.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_CALLS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_CALLS_H_

#include <cstdint>

#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// How a new communicator is related to the call's first argument.
enum class Kin {
  kCopy,
  kLateCopy,  // It may not be used until a request ends.
  kPart,
  kByGroup,  // Only its own members make the call.
  kBridge,
};

void NoteCommunicator(Kin kin, MPI_Comm from, MPI_Comm made, int tag);
void NoteParent(MPI_Comm parent);

template <Kin kKin, size_t kMade>
struct Makes {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    MPI_Comm from = At<0>(arguments...);
    constexpr bool kBlocksAll = kKin != Kin::kLateCopy && kKin != Kin::kByGroup;
    if (kBlocksAll) NoteSetUp(call, from);
    const int result = real(arguments...);
    if (result != MPI_SUCCESS) {
      if (kBlocksAll) NoteFailedCollective(from, result);
      return result;
    }
    int tag = 0;
    if constexpr (kKin == Kin::kByGroup || kKin == Kin::kBridge) {
      tag = At<kMade - 1>(arguments...);
    } else if constexpr (kKin == Kin::kLateCopy) {
      NoteSetUp(call, from, Mode::kPosted, *Last(arguments...));
    }
    NoteCommunicator(kKin, from, *At<kMade>(arguments...), tag);
    return result;
  }
};

// For one without a parent that all its members share.
template <size_t kMade>
struct MakesForeign {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const int result = Timed::Run(name, real, arguments...);
    if (result == MPI_SUCCESS) {
      NoteCommunicator(Kin::kBridge, handles.no_communicator,
                       *At<kMade>(arguments...), 0);
    }
    return result;
  }
};

// Each call gives the same communicator, and ranks need not ask equally often.
struct FindsParent {
  static int Run(uint32_t name, auto real, MPI_Comm* parent) {
    const int result = Timed::Run(name, real, parent);
    if (result == MPI_SUCCESS) NoteParent(*parent);
    return result;
  }
};

struct FreesCommunicator {
  static void Forget(const MPI_Comm* handle) {
    if (handle == nullptr) return;
    WithBooks([&](HandleRegistry& books) { books.communicators.erase(*handle); });
  }

  static int Run(uint32_t name, auto real, MPI_Comm* handle) {
    Forget(handle);
    return Timed::Run(name, real, handle);
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_CALLS_H_

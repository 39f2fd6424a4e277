// The handlers of the calls that make, use and free communicators, windows and
// files.
#ifndef GPUPROF_LIB_SOURCES_MPI_OBJECTS_H_
#define GPUPROF_LIB_SOURCES_MPI_OBJECTS_H_

#include <algorithm>
#include <cstdint>

#include "sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// How a new communicator is related to the call's first argument.
enum class Kin {
  kCopy,
  kLateCopy,  // It may not be used until a request ends.
  kPart,
  kByGroup,  // Only its own members make the call.
  kBridge,
};

void NoteSetUp(const Call& call, MPI_Comm handle, Mode mode = Mode::kBlocking,
               MPI_Request request = {});
void NoteCommunicator(Kin kin, MPI_Comm from, MPI_Comm made, int tag);

void NoteWindow(MPI_Comm from, MPI_Win made);
void NoteFence(const Call& call, MPI_Win window);
void NoteAccess(const Call& call, Kind kind, MPI_Win window, int target,
                uint64_t bytes);

template <Kin kKin, size_t kMade>
struct Makes {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    MPI_Comm from = At<0>(arguments...);
    if (kKin != Kin::kLateCopy && kKin != Kin::kByGroup) NoteSetUp(call, from);
    const int result = real(arguments...);
    if (result != MPI_SUCCESS) return result;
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

struct FreesCommunicator {
  static void Forget(const MPI_Comm* handle) {
    if (handle == nullptr) return;
    WithBooks([&](Books& books) { books.communicators.erase(*handle); });
  }

  static int Run(uint32_t name, auto real, MPI_Comm* handle) {
    Forget(handle);
    return Timed::Run(name, real, handle);
  }
};

template <size_t kCommunicator, size_t kMade>
struct MakesWindow {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    NoteSetUp(call, At<kCommunicator>(arguments...));
    const int result = real(arguments...);
    if (result == MPI_SUCCESS) {
      NoteWindow(At<kCommunicator>(arguments...), *At<kMade>(arguments...));
    }
    return result;
  }
};

struct FreesWindow {
  static void Forget(const MPI_Win* window) {
    if (window == nullptr) return;
    WithBooks([&](Books& books) { books.windows.erase(*window); });
  }

  static int Run(uint32_t name, auto real, MPI_Win* window) {
    const Call call(name);
    if (window != nullptr) NoteFence(call, *window);
    Forget(window);
    return real(window);
  }
};

struct Fences {
  static int Run(uint32_t name, auto real, int promises, MPI_Win window) {
    const Call call(name);
    NoteFence(call, window);
    return real(promises, window);
  }
};

inline constexpr size_t kOneElement = 0;

template <Kind kKind, size_t kCount, size_t kType, size_t kTarget,
          size_t kWindow>
struct Accesses {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    const int result = real(arguments...);
    if (result != MPI_SUCCESS) return result;
    int64_t count = 1;
    if constexpr (kCount != kOneElement) count = At<kCount>(arguments...);
    NoteAccess(call, kKind, At<kWindow>(arguments...),
               At<kTarget>(arguments...),
               BytesOf(count, At<kType>(arguments...)));
    return result;
  }
};

struct OpensFile {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    NoteSetUp(call, At<0>(arguments...));
    return real(arguments...);
  }
};

// The type follows the count. Only a blocking call tells of a short read.
template <Mode kMode, size_t kCount>
struct UsesFile {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    MPI_Status status = {};
    int result = MPI_SUCCESS;
    if constexpr (kMode == Mode::kBlocking) {
      result = WithStatus(status, real, arguments...);
    } else {
      result = real(arguments...);
    }
    if (result != MPI_SUCCESS) return result;
    uint64_t bytes =
        BytesOf(At<kCount>(arguments...), At<kCount + 1>(arguments...));
    if (kMode == Mode::kBlocking) bytes = std::min(bytes, BytesIn(status));
    call.Note({.kind = Kind::kFile, .bytes = bytes});
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_SOURCES_MPI_OBJECTS_H_

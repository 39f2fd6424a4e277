// The handlers of one-sided calls.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_WINDOW_CALLS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_WINDOW_CALLS_H_

#include <cstdint>

#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void NoteWindow(MPI_Comm from, MPI_Win made);
void NoteFence(const Call& call, MPI_Win window);
void NoteAccess(const Call& call, Kind kind, MPI_Win window, int target,
                uint64_t bytes);

template <size_t kCommunicator, size_t kMade>
struct MakesWindow {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    NoteSetUp(call, At<kCommunicator>(arguments...));
    const int result = real(arguments...);
    if (result == MPI_SUCCESS) {
      NoteWindow(At<kCommunicator>(arguments...), *At<kMade>(arguments...));
    } else {
      NoteFailedCollective(At<kCommunicator>(arguments...), result);
    }
    return result;
  }
};

struct FreesWindow {
  static void Forget(const MPI_Win* window) {
    if (window == nullptr) return;
    WithBooks([&](HandleRegistry& books) { books.windows.erase(*window); });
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

// The count and type are those of the side that gives the data. The other may
// have room to spare.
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

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_WINDOW_CALLS_H_

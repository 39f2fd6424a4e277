// The handlers of MPI's one-sided communication (RMA). A window here is an
// MPI_Win, and is tracked as a duplicate of the communicator that it was
// created on. Each handler's Run(name, real, args...) records one call and
// forwards it to `real`, the PMPI function; see handler.h.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_WINDOW_CALLS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_WINDOW_CALLS_H_

#include <cstdint>

#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void RegisterWindow(MPI_Comm comm, MPI_Win window);
// Records a collective of all of the window's ranks.
void RecordFence(const MpiCall& call, MPI_Win window);
// Records a put or a get.
void RecordRma(const MpiCall& call, Kind kind, MPI_Win window, int target,
               uint64_t bytes);

// The parameters are the indices of the communicator and of the output window.
template <size_t kCommArg, size_t kWindowArg>
struct WinCreateHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    RecordSetUp(call, Arg<kCommArg>(args...));
    const int result = real(args...);
    if (result == MPI_SUCCESS) {
      RegisterWindow(Arg<kCommArg>(args...), *Arg<kWindowArg>(args...));
    } else {
      OnCollectiveError(Arg<kCommArg>(args...), result);
    }
    return result;
  }
};

// MPI_Win_free is a collective too, and so is recorded like a fence.
struct WinFreeHandler {
  static void Unregister(const MPI_Win* window) {
    if (window == nullptr) return;
    WithRegistry([&](auto& registry) { registry.windows.erase(*window); });
  }

  static int Run(uint32_t name, auto real, MPI_Win* window) {
    const MpiCall call(name);
    if (window != nullptr) RecordFence(call, *window);
    Unregister(window);
    return real(window);
  }
};

struct WinFenceHandler {
  static int Run(uint32_t name, auto real, int assertions, MPI_Win window) {
    const MpiCall call(name);
    RecordFence(call, window);
    return real(assertions, window);
  }
};

// The `kCountArg` of calls that have no count and transfer one element.
inline constexpr size_t kOneElement = 0;

// Puts, gets and accumulates. `kKind` is kPut or kGet, and the parameters after
// it are argument indices. The count and datatype are those of the side that
// supplies the data, because the other side's buffer may be larger.
template <Kind kKind, size_t kCountArg, size_t kTypeArg, size_t kTargetArg,
          size_t kWindowArg>
struct RmaHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    const int result = real(args...);
    if (result != MPI_SUCCESS) return result;
    int64_t count = 1;
    if constexpr (kCountArg != kOneElement) count = Arg<kCountArg>(args...);
    RecordRma(call, kKind, Arg<kWindowArg>(args...), Arg<kTargetArg>(args...),
              BufferBytes(count, Arg<kTypeArg>(args...)));
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_WINDOW_CALLS_H_

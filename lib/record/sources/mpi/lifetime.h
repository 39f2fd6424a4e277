// The handlers of MPI's begin and end.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_LIFETIME_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_LIFETIME_H_

#include <cstdint>

#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void OpenBooks(const Call& call);
void CloseBooks();
void AwaitFlushesOfAllRanks();

// These two also run where other calls are passed on unseen.
struct Initialises {
  static constexpr bool kAlways = true;

  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    const int result = real(arguments...);
    if (result == MPI_SUCCESS) OpenBooks(call);
    return result;
  }
};

struct Aborts {
  static constexpr bool kAlways = true;

  static int Run(uint32_t name, auto real, MPI_Comm communicator, int status) {
    const Call call(name);
    AwaitFlushesOfAllRanks();
    return real(communicator, status);
  }
};

struct Finalises {
  static int Run(uint32_t name, auto real) {
    int result = MPI_SUCCESS;
    {
      const Call call(name);
      NoteCollective(call, handles.world, Collective::kFinalize,
                     [](const Described& /*out*/) {});
      result = real();
    }
    CloseBooks();
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_LIFETIME_H_

// The handlers of file I/O.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_FILE_CALLS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_FILE_CALLS_H_

#include <algorithm>
#include <cstdint>

#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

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

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_FILE_CALLS_H_

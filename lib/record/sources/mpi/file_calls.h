// The handlers of MPI-IO calls. Each handler's Run(name, real, args...) records
// one call and forwards it to `real`, the PMPI function; see handler.h.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_FILE_CALLS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_FILE_CALLS_H_

#include <algorithm>
#include <cstdint>

#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// MPI_File_open is a collective on the communicator in its first argument.
struct FileOpenHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    RecordSetUp(call, Arg<0>(args...));
    return real(args...);
  }
};

// Reads and writes. `kCountArg` is the index of the count argument, and the
// datatype is the next argument. Only a blocking call has a status that reveals
// a short read; the other calls record the requested size.
template <Mode kMode, size_t kCountArg>
struct FileIoHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    MPI_Status status = {};
    int result = MPI_SUCCESS;
    if constexpr (kMode == Mode::kBlocking) {
      result = CallWithStatus(status, real, args...);
    } else {
      result = real(args...);
    }
    if (result != MPI_SUCCESS) return result;
    uint64_t bytes =
        BufferBytes(Arg<kCountArg>(args...), Arg<kCountArg + 1>(args...));
    if (kMode == Mode::kBlocking) bytes = std::min(bytes, StatusBytes(status));
    call.Record({.kind = Kind::kFile, .bytes = bytes});
    return result;
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_FILE_CALLS_H_

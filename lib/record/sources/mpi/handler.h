// The interface of the handlers named in record/preload/mpi_functions.inc, and
// the helpers that they share. A handler is a struct that records one family of
// MPI functions. wrappers.cc uses these static members:
//
//   int Run(name, real, args...)
//       Required. Calls `real(args...)`, the PMPI function, exactly once and
//       returns its result. `name` is the id of the function's name in the
//       name table (record/recorder/names.h).
//   kAlwaysRuns
//       If declared, Run() is also used for calls that are otherwise not
//       recorded: nested calls, and calls outside MPI_Init..MPI_Finalize.
//   void Unregister(args...)
//       If declared, it runs instead of Run() for calls that are not recorded.
//       It forgets the handle that the call frees, which MPI may reuse.
//   kIsHot
//       If true, everything that Run() calls is inlined into the wrapper.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLER_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLER_H_

#include <cstdint>
#include <tuple>

#include "record/sources/mpi/call.h"
#include "record/sources/mpi/library.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// Returns the argument with the given zero-based index.
template <size_t kIndex, typename... Args>
auto Arg(Args... args) {
  return std::get<kIndex>(std::tuple(args...));
}

template <typename... Args>
auto LastArg(Args... args) {
  return Arg<sizeof...(args) - 1>(args...);
}

// Calls `real`, whose last parameter is an MPI_Status*, and fills in `status`
// even if the program passed MPI_STATUS_IGNORE.
template <typename... Args>
int CallWithStatus(MPI_Status& status, int (*real)(Args...), Args... args) {
  std::tuple forwarded(args...);
  MPI_Status*& last = std::get<sizeof...(args) - 1>(forwarded);
  if (last == MPI_STATUS_IGNORE) last = &status;
  const int result = std::apply(real, forwarded);
  if (ConsumedMessage(result) && last != nullptr) status = *last;
  return result;
}

// Records only the call's duration.
struct TimingHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    return real(args...);
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLER_H_

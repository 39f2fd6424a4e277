// What the handlers of record/preload/mpi_functions.inc share.
//
// A handler has `static int Run(name, real, arguments...)`, which calls
// `real(arguments...)` once and returns its result. Calls that are not recorded
// pass it by, unless it has `kAlways`; they reach only its
// `Forget(arguments...)`, if it has one. If its `kFrequent` is true, all that
// it calls is inlined.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLER_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLER_H_

#include <cstdint>
#include <tuple>

#include "record/sources/mpi/call.h"
#include "record/sources/mpi/library.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

template <size_t kPlace, typename... Arguments>
auto At(Arguments... arguments) {
  return std::get<kPlace>(std::tuple(arguments...));
}

template <typename... Arguments>
auto Last(Arguments... arguments) {
  return At<sizeof...(arguments) - 1>(arguments...);
}

// Calls `real` with `status` in place of the last argument, unless the program
// wants one too; then `status` gets a copy.
template <typename... Arguments>
int WithStatus(MPI_Status& status, int (*real)(Arguments...),
               Arguments... arguments) {
  std::tuple given(arguments...);
  MPI_Status*& last = std::get<sizeof...(arguments) - 1>(given);
  if (last == MPI_STATUS_IGNORE) last = &status;
  const int result = std::apply(real, given);
  if (TookMessage(result) && last != nullptr) status = *last;
  return result;
}

struct Timed {
  static int Run(uint32_t name, auto real, auto... arguments) {
    const Call call(name);
    return real(arguments...);
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_HANDLER_H_

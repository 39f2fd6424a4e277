// The handlers of the MPI calls that create and free communicators. They keep
// the HandleRegistry (handle_registry.h) up to date, which gives each
// communicator an id that all its members share. Each handler's Run(name, real,
// args...) records one call and forwards it to `real`, the PMPI function; see
// handler.h.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_CALLS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_CALLS_H_

#include <cstdint>

#include "record/sources/mpi/collectives.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// How a new communicator derives from the one in the call's first argument.
enum class CommOrigin {
  // MPI_Comm_dup: the same members.
  kDup,
  // MPI_Comm_idup: the same members, but not usable until a request completes.
  kIdup,
  // MPI_Comm_split and the like: a new group, created by all of the parent's
  // ranks.
  kNewGroup,
  // MPI_Comm_create_group: only the new communicator's members make the call.
  kFromGroup,
  // MPI_Intercomm_create and the like: no parent is common to all members.
  kNoCommonParent,
};

// Adds `new_comm` to the registry. `tag` is used only for kFromGroup and
// kNoCommonParent.
void RegisterComm(CommOrigin origin, MPI_Comm old_comm, MPI_Comm new_comm,
                  int tag);
// Adds the result of MPI_Comm_get_parent to the registry, unless it is known.
void RegisterParentComm(MPI_Comm parent);

// `kNewCommArg` is the index of the output argument. If the call has a tag,
// that is the argument before it.
template <CommOrigin kOrigin, size_t kNewCommArg>
struct CommCreateHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const MpiCall call(name);
    MPI_Comm old_comm = Arg<0>(args...);
    // Whether the call is a blocking collective of all ranks of `old_comm`. It
    // is then recorded first, so that the trace of a hung rank shows it.
    constexpr bool kBlocksParent =
        kOrigin != CommOrigin::kIdup && kOrigin != CommOrigin::kFromGroup;
    if (kBlocksParent) RecordSetUp(call, old_comm);
    const int result = real(args...);
    if (result != MPI_SUCCESS) {
      if (kBlocksParent) OnCollectiveError(old_comm, result);
      return result;
    }
    int tag = 0;
    if constexpr (kOrigin == CommOrigin::kFromGroup ||
                  kOrigin == CommOrigin::kNoCommonParent) {
      tag = Arg<kNewCommArg - 1>(args...);
    } else if constexpr (kOrigin == CommOrigin::kIdup) {
      RecordSetUp(call, old_comm, Mode::kNonblocking, *LastArg(args...));
    }
    RegisterComm(kOrigin, old_comm, *Arg<kNewCommArg>(args...), tag);
    return result;
  }
};

// For calls such as MPI_Comm_connect and MPI_Comm_spawn, whose new communicator
// has no parent that all of its members share.
template <size_t kNewCommArg>
struct ParentlessCommHandler {
  static int Run(uint32_t name, auto real, auto... args) {
    const int result = TimingHandler::Run(name, real, args...);
    if (result == MPI_SUCCESS) {
      RegisterComm(CommOrigin::kNoCommonParent, predefined.comm_null,
                   *Arg<kNewCommArg>(args...), 0);
    }
    return result;
  }
};

// Every call of MPI_Comm_get_parent returns the same communicator, and ranks
// need not call it equally often, so only the first call registers it.
struct CommGetParentHandler {
  static int Run(uint32_t name, auto real, MPI_Comm* parent) {
    const int result = TimingHandler::Run(name, real, parent);
    if (result == MPI_SUCCESS) RegisterParentComm(*parent);
    return result;
  }
};

// Forgets the communicator before MPI frees the handle and can reuse it.
struct CommFreeHandler {
  static void Unregister(const MPI_Comm* handle) {
    if (handle == nullptr) return;
    WithRegistry([&](auto& registry) { registry.comms.erase(*handle); });
  }

  static int Run(uint32_t name, auto real, MPI_Comm* handle) {
    Unregister(handle);
    return TimingHandler::Run(name, real, handle);
  }
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_CALLS_H_

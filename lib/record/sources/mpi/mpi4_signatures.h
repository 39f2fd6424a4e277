// Declares MPI 4 functions when mpi.h is that of MPI 3. gpuprof may be built
// with Open MPI 4's header and run with Open MPI 5, which has the same ABI plus
// these functions. Only their types are used.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_MPI4_SIGNATURES_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_MPI4_SIGNATURES_H_

#include <mpi.h>

#include <type_traits>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

// A persistent collective takes the arguments of the blocking form, followed by
// an info and a request.
template <typename... Args>
auto PersistentFormOf(int (*)(Args...))
    -> int (*)(Args..., MPI_Info, MPI_Request*);
#define GPUPROF_PERSISTENT(name)                                 \
  std::remove_pointer_t<decltype(PersistentFormOf(PMPI_##name))> \
      PMPI_##name##_init

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter)
GPUPROF_PERSISTENT(Bcast);
GPUPROF_PERSISTENT(Reduce);
GPUPROF_PERSISTENT(Allreduce);
GPUPROF_PERSISTENT(Scan);
GPUPROF_PERSISTENT(Exscan);
GPUPROF_PERSISTENT(Reduce_scatter);
GPUPROF_PERSISTENT(Reduce_scatter_block);
GPUPROF_PERSISTENT(Gather);
GPUPROF_PERSISTENT(Gatherv);
GPUPROF_PERSISTENT(Scatter);
GPUPROF_PERSISTENT(Scatterv);
GPUPROF_PERSISTENT(Allgather);
GPUPROF_PERSISTENT(Allgatherv);
GPUPROF_PERSISTENT(Alltoall);
GPUPROF_PERSISTENT(Alltoallv);
GPUPROF_PERSISTENT(Alltoallw);
GPUPROF_PERSISTENT(Neighbor_allgather);
GPUPROF_PERSISTENT(Neighbor_allgatherv);
GPUPROF_PERSISTENT(Neighbor_alltoall);
GPUPROF_PERSISTENT(Neighbor_alltoallv);
GPUPROF_PERSISTENT(Neighbor_alltoallw);
GPUPROF_PERSISTENT(Barrier);

int PMPI_Isendrecv(const void*, int, MPI_Datatype, int, int, void*, int,
                   MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
int PMPI_Isendrecv_replace(void*, int, MPI_Datatype, int, int, int, int,
                           MPI_Comm, MPI_Request*);
int PMPI_Comm_idup_with_info(MPI_Comm, MPI_Info, MPI_Comm*, MPI_Request*);
int PMPI_Comm_create_from_group(MPI_Group, const char*, MPI_Info,
                                MPI_Errhandler, MPI_Comm*);
int PMPI_Intercomm_create_from_groups(MPI_Group, int, MPI_Group, int,
                                      const char*, MPI_Info, MPI_Errhandler,
                                      MPI_Comm*);
// NOLINTEND(readability-identifier-naming,readability-named-parameter)

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_MPI4_SIGNATURES_H_

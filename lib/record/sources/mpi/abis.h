// The MPIs that there are wrappers for. Each returns null if the library lacks
// something.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_ABIS_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_ABIS_H_

#include "record/preload/mpi_attach.h"

namespace gpuprof::mpi {
namespace openmpi {
GpuprofWrapMpi Attach(GpuprofFindInMpi find);
}  // namespace openmpi
namespace mpich {
GpuprofWrapMpi Attach(GpuprofFindInMpi find);
}  // namespace mpich
namespace standard_abi {
GpuprofWrapMpi Attach(GpuprofFindInMpi find);
}  // namespace standard_abi
}  // namespace gpuprof::mpi

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_ABIS_H_

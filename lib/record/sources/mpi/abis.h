// The MPI ABIs that gpuprof has wrappers for. wrappers.cc is compiled once for
// each, into the namespace of that ABI. Attach() looks up the MPI library's
// symbols through `find`, and returns null if a required one is missing.
// Otherwise it returns the function that supplies the wrapper for each MPI
// function. mpi_source.cc chooses the ABI.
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

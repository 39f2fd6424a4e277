// The interface through which libgpuprof_mpi.so, which intercepts MPI calls,
// gets the wrappers that record them from libgpuprof.so.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_MPI_ATTACH_H_
#define GPUPROF_LIB_RECORD_PRELOAD_MPI_ATTACH_H_

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using): this is C.
// Returns the address of a symbol in the program's MPI library, or null.
typedef void* (*GpuprofFindInMpi)(const char* symbol);
// Returns the wrapper to call instead of `real`, which is PMPI_<name>. Returns
// `real` itself if that function is not recorded.
typedef void* (*GpuprofWrapMpi)(const char* name, void* real);
// NOLINTEND(modernize-use-using)

// Selects the wrappers for the MPI library at `path`. `find` looks up that MPI
// library's symbols. If the MPI library is not supported, prints the reason and
// returns null.
__attribute__((visibility("default"))) GpuprofWrapMpi gpuprof_detail_attach_mpi(
    const char* path, GpuprofFindInMpi find);

#ifdef __cplusplus
}
#endif

#endif  // GPUPROF_LIB_RECORD_PRELOAD_MPI_ATTACH_H_

// What libgpuprof.so offers to libgpuprof_mpi.so.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_MPI_ATTACH_H_
#define GPUPROF_LIB_RECORD_PRELOAD_MPI_ATTACH_H_

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using): this is C.
// Gives a symbol of the program's MPI, or null.
typedef void* (*GpuprofFindInMpi)(const char* symbol);
// Gives what to call in place of `real`, which is PMPI_<name>. It may be
// `real`.
typedef void* (*GpuprofWrapMpi)(const char* name, void* real);
// NOLINTEND(modernize-use-using)

// Returns null if the MPI at `path` cannot be recorded, and says why.
__attribute__((visibility("default"))) GpuprofWrapMpi gpuprof_detail_attach_mpi(
    const char* path, GpuprofFindInMpi find);

#ifdef __cplusplus
}
#endif

#endif  // GPUPROF_LIB_RECORD_PRELOAD_MPI_ATTACH_H_

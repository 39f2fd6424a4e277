/* Internal: the functions with which the Python package records the operations
 * of torch.distributed. Programs must not call them. */
#ifndef GPUPROF_DETAIL_TORCH_H_
#define GPUPROF_DETAIL_TORCH_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One row of the table Exchanges in proto/trace.proto, which describes the
 * fields and lists the values of `kind` and `collective`. UINT32_MAX stands for
 * its -1. */
/* NOLINTNEXTLINE(readability-identifier-naming): a C name. */
struct gpuprof_detail_torch_event {
  uint32_t kind;
  uint32_t collective;
  uint32_t nccl;
  uint32_t name;
  uint32_t peer;
  uint32_t tag;
  uint32_t member;
  uint32_t members;
  uint32_t request;
  uint64_t communicator;
  uint64_t sequence;
  uint64_t bytes;
};

/* Returns the id of a scope's name, such as "all_reduce". */
uint32_t gpuprof_detail_torch_name(const char* name, size_t length);

/* Returns the id of a list of world ranks, for the `name` of a collective. Also
 * notes in the trace that this process communicates. */
uint32_t gpuprof_detail_torch_ranks(const uint32_t* ranks, size_t count);

/* Begins a scope on the calling thread, and returns its handle. */
uint64_t gpuprof_detail_torch_begin(uint32_t name);

/* Records `events` in a scope of the calling thread, and ends that scope. */
void gpuprof_detail_torch_end(uint64_t scope,
                              const struct gpuprof_detail_torch_event* events,
                              size_t count);

#ifdef __cplusplus
}
#endif

#endif /* GPUPROF_DETAIL_TORCH_H_ */

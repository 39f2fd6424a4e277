// The identity of this process as traces store it: host, program, rank, and run
// id, the number that all processes of one run share.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_PROCESS_INFO_H_
#define GPUPROF_LIB_COMMON_IDENTITY_PROCESS_INFO_H_

#include "common/format/records.h"

namespace gpuprof::common {

// Returns this process's identity. Takes the rank from the launcher's
// environment variables, so it does not call MPI.
format::Process DescribeThisProcess();

// The following setters store facts that become known only while the process
// runs. All are thread-safe.
void SetRank(uint32_t rank, uint32_t world_size);
// Calls SetRank and SetCommunicates.
void SetRankFromMpi(uint32_t rank, uint32_t world_size);
// Records that the process has used MPI or NCCL.
void SetCommunicates();
// Records an ncclCommSplit call. Returns an index for SetSplitCommunicator,
// because the id of the new communicator may be known only later.
size_t AddNcclSplit(const format::NcclSplit& split);
void SetSplitCommunicator(size_t index, uint64_t communicator);

// Copies the rank, the communication flag and the NCCL splits that were set
// above into `process`.
void UpdateProcessInfo(format::Process& process);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_PROCESS_INFO_H_

// Who this process is.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_PROCESS_INFO_H_
#define GPUPROF_LIB_COMMON_IDENTITY_PROCESS_INFO_H_

#include "common/format/records.h"

namespace gpuprof::common {

// The rank comes from the launcher's variables, so it needs no MPI.
format::Process DescribeThisProcess();

// What becomes known only while the process runs. Any thread may call them.
void NoteRank(uint32_t rank, uint32_t world_size);
void NoteRankFromMpi(uint32_t rank, uint32_t world_size);
void NoteCommunication();
// Returns a number by which the split can be given its communicator later.
size_t NoteNcclSplit(const format::NcclSplit& split);
void NameNcclSplit(size_t number, uint64_t communicator);
// Whether the process is being ended other than by exit().
void SetCutShort(bool cut);

void AddLatestFacts(format::Process& process);
bool IsCutShort();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_PROCESS_INFO_H_

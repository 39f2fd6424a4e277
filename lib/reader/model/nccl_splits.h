// Works out the size and the ranks of each communicator that ncclCommSplit
// created. No single process records them, so this combines the calls of all
// processes of the job.
#ifndef GPUPROF_LIB_READER_MODEL_NCCL_SPLITS_H_
#define GPUPROF_LIB_READER_MODEL_NCCL_SPLITS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "common/format/comm_event.h"
#include "common/format/records.h"

namespace gpuprof::reader {

// A process's rank in a communicator, and the communicator's size.
struct Membership {
  void Serialize(auto& archive) { archive(member, members); }

  // kNoId if the process has several ranks in it.
  uint32_t member = format::kNoId;
  uint32_t members = 0;
};
// The memberships of one process, by communicator id.
using SplitCommunicators = std::map<uint64_t, Membership>;

// Takes the ncclCommSplit calls of each process, and returns the memberships of
// each process. A split is resolved only if the calls of all ranks of its
// parent are present, because a missing rank could have had any color.
std::vector<SplitCommunicators> ResolveSplits(
    const std::vector<std::vector<format::NcclSplit>>& by_process);

// Sets `member` and `members` of an NCCL event that lacks them, if its
// communicator is in `splits`.
void FillInMembers(const SplitCommunicators& splits, format::CommEvent& event);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_NCCL_SPLITS_H_

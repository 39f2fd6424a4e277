// Works out the size and the ranks of the communicators that ncclCommSplit
// made.
#ifndef GPUPROF_LIB_READER_MODEL_NCCL_SPLITS_H_
#define GPUPROF_LIB_READER_MODEL_NCCL_SPLITS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "common/format/comm_event.h"
#include "common/format/records.h"

namespace gpuprof::reader {

struct PlaceInCommunicator {
  void Serialize(auto& archive) { archive(member, members); }

  uint32_t member = format::kNoId;  // None if the process has several.
  uint32_t members = 0;
};
// Of one process, by communicator.
using SplitCommunicators = std::map<uint64_t, PlaceInCommunicator>;

// Takes each process's calls. A split is worked out only if every rank of its
// parent is among the processes, since any of them could have had any color.
std::vector<SplitCommunicators> ResolveSplits(
    const std::vector<std::vector<format::NcclSplit>>& by_process);

// Gives an exchange on such a communicator its `member` and `members`.
void FillInPlace(const SplitCommunicators& splits, format::CommEvent& exchange);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_NCCL_SPLITS_H_

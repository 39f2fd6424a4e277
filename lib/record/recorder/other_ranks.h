// Lets rank 0 read the call trees of the other ranks, for the option `summary`.
// Each rank stores its tree in the last chunk of its trace. gpuprof sends no
// messages, so this needs a folder that the ranks share.
#ifndef GPUPROF_LIB_RECORD_RECORDER_OTHER_RANKS_H_
#define GPUPROF_LIB_RECORD_RECORDER_OTHER_RANKS_H_

#include <string>
#include <vector>

#include "common/format/records.h"
#include "record/recorder/call_tree.h"

namespace gpuprof::recorder {

// Returns the trees in those traces of the run of `process` that are in the
// same folder as `own_trace`, except for that of its own rank. It waits up to 5
// s for ranks that are still recording, or have recorded fewer than `windows`
// windows.
std::vector<CallTree> ReadCallTreesOfOtherRanks(const std::string& own_trace,
                                                const format::Process& process,
                                                uint32_t windows);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_OTHER_RANKS_H_

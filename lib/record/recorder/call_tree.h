// The call tree that the option `summary` prints: the count and times of each
// path of nested scopes, for one process or over the ranks of a job.
#ifndef GPUPROF_LIB_RECORD_RECORDER_CALL_TREE_H_
#define GPUPROF_LIB_RECORD_RECORDER_CALL_TREE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/totals.h"
#include "record/encoder/byte_archive.h"

namespace gpuprof::recorder {

// The tree of one process.
struct CallTree {
  struct Node {
    void Serialize(ByteArchive& archive) {
      archive(parent, name, count, total_ns, gpu_ns);
    }

    uint32_t parent = format::kNoId;  // An earlier node.
    std::string name;
    uint64_t count = 0;
    int64_t total_ns = 0;
    int64_t gpu_ns = 0;
  };

  // `sums` has this process's name ids.
  static CallTree Of(const format::TotalsTable& sums, uint32_t rank,
                     uint32_t windows, uint64_t dropped_scopes);
  // The contents of Chunk.call_tree. Only the same run reads them.
  std::string Encode();
  static std::optional<CallTree> Decode(absl::string_view bytes);

  uint32_t rank = 0;
  uint32_t windows = 0;  // The periods of recording that it covers.
  uint64_t dropped_scopes = 0;
  std::vector<Node> nodes;
};

// Returns the table to print. `trees` are some or all of `world_size` ranks.
std::string FormatCallTrees(absl::Span<const CallTree> trees,
                            uint32_t world_size);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_CALL_TREE_H_

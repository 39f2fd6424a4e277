// Records on which thread, and when, each node of a CUDA graph was captured,
// and which nodes are clones of it. From that, the reader gives a replayed
// kernel the scopes that were open at its capture.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_GRAPH_NODES_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_GRAPH_NODES_H_

#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include "common/clock/ticks.h"
#include "common/format/record_chunk.h"
#include "common/os/thread_id.h"
#include "record/recorder/source.h"
#include "record/sources/cupti/api.h"

namespace gpuprof::cupti {

// The only instance is SharedState::graph_nodes: CUPTI's callbacks add to it,
// and ActivitySource writes it. Thread-safe.
class GraphNodes {
 public:
  // `original` is null for a captured node.
  void Add(const Api& api, CUgraphNode node, CUgraphNode original) {
    format::GraphNode record = {
        .span = {common::NowNs()},
        .tid = static_cast<uint32_t>(common::ThisThreadId())};
    if (api.graph_node_id(node, &record.node) != CUPTI_SUCCESS ||
        (original != nullptr &&
         api.graph_node_id(original, &record.original) != CUPTI_SUCCESS)) {
      return;
    }
    const std::scoped_lock lock(mutex_);
    if (pending_.size() < kMaxPending) pending_.push_back(record);
  }

  void Write(recorder::SourceOutput& out) {
    constexpr size_t kBatchSize = 4096;
    size_t written = 0;
    for (const format::GraphNode& record : Take()) {
      out.record_chunk().Add(record);
      if (++written % kBatchSize == 0) out.Yield();
    }
  }

  std::vector<format::GraphNode> Take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(pending_, {});
  }

 private:
  // The work of a node beyond this is attributed to the launch of its graph.
  static constexpr size_t kMaxPending = size_t{1} << 18;

  std::mutex mutex_;
  std::vector<format::GraphNode> pending_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_GRAPH_NODES_H_

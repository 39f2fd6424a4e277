// The record that links the nodes of a CUDA graph to the code that made them.
#ifndef GPUPROF_LIB_COMMON_FORMAT_GRAPH_NODE_H_
#define GPUPROF_LIB_COMMON_FORMAT_GRAPH_NODE_H_

#include <cstdint>

#include "common/format/records.h"

namespace gpuprof::format {

// A thread added a node to a graph during a stream capture, or CUDA cloned a
// node, as it does when it instantiates a graph. The span has no duration.
struct GraphNode {
  Span span;
  GPUPROF_FIELD(3, uint32_t, tid) = 0;
  // The id that Kernel::graph_node and Copy::graph_node refer to.
  GPUPROF_FIELD(4, uint64_t, node) = 0;
  // The node that was cloned, or 0 for a captured node.
  GPUPROF_FIELD(5, uint64_t, original) = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_GRAPH_NODE_H_

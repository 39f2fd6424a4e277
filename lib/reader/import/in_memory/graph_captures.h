// Implements --graph-capture: gives the work that another tool's trace replays
// from CUDA graphs the scopes in which a second trace shows it being captured.
// The two traces share no ids, so the work is matched by order and by name.
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_GRAPH_CAPTURES_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_GRAPH_CAPTURES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "reader/import/in_memory/trace.h"
#include "reader/model/open_scopes.h"

namespace gpuprof::reader {

struct GraphCaptures {
  struct Node {
    bool is_kernel = false;         // Otherwise a copy or memset.
    NameId kernel = format::kNoId;  // If the launch call names it.
    OpenScopes::Scope scope;
  };
  using Graph = std::vector<Node>;  // In the order of the calls.

  // The graphs in the order of their capture, by the number of tokens in the
  // name of the scope capture_TOKENS_MODE around them, or 0 without that scope.
  std::map<uint32_t, std::vector<Graph>> by_tokens;
};

namespace in_memory {

// Adds the graphs that `trace` captures, and returns their number.
size_t AddGraphCaptures(std::unique_ptr<Trace> trace,
                        const OpenContext& context, GraphCaptures& captures);

// Gives node ids to the work of each graph launch that matches one of
// `captures`, and registers the nodes' scopes. Warns of the other launches.
void MatchGraphLaunches(const GraphCaptures& captures, const NameTable& names,
                        Trace& trace, OpenScopes& open_scopes);

}  // namespace in_memory
}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_GRAPH_CAPTURES_H_

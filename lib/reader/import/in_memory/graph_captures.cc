// A launch is matched only if its work agrees with a captured graph node for
// node, and if no other graph could be meant. A wrong match would give the work
// another batch's shapes.
#include "reader/import/in_memory/graph_captures.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/import/in_memory/order.h"
#include "reader/import/text/parse.h"
#include "reader/model/serving_batch.h"

namespace gpuprof::reader::in_memory {
namespace {

using format::kNoId;
using Graph = GraphCaptures::Graph;
using Node = GraphCaptures::Node;

// Collects the launches, copies and memsets between each StreamBeginCapture and
// its StreamEndCapture.
class CaptureCollector final : public Visitor {
 public:
  CaptureCollector(const NameTable& names,
                   absl::flat_hash_map<int64_t, NameId> kernels_of_calls,
                   OpenScopes& open_scopes, GraphCaptures& out)
      : names_(names),
        kernels_of_calls_(std::move(kernels_of_calls)),
        open_scopes_(open_scopes),
        out_(out) {}

  [[nodiscard]] size_t count() const { return count_; }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const LaunchedWork> launched) override {
    // A driver call inside a runtime call adds no second node.
    int64_t& busy_until_ns = busy_until_ns_[call.tid];
    if (call.span.start_ns < busy_until_ns) return;
    const std::string& name = names_[call.name];
    const bool is_kernel =
        absl::StrContains(name, "Launch") && absl::StrContains(name, "Kernel");
    if (names_.BeginsCapture(call.name)) {
      graph_.emplace();
    } else if (graph_ && absl::StrContains(name, "StreamEndCapture")) {
      auto graph = *std::move(graph_);
      graph_.reset();
      out_.by_tokens[TokensAround(call.tid)].push_back(std::move(graph));
      ++count_;
    } else if (graph_ && launched.empty() &&
               (is_kernel || absl::StrContains(name, "Memcpy") ||
                absl::StrContains(name, "Memset"))) {
      AddNode(call, is_kernel, *graph_);
      busy_until_ns = call.span.end_ns();
    }
  }

 private:
  void AddNode(const format::ApiCall& call, bool is_kernel, auto& graph) {
    constexpr uint64_t kScratchNode = 1;
    open_scopes_.OnGraphNode({.tid = call.tid, .node = kScratchNode});
    const auto named = kernels_of_calls_.find(call.span.correlation);
    graph.push_back(
        {is_kernel,
         named == kernels_of_calls_.end() ? NameId(kNoId) : named->second,
         open_scopes_.OfNode(kScratchNode)});
  }

  uint32_t TokensAround(uint32_t tid) {
    const OpenScopes::Scope innermost = open_scopes_.Innermost(tid);
    for (const LaunchScope* scope : OutermostFirst(innermost.get())) {
      if (absl::StartsWith(names_[scope->name], "capture_")) {
        return NumberAfter(names_[scope->name], "capture_").value_or(0);
      }
    }
    return 0;
  }

  const NameTable& names_;
  absl::flat_hash_map<int64_t, NameId> kernels_of_calls_;
  OpenScopes& open_scopes_;
  GraphCaptures& out_;
  std::optional<Graph> graph_;  // The capture in progress.
  absl::flat_hash_map<uint32_t, int64_t> busy_until_ns_;  // By thread.
  size_t count_ = 0;
};

// A kernel, copy or memset of a graph launch.
struct Replayed {
  int64_t start_ns;
  uint32_t stream;
  NameId kernel;  // kNoId for a copy or memset.
  uint64_t* graph_node;
};

// The runtime can execute a graph's copies and memsets as kernels of its own.
bool IsRuntimeKernel(absl::string_view name) {
  return absl::StartsWith(name, "__amd_rocclr_") ||
         absl::StartsWith(name, "memcpy") || absl::StartsWith(name, "memset");
}

// Returns the node of each piece of `work`, or nothing if they do not agree.
std::vector<const Node*> Pair(const Graph& graph,
                              const std::vector<Replayed>& work) {
  if (graph.size() != work.size()) return {};
  const bool has_names = absl::c_all_of(graph, [](const Node& node) {
    return !node.is_kernel || node.kernel != kNoId;
  });
  std::vector<const Node*> nodes;
  if (!has_names) {
    // The branches of a graph run on several streams, in no known order.
    for (size_t i = 0; i < work.size(); ++i) {
      if (work[i].stream != work.front().stream ||
          graph[i].is_kernel != (work[i].kernel != kNoId)) {
        return {};
      }
      nodes.push_back(&graph[i]);
    }
    return nodes;
  }
  absl::flat_hash_map<NameId, std::vector<const Node*>> last_first;
  for (size_t i = graph.size(); i-- > 0;) {
    const Node* const node = &graph[i];
    last_first[node->is_kernel ? node->kernel : NameId(kNoId)].push_back(node);
  }
  for (const Replayed& item : work) {
    std::vector<const Node*>& remaining = last_first[item.kernel];
    if (remaining.empty()) return {};
    nodes.push_back(remaining.back());
    remaining.pop_back();
  }
  return nodes;
}

// Returns the pairing with the only one of `graphs` that agrees with `work`.
// The pieces of a model that is captured piecewise can look alike, and are told
// apart by `position`, the number of earlier launches in the step.
std::vector<const Node*> PairWithOneOf(const std::vector<Graph>& graphs,
                                       std::optional<size_t> position,
                                       const std::vector<Replayed>& work) {
  if (position && *position < graphs.size()) {
    std::vector<const Node*> nodes = Pair(graphs[*position], work);
    if (!nodes.empty()) return nodes;
  }
  std::vector<const Node*> found;
  for (const Graph& graph : graphs) {
    std::vector<const Node*> nodes = Pair(graph, work);
    if (nodes.empty()) continue;
    if (!found.empty()) return {};
    found = std::move(nodes);
  }
  return found;
}

// A step of a serving engine.
struct EngineStep {
  int64_t end_ns;
  uint64_t tokens;
  size_t launches = 0;  // The graph launches so far.
};

// Returns the outermost steps whose number of tokens is known, by their begin.
std::map<int64_t, EngineStep> FindSteps(const Trace& trace,
                                        const NameTable& names) {
  std::map<int64_t, EngineStep> steps;
  int64_t last_end_ns = INT64_MIN;
  for (const uint32_t index : SortedIndices(trace.host, HostSortKey)) {
    const Trace::HostEvent& event = trace.host[index];
    if (event.begin_ns < last_end_ns) continue;
    const auto batch = ServingBatch::Parse(names[event.name]);
    if (!batch || !batch->tokens) continue;
    steps[event.begin_ns] = {
        event.end_ns, uint64_t{batch->tokens->prefill} + batch->tokens->decode};
    last_end_ns = event.end_ns;
  }
  return steps;
}

std::vector<const Node*> PairInStep(const GraphCaptures& captures,
                                    EngineStep* step,
                                    const std::vector<Replayed>& work) {
  // An engine pads a batch to the next size that it has captured.
  if (step != nullptr && step->tokens <= UINT32_MAX) {
    const auto sized = captures.by_tokens.lower_bound(step->tokens);
    if (sized != captures.by_tokens.end()) {
      return PairWithOneOf(sized->second, step->launches++, work);
    }
  }
  const auto& [tokens, graphs] = *captures.by_tokens.begin();
  if (tokens != 0 && (step != nullptr || captures.by_tokens.size() > 1)) {
    return {};
  }
  return PairWithOneOf(graphs, std::nullopt, work);
}

}  // namespace

size_t AddGraphCaptures(std::unique_ptr<Trace> trace,
                        const OpenContext& context, GraphCaptures& captures) {
  OpenScopes open_scopes(context.names);
  CaptureCollector collector(context.names, trace->kernels_of_calls,
                             open_scopes, captures);
  // A capture runs nothing, so the trace need not have any GPU work.
  open_scopes.StartTracking();
  MakeSource(std::move(trace), context)
      .read(VisitorList(open_scopes, VisitorList({&collector})));
  return collector.count();
}

void MatchGraphLaunches(const GraphCaptures& captures, const NameTable& names,
                        Trace& trace, OpenScopes& open_scopes) {
  std::map<int64_t, int64_t> launches;  // Correlation ids, by start time.
  absl::flat_hash_map<int64_t, std::vector<Replayed>> work_of;
  for (const format::ApiCall& call : trace.calls) {
    if (absl::StrContains(names[call.name], "GraphLaunch") &&
        work_of.try_emplace(call.span.correlation).second) {
      launches[call.span.start_ns] = call.span.correlation;
    }
  }
  const auto add = [&](auto& record, NameId kernel) {
    const auto found = work_of.find(record.span.correlation);
    if (found == work_of.end()) return;
    if (kernel != kNoId && IsRuntimeKernel(names[kernel])) kernel = kNoId;
    found->second.push_back({record.span.start_ns, record.stream_id.stream,
                             kernel, &record.graph_node});
  };
  for (format::Kernel& kernel : trace.kernels) add(kernel, kernel.name);
  for (format::Copy& copy : trace.copies) add(copy, kNoId);

  std::map<int64_t, EngineStep> steps = FindSteps(trace, names);
  absl::flat_hash_map<const Node*, uint64_t> ids;
  size_t unmatched = 0;
  for (const auto& [start_ns, correlation] : launches) {
    std::vector<Replayed>& work = work_of[correlation];
    std::ranges::stable_sort(work, {}, &Replayed::start_ns);
    const auto after = steps.upper_bound(start_ns);
    const bool is_in_step =
        after != steps.begin() && start_ns < std::prev(after)->second.end_ns;
    const std::vector<const Node*> nodes = PairInStep(
        captures, is_in_step ? &std::prev(after)->second : nullptr, work);
    unmatched += nodes.size() == work.size() ? 0 : 1;
    for (size_t i = 0; i < nodes.size(); ++i) {
      const auto [id, added] = ids.try_emplace(nodes[i], ids.size() + 1);
      if (added) open_scopes.SetNode(id->second, nodes[i]->scope);
      *work[i].graph_node = id->second;
    }
  }
  if (unmatched == 0) return;
  trace.summary.warnings.push_back(absl::StrCat(
      unmatched, " of ", launches.size(),
      " graph launches match no graph of --graph-capture, or several; their "
      "work is attributed to the launch"));
}

}  // namespace gpuprof::reader::in_memory

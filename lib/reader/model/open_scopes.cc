// Most scopes launch nothing, so a LaunchScope is allocated only on demand.
#include "reader/model/open_scopes.h"

#include <utility>

namespace gpuprof::reader {
namespace {

constexpr size_t kNodesPerGeneration = size_t{1} << 20;
// A chain is cut at this depth, because destroying it is recursive.
constexpr size_t kMaxChainLength = 1024;

}  // namespace

OpenScopes::Scope OpenScopes::Link(uint32_t tid, int64_t since_ns,
                                   Scope Frame::*chain) {
  const auto stack = stacks_.find(tid);
  if (stack == stacks_.end()) return nullptr;
  const absl::Span<Frame> frames = stack->second.frames();
  Scope parent;
  size_t level = frames.size();
  for (; level > 0 && frames[level - 1].begin_ns >= since_ns; --level) {
    parent = frames[level - 1].*chain;
    if (parent != nullptr) break;
  }
  for (; level < frames.size(); ++level) {
    Frame& frame = frames[level];
    NameId op = parent == nullptr ? NameId(format::kNoId) : parent->op;
    if (names_.IsOperator(frame.name)) op = frame.name;
    if (level % kMaxChainLength == 0) parent = nullptr;
    parent = frame.*chain = std::make_shared<const LaunchScope>(LaunchScope{
                 frame.name, op, frame.arguments, std::move(parent)});
  }
  return parent;
}

OpenScopes::Scope OpenScopes::Innermost(uint32_t tid) {
  return names_.has_operators() ? Link(tid, INT64_MIN, &Frame::launched)
                                : nullptr;
}

OpenScopes::Scope OpenScopes::OfNode(uint64_t node) const {
  for (const auto* generation : {&nodes_, &older_nodes_}) {
    if (const auto found = generation->find(node); found != generation->end()) {
      return found->second;
    }
  }
  return nullptr;
}

void OpenScopes::SetNode(uint64_t node, Scope captured) {
  if (nodes_.size() == kNodesPerGeneration) {
    older_nodes_ = std::exchange(nodes_, {});
  }
  nodes_[node] = std::move(captured);
}

void OpenScopes::OnThreadEvents(uint32_t tid,
                                absl::Span<const ThreadEvent> events) {
  if (events.empty()) return;
  is_tracking_ |= names_.has_operators() || events.back().gpu_recorded;
  if (!is_tracking_) return;
  ScopeStack<Frame>& stack = stacks_[tid];
  for (const ThreadEvent& event : events) {
    if (event.begins_scope()) {
      const absl::Span<const format::Argument> arguments = event.arguments();
      stack.Push(
          {event.name, event.time_ns, {arguments.begin(), arguments.end()}});
    } else if (event.ends_scope()) {
      stack.Pop();
    }
  }
}

void OpenScopes::OnApiCall(const format::ApiCall& call,
                           absl::Span<const LaunchedWork> /*launched*/) {
  if (names_.BeginsCapture(call.name)) capture_ns_ = call.span.start_ns;
}

void OpenScopes::OnGraphNode(const format::GraphNode& node) {
  SetNode(node.node, node.original != 0
                         ? OfNode(node.original)
                         : Link(node.tid, capture_ns_, &Frame::captured));
}

}  // namespace gpuprof::reader

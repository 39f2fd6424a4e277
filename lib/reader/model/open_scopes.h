// Tracks each thread's open scopes, and the scopes in which each node of a CUDA
// graph was captured. LaunchTable passes both on with the GPU work.
#ifndef GPUPROF_LIB_READER_MODEL_OPEN_SCOPES_H_
#define GPUPROF_LIB_READER_MODEL_OPEN_SCOPES_H_

#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "reader/model/model.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::reader {

// ProcessSource::Replay adds an instance to the visitors of each process, and
// VisitorList::open_scopes() returns it.
class OpenScopes final : public Visitor {
 public:
  using Scope = std::shared_ptr<const LaunchScope>;

  explicit OpenScopes(const NameTable& names) : names_(names) {}

  void StartTracking() { is_tracking_ = true; }

  // Returns the thread's innermost scope if the job has PyTorch operators, and
  // otherwise null.
  Scope Innermost(uint32_t tid);
  // Returns the innermost scope around a node's capture, or null. The scopes
  // that were open before the stream capture began, such as a program's
  // warm-up, are left out: they are not part of what the graph replays.
  [[nodiscard]] Scope OfNode(uint64_t node) const;
  void SetNode(uint64_t node, Scope captured);

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override;
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const LaunchedWork> launched) override;
  void OnGraphNode(const format::GraphNode& node) override;

 private:
  struct Frame {
    NameId name;
    int64_t begin_ns;
    decltype(LaunchScope::arguments) arguments;
    // These are built when first needed. `captured` lacks the outer scopes.
    Scope launched = nullptr;
    Scope captured = nullptr;
  };

  // Fills in `chain` for the thread's scopes that began at `since_ns` or later,
  // and returns the innermost.
  Scope Link(uint32_t tid, int64_t since_ns, Scope Frame::*chain);

  const NameTable& names_;
  // Set by the first operator or recorded GPU, so that other traces cost
  // nothing. A stack may lack the scopes that began before that.
  bool is_tracking_ = false;
  absl::flat_hash_map<uint32_t, ScopeStack<Frame>> stacks_;  // By thread.
  // The start of the latest stream capture, on any thread: autograd captures
  // the backward pass from a thread of its own.
  int64_t capture_ns_ = INT64_MAX;
  // Two generations, which bound the memory of a program that keeps capturing.
  absl::flat_hash_map<uint64_t, Scope> nodes_;
  absl::flat_hash_map<uint64_t, Scope> older_nodes_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_OPEN_SCOPES_H_

// Tracks whether the innermost open PyTorch operator of each thread
// communicates. LaunchTable classifies the kernels that such an operator
// launches as communication.
#ifndef GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_
#define GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "reader/model/model.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::reader {

// ProcessSource::Replay adds an instance to the visitors of each process, and
// VisitorList::operators() returns it. An operator is recorded as a scope, a
// named interval on its thread. A scope that is not an operator communicates if
// its parent does.
class OpenOperators final : public Visitor {
 public:
  explicit OpenOperators(const NameTable& names) : names_(names) {}

  [[nodiscard]] bool InnermostCommunicates(uint32_t tid) const {
    const auto found = stacks_.find(tid);
    return found != stacks_.end() && Communicates(found->second);
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override {
    if (!names_.has_communication_operators()) return;
    ScopeStack<Frame>& stack = stacks_[tid];
    const auto begin = [&](const ThreadEvent& event) {
      return Frame{names_.IsOperator(event.name)
                       ? names_.IsCommunication(event.name)
                       : Communicates(stack)};
    };
    for (const ThreadEvent& event : events) {
      stack.Follow(event, begin, [](auto&... /*ended*/) {});
    }
  }

 private:
  struct Frame {
    // Whether the innermost operator communicates, counting this scope itself.
    bool communicates;
  };

  static bool Communicates(const ScopeStack<Frame>& stack) {
    return stack.depth() != 0 && stack.innermost()->communicates;
  }

  const NameTable& names_;
  // By thread. Tracking starts with the first operator that communicates, so a
  // stack may lack scopes that began before that.
  absl::flat_hash_map<uint32_t, ScopeStack<Frame>> stacks_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_

// Tracks the innermost open PyTorch operator of each thread, which LaunchTable
// passes on with the GPU work that the operator launches.
#ifndef GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_
#define GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "reader/model/model.h"
#include "reader/model/scope_stack.h"

namespace gpuprof::reader {

// ProcessSource::Replay adds an instance to the visitors of each process, and
// VisitorList::operators() returns it. An operator is recorded as a scope, a
// named interval on its thread.
class OpenOperators final : public Visitor {
 public:
  explicit OpenOperators(const NameTable& names) : names_(names) {}

  // Returns kNoId if the thread is in no operator.
  [[nodiscard]] NameId Innermost(uint32_t tid) const {
    const auto found = stacks_.find(tid);
    return found == stacks_.end() ? NameId(format::kNoId)
                                  : Innermost(found->second);
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override {
    if (!names_.has_operators()) return;
    ScopeStack<Frame>& stack = stacks_[tid];
    const auto begin = [&](const ThreadEvent& event) {
      return Frame{names_.IsOperator(event.name) ? event.name
                                                 : Innermost(stack)};
    };
    for (const ThreadEvent& event : events) {
      stack.Follow(event, begin, [](auto&... /*ended*/) {});
    }
  }

 private:
  struct Frame {
    NameId op;  // The innermost operator, counting this scope itself.
  };

  static NameId Innermost(const ScopeStack<Frame>& stack) {
    return stack.depth() == 0 ? NameId(format::kNoId) : stack.innermost()->op;
  }

  const NameTable& names_;
  // By thread. Tracking starts with the first operator, so a
  // stack may lack scopes that began before that.
  absl::flat_hash_map<uint32_t, ScopeStack<Frame>> stacks_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_

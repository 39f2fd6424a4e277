// Follows whether each thread's innermost PyTorch operator communicates.
#ifndef GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_
#define GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/model/model.h"

namespace gpuprof::reader {

class OpenOperators final : public Visitor {
 public:
  explicit OpenOperators(const NameTable& names) : names_(names) {}

  [[nodiscard]] bool InnermostCommunicates(uint32_t tid) const {
    const auto found = stacks_.find(tid);
    return found != stacks_.end() && !found->second.empty() &&
           found->second.back();
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) override {
    if (!names_.has_communication_operators()) return;
    std::vector<bool>& stack = stacks_[tid];
    for (const ThreadEvent& event : events) {
      if (event.begins_scope()) {
        stack.push_back(names_.IsOperator(event.name)
                            ? names_.IsCommunication(event.name)
                            : !stack.empty() && stack.back());
      } else if (event.kind <= ThreadEvent::Kind::kScopeLost &&
                 !stack.empty()) {
        stack.pop_back();
      }
    }
  }

 private:
  const NameTable& names_;
  // A stack may lack the scopes that began before any such operator was known.
  absl::flat_hash_map<uint32_t, std::vector<bool>> stacks_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_OPEN_OPERATORS_H_

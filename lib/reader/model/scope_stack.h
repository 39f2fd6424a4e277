// The stack of one thread's open scopes, for visitors that keep some state for
// each open scope.
//
// A scope is a named interval that nests on its thread. A visitor keeps one
// stack for each thread, and calls Follow() for every event in OnThreadEvents.
#ifndef GPUPROF_LIB_READER_MODEL_SCOPE_STACK_H_
#define GPUPROF_LIB_READER_MODEL_SCOPE_STACK_H_

#include <utility>
#include <vector>

#include "reader/model/model.h"

namespace gpuprof::reader {

// `Frame` is the state that the visitor keeps while a scope is open.
template <typename Frame>
class ScopeStack {
 public:
  // If `event` begins a scope, pushes begin(event). If it ends one, pops the
  // innermost frame and then calls end(frame, event). So in both callbacks,
  // innermost() is the scope's parent. Returns false for any other event.
  bool Follow(const ThreadEvent& event, auto begin, auto end) {
    if (event.begins_scope()) {
      frames_.push_back(begin(event));
    } else if (event.ends_scope() && !frames_.empty()) {
      Frame frame = std::move(frames_.back());
      frames_.pop_back();
      end(frame, event);
    }
    return !event.is_instant();
  }

  // For a visitor that treats only some scopes as frames.
  void Push(Frame frame) { frames_.push_back(std::move(frame)); }
  void Pop() {
    if (!frames_.empty()) frames_.pop_back();
  }

  // Returns null outside any scope.
  Frame* innermost() { return frames_.empty() ? nullptr : &frames_.back(); }
  [[nodiscard]] const Frame* innermost() const {
    return frames_.empty() ? nullptr : &frames_.back();
  }
  // Outermost first.
  absl::Span<Frame> frames() { return absl::MakeSpan(frames_); }
  const Frame& operator[](size_t level) const { return frames_[level]; }
  [[nodiscard]] size_t depth() const { return frames_.size(); }

 private:
  std::vector<Frame> frames_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_SCOPE_STACK_H_

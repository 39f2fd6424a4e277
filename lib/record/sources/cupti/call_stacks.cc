#include "record/sources/cupti/call_stacks.h"

#include <unwind.h>

#include <array>
#include <utility>

namespace gpuprof::cupti {

void CallStacks::SetWanted(bool wanted) {
  const std::scoped_lock lock(mutex_);
  wanted_ = wanted;
  stacks_ = {};
  oldest_first_ = {};
}

void CallStacks::Note(uint32_t correlation) {
  // More calls than lie between one and the reading of its record.
  constexpr size_t kMaxStacks = size_t{1} << 16;
  struct Walk {
    std::array<uint64_t, 32> addresses = {};
    size_t size = 0;
  } walk;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        Walk& so_far = *static_cast<Walk*>(data);
        const uint64_t after_call = _Unwind_GetIP(frame);
        if (after_call == 0 || so_far.size == so_far.addresses.size()) {
          return _URC_END_OF_STACK;
        }
        so_far.addresses[so_far.size++] = after_call - 1;
        return _URC_NO_REASON;
      },
      &walk);
  const std::scoped_lock lock(mutex_);
  if (!stacks_
           .try_emplace(correlation, walk.addresses.begin(),
                        walk.addresses.begin() + walk.size)
           .second) {
    return;
  }
  oldest_first_.push_back(correlation);
  if (oldest_first_.size() <= kMaxStacks) return;
  stacks_.erase(oldest_first_.front());
  oldest_first_.pop_front();
}

std::vector<uint64_t> CallStacks::Of(uint32_t correlation) {
  if (!wanted_) return {};
  const std::scoped_lock lock(mutex_);
  const auto found = stacks_.find(correlation);
  return found == stacks_.end() ? std::vector<uint64_t>() : found->second;
}

}  // namespace gpuprof::cupti

// Captures the host call stack of a CUDA API call with _Unwind_Backtrace, for
// the option source_lines. The latest stacks are kept by CUPTI correlation id,
// to be attached to the call's activity record when that is decoded.
#include "record/sources/cupti/call_stacks.h"

#include <unwind.h>

#include <array>

namespace gpuprof::cupti {

void CallStacks::SetEnabled(bool enabled) {
  const std::scoped_lock lock(mutex_);
  is_enabled_ = enabled;
  stacks_ = {};
  oldest_first_ = {};
}

void CallStacks::Capture(uint32_t correlation) {
  // More than the number of calls made between a call and the decoding of its
  // record.
  constexpr size_t kMaxStacks = size_t{1} << 16;
  struct Backtrace {
    std::array<uint64_t, 32> addresses = {};
    size_t size = 0;
  } backtrace;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        Backtrace& stack = *static_cast<Backtrace*>(data);
        const uint64_t return_address = _Unwind_GetIP(frame);
        if (return_address == 0 || stack.size == stack.addresses.size()) {
          return _URC_END_OF_STACK;
        }
        stack.addresses[stack.size++] = return_address - 1;
        return _URC_NO_REASON;
      },
      &backtrace);
  const std::scoped_lock lock(mutex_);
  const uint64_t* first = backtrace.addresses.data();
  if (!stacks_.try_emplace(correlation, first, first + backtrace.size).second) {
    return;
  }
  oldest_first_.push_back(correlation);
  if (oldest_first_.size() <= kMaxStacks) return;
  stacks_.erase(oldest_first_.front());
  oldest_first_.pop_front();
}

std::vector<uint64_t> CallStacks::Find(uint32_t correlation) {
  if (!is_enabled_) return {};
  const std::scoped_lock lock(mutex_);
  const auto found = stacks_.find(correlation);
  return found == stacks_.end() ? std::vector<uint64_t>() : found->second;
}

}  // namespace gpuprof::cupti

// Merges several inputs, each in time order, into a single time order. The file
// readers use it to interleave their tables when they dispatch records.
#ifndef GPUPROF_LIB_READER_MODEL_KWAY_MERGE_H_
#define GPUPROF_LIB_READER_MODEL_KWAY_MERGE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

namespace gpuprof::reader {

// Add the inputs, and call DispatchNext() until next_ns() is kEnd.
class KWayMerge {
 public:
  // The time of an input that has no more records.
  static constexpr int64_t kEnd = INT64_MAX;
  // Orders records with the same time, so that a scope (a named interval on a
  // thread) begins before the API call inside it, and a call comes before the
  // GPU work that it launched.
  enum Priority : uint8_t { kScopes, kCalls, kOthers, kWork };

  // Adds an input whose first record is at `first_ns`. `advance` dispatches one
  // record, and returns the time of the next one or kEnd. It may call Add().
  void Add(int64_t first_ns, Priority priority,
           std::function<int64_t()> advance) {
    Push({first_ns, priority, added_++,
          std::make_unique<std::function<int64_t()>>(std::move(advance))});
  }

  // Adds an input that calls dispatch(record) in order of span.start_ns. The
  // records may be in any order, and are kept until the last is dispatched.
  template <typename Records, typename Dispatch>
  void AddRecords(Records records, Priority priority, Dispatch dispatch) {
    if (records.empty()) return;
    const auto earlier = [](const auto& a, const auto& b) {
      return a.span.start_ns < b.span.start_ns;
    };
    if (!std::is_sorted(records.begin(), records.end(), earlier)) {
      std::stable_sort(records.begin(), records.end(), earlier);
    }
    const int64_t first_ns = records.front().span.start_ns;
    Add(first_ns, priority,
        [records = std::move(records), dispatch, next = size_t{0}]() mutable {
          dispatch(records[next++]);
          return next < records.size() ? records[next].span.start_ns : kEnd;
        });
  }

  // Returns the time of the earliest record, or kEnd if none is left.
  [[nodiscard]] int64_t next_ns() const {
    return heap_.empty() ? kEnd : heap_.front().next_ns;
  }

  // Dispatches the earliest record. Requires next_ns() != kEnd.
  void DispatchNext() {
    std::pop_heap(heap_.begin(), heap_.end(), IsLater);
    Input input = std::move(heap_.back());
    heap_.pop_back();
    input.next_ns = (*input.advance)();
    Push(std::move(input));
  }

 private:
  struct Input {
    int64_t next_ns;
    Priority priority;
    uint64_t serial;  // Breaks ties in the order of Add().
    std::unique_ptr<std::function<int64_t()>> advance;
  };

  static bool IsLater(const Input& a, const Input& b) {
    return std::tie(a.next_ns, a.priority, a.serial) >
           std::tie(b.next_ns, b.priority, b.serial);
  }

  void Push(Input input) {
    if (input.next_ns == kEnd) return;
    heap_.push_back(std::move(input));
    std::push_heap(heap_.begin(), heap_.end(), IsLater);
  }

  std::vector<Input> heap_;
  uint64_t added_ = 0;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_KWAY_MERGE_H_

// Merges runs of records, each in time order, into one order.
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

class KWayMerge {
 public:
  static constexpr int64_t kEnd = INT64_MAX;
  // Who goes first at the same instant.
  enum Turn : uint8_t { kScopes, kCalls, kOthers, kWork };

  // `step` tells one record, and returns the next one's time or kEnd. It may
  // add feeds.
  void Add(int64_t first_ns, Turn turn, std::function<int64_t()> step) {
    Push({first_ns, turn, added_++,
          std::make_unique<std::function<int64_t()>>(std::move(step))});
  }

  // Takes records with a span, in any order, and keeps them until the last is
  // told.
  template <typename Records, typename Dispatch>
  void AddRecords(Records records, Turn turn, Dispatch tell) {
    if (records.empty()) return;
    const auto earlier = [](const auto& a, const auto& b) {
      return a.span.start_ns < b.span.start_ns;
    };
    if (!std::is_sorted(records.begin(), records.end(), earlier)) {
      std::stable_sort(records.begin(), records.end(), earlier);
    }
    const int64_t first_ns = records.front().span.start_ns;
    Add(first_ns, turn,
        [records = std::move(records), tell, next = size_t{0}]() mutable {
          tell(records[next++]);
          return next < records.size() ? records[next].span.start_ns : kEnd;
        });
  }

  [[nodiscard]] int64_t next_ns() const {
    return heap_.empty() ? kEnd : heap_.front().next_ns;
  }

  // Tells the earliest record. There must be one.
  void Step() {
    std::pop_heap(heap_.begin(), heap_.end(), IsLater);
    Feed feed = std::move(heap_.back());
    heap_.pop_back();
    feed.next_ns = (*feed.step)();
    Push(std::move(feed));
  }

 private:
  struct Feed {
    int64_t next_ns;
    Turn turn;
    uint64_t number;
    std::unique_ptr<std::function<int64_t()>> step;
  };

  static bool IsLater(const Feed& a, const Feed& b) {
    return std::tie(a.next_ns, a.turn, a.number) >
           std::tie(b.next_ns, b.turn, b.number);
  }

  void Push(Feed feed) {
    if (feed.next_ns == kEnd) return;
    heap_.push_back(std::move(feed));
    std::push_heap(heap_.begin(), heap_.end(), IsLater);
  }

  std::vector<Feed> heap_;
  uint64_t added_ = 0;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_KWAY_MERGE_H_

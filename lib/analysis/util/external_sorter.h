// An external merge sort, for more records than fit in memory.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_EXTERNAL_SORTER_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_EXTERNAL_SORTER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "analysis/util/spill_file.h"

namespace gpuprof::analysis {

// Buffers up to `max_bytes` of records. A full buffer is sorted and written to
// a temporary file (spill_file.h) as one "run", and ForEach() merges the runs.
// `Record` needs an operator<. The class is not thread-safe.
// A second thread sorts and writes one half of the buffer while the caller
// fills the other.
template <typename Record>
class ExternalSorter {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  explicit ExternalSorter(size_t max_bytes = size_t{32} << 20)
      : max_buffered_(std::max<size_t>(max_bytes / 2 / sizeof(Record), 1)) {}

  // The first error, if any. After an error, records are missing.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  // Records an error of the caller's, unless there already is one.
  void UpdateStatus(const absl::Status& failure) { status_.Update(failure); }
  [[nodiscard]] uint64_t size() const { return size_; }

  void Add(const Record& record) {
    if (buffer_.size() == max_buffered_) SpillBuffer();
    buffer_.push_back(record);
    is_sorted_ = false;
    ++size_;
  }

  // Moves all records of `other` into this sorter. Spilled runs are not copied.
  void MergeFrom(ExternalSorter& other) {
    other.FinishSpill();
    status_.Update(other.status_);
    size_ += other.size_ - other.buffer_.size();
    absl::c_copy(std::exchange(other.runs_, {}), std::back_inserter(runs_));
    for (const Record& record : std::exchange(other.buffer_, {})) Add(record);
    other.size_ = 0;
  }

  // Calls visit(record) for each record in ascending order. The records are
  // kept, so it can be called again.
  template <typename Visit>
  void ForEach(Visit visit) {
    FinishSpill();
    if (runs_.empty()) {
      Sort();
      for (const Record& record : buffer_) visit(record);
      return;
    }
    SpillBuffer();
    FinishSpill();
    buffer_.shrink_to_fit();

    std::vector<Cursor> cursors(runs_.begin(), runs_.end());
    std::vector<Cursor*> heap;
    for (Cursor& cursor : cursors) {
      if (Refill(cursor)) heap.push_back(&cursor);
    }
    const auto later = [](const Cursor* a, const Cursor* b) {
      return b->block[b->next] < a->block[a->next];
    };
    absl::c_make_heap(heap, later);
    while (!heap.empty()) {
      absl::c_pop_heap(heap, later);
      Cursor& first = *heap.back();
      // One run often stays the smallest for many records. Consume those
      // without touching the heap.
      bool has_more = true;
      while (has_more && (heap.size() == 1 || !later(&first, heap.front()))) {
        visit(first.block[first.next]);
        has_more = ++first.next < first.block.size() || Refill(first);
      }
      if (has_more) {
        absl::c_push_heap(heap, later);
      } else {
        heap.pop_back();
      }
    }
  }

 private:
  // A sorted sequence of `count` records in the spill file.
  struct Run {
    uint64_t offset;
    size_t count;
  };
  // The read position in one run.
  struct Cursor {
    explicit Cursor(Run run) : unread(run) {}

    Run unread;
    std::vector<Record> block;
    size_t next = 0;  // An index into `block`.
  };

  void Sort() {
    if (!std::exchange(is_sorted_, true)) absl::c_sort(buffer_);
  }

  // Starts to sort and write the buffer, and continues with an empty one.
  void SpillBuffer() {
    std::vector<Record> records = FinishSpill();
    records.swap(buffer_);
    buffer_.clear();
    if (records.empty() || !status_.ok()) return;
    spilling_ = std::async([sorted = std::move(records)]() mutable {
      // stable_sort is a merge sort, which is faster on records that are
      // already mostly in order.
      absl::c_stable_sort(sorted);
      auto offset = Spill(sorted.data(), sorted.size() * sizeof(Record));
      return std::pair(std::move(offset), std::move(sorted));
    });
  }

  // Waits for the second thread, and returns its buffer for reuse.
  std::vector<Record> FinishSpill() {
    if (!spilling_.valid()) return {};
    auto [offset, records] = spilling_.get();
    status_.Update(offset.status());
    if (offset.ok()) runs_.push_back({*offset, records.size()});
    return std::move(records);
  }

  // Reads the run's next block. Returns false at its end, or after an error.
  bool Refill(Cursor& cursor) {
    constexpr size_t kBlockRecords = 512;
    Run& unread = cursor.unread;
    cursor.block.resize(std::min(unread.count, kBlockRecords));
    cursor.next = 0;
    const size_t bytes = cursor.block.size() * sizeof(Record);
    status_.Update(ReadSpilled(unread.offset, cursor.block.data(), bytes));
    unread = {unread.offset + bytes, unread.count - cursor.block.size()};
    return status_.ok() && bytes != 0;
  }

  size_t max_buffered_;
  std::vector<Record> buffer_;
  bool is_sorted_ = true;
  std::vector<Run> runs_;
  uint64_t size_ = 0;
  absl::Status status_;
  // The offset and the records of the run that is being written.
  std::future<std::pair<absl::StatusOr<uint64_t>, std::vector<Record>>>
      spilling_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_EXTERNAL_SORTER_H_

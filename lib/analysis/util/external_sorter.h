// Sorts any number of records in bounded memory.
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_EXTERNAL_SORTER_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_EXTERNAL_SORTER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "analysis/util/spill_file.h"

namespace gpuprof::analysis {

// Records need an operator<.
template <typename Record>
class ExternalSorter {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  explicit ExternalSorter(size_t most_bytes = size_t{32} << 20)
      : most_held_(std::max<size_t>(most_bytes / sizeof(Record), 1)) {}

  // After a failure, records are missing.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  void NoteFailure(const absl::Status& failure) { status_.Update(failure); }
  [[nodiscard]] uint64_t size() const { return size_; }

  void Add(const Record& record) {
    if (held_.size() == most_held_) SpillHeld();
    held_.push_back(record);
    sorted_ = false;
    ++size_;
  }

  void Take(ExternalSorter& other) {
    status_.Update(other.status_);
    size_ += other.size_ - other.held_.size();
    absl::c_copy(std::exchange(other.runs_, {}), std::back_inserter(runs_));
    for (const Record& record : std::exchange(other.held_, {})) Add(record);
    other.size_ = 0;
  }

  // In order. It may be called again.
  template <typename Visit>
  void ForEach(Visit visit) {
    if (runs_.empty()) {
      Sort();
      for (const Record& record : held_) visit(record);
      return;
    }
    SpillHeld();
    held_.shrink_to_fit();
    std::vector<Cursor> cursors(runs_.begin(), runs_.end());
    std::vector<Cursor*> heap;
    for (Cursor& cursor : cursors) {
      if (Refill(cursor)) heap.push_back(&cursor);
    }
    const auto later = [](const Cursor* a, const Cursor* b) {
      return b->piece[b->next] < a->piece[a->next];
    };
    absl::c_make_heap(heap, later);
    while (!heap.empty()) {
      absl::c_pop_heap(heap, later);
      Cursor& first = *heap.back();
      // A run tends to stay first for long, which spares the heap.
      bool has_more = true;
      while (has_more && (heap.size() == 1 || !later(&first, heap.front()))) {
        visit(first.piece[first.next]);
        has_more = ++first.next < first.piece.size() || Refill(first);
      }
      if (has_more) {
        absl::c_push_heap(heap, later);
      } else {
        heap.pop_back();
      }
    }
  }

 private:
  struct Run {
    uint64_t offset;
    size_t count;
  };
  struct Cursor {
    explicit Cursor(Run run) : rest(run) {}

    Run rest;
    std::vector<Record> piece;
    size_t next = 0;
  };

  void Sort() {
    if (!std::exchange(sorted_, true)) absl::c_sort(held_);
  }

  void SpillHeld() {
    if (!held_.empty() && status_.ok()) {
      Sort();
      const absl::StatusOr<uint64_t> offset =
          Spill(held_.data(), held_.size() * sizeof(Record));
      status_ = offset.status();
      if (offset.ok()) runs_.push_back({*offset, held_.size()});
    }
    held_.clear();
  }

  bool Refill(Cursor& cursor) {
    constexpr size_t kPiece = 512;
    cursor.piece.resize(std::min(cursor.rest.count, kPiece));
    cursor.next = 0;
    const size_t bytes = cursor.piece.size() * sizeof(Record);
    status_.Update(ReadSpilt(cursor.rest.offset, cursor.piece.data(), bytes));
    cursor.rest = {cursor.rest.offset + bytes,
                   cursor.rest.count - cursor.piece.size()};
    return status_.ok() && bytes != 0;
  }

  size_t most_held_;
  std::vector<Record> held_;
  bool sorted_ = true;
  std::vector<Run> runs_;
  uint64_t size_ = 0;
  absl::Status status_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_EXTERNAL_SORTER_H_

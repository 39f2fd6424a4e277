// An append-only sequence that may be too long for memory. All instances share
// one budget of memory, beyond which their records go to a temporary file
// (spill_file.h).
#ifndef GPUPROF_LIB_ANALYSIS_UTIL_SPILL_VECTOR_H_
#define GPUPROF_LIB_ANALYSIS_UTIL_SPILL_VECTOR_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "analysis/util/spill_file.h"

namespace gpuprof::analysis {

// Call Add() for each record, then Seal(), and then read through a Reader.
template <typename Record>
class SpillVector {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  // Reads records by index, and is fastest if consecutive reads are close
  // together. The vector must outlive the reader, and must not move.
  class Reader {
   public:
    explicit Reader(const SpillVector& vector) : vector_(&vector) {}
    Reader(Reader&&) noexcept = default;
    Reader& operator=(Reader&&) noexcept = default;

    [[nodiscard]] size_t size() const { return vector_->size_; }
    // After an I/O error, which status() reports, a record is all zeros.
    Record operator[](size_t index) {
      if (index - first_ >= count_) Load(index);
      // With one Reader for each of many ranks, there are more sequential
      // streams than the CPU's hardware prefetcher can track.
      __builtin_prefetch(
          &records_[std::min(index - first_ + kPrefetchRecords, count_ - 1)]);
      return records_[index - first_];
    }

   private:
    void Load(size_t index) {
      const Block& block = vector_->blocks_[index / kBlockRecords];
      const size_t piece = block.records ? kBlockRecords : kPieceRecords;
      first_ = index / piece * piece;
      count_ = std::min(piece, size() - first_);
      if (block.records) {
        records_ = block.records->data();
        return;
      }
      buffer_.assign(count_, Record());
      records_ = buffer_.data();
      vector_->status_.Update(
          ReadSpilled(block.offset + first_ % kBlockRecords * sizeof(Record),
                      buffer_.data(), count_ * sizeof(Record)));
    }

    const SpillVector* vector_;
    // The records from the index `first_` on, in a block or in `buffer_`.
    const Record* records_ = nullptr;
    size_t first_ = 0;
    size_t count_ = 0;
    std::vector<Record> buffer_;
  };

  // The first error of writing or reading the temporary file, if any.
  [[nodiscard]] const absl::Status& status() const { return status_; }
  [[nodiscard]] size_t size() const { return size_; }

  void Add(const Record& record) {
    tail_.push_back(record);
    if (++size_ % kBlockRecords == 0) Seal();
  }

  // Stores the records added last. Add() must not be called afterwards.
  void Seal() {
    if (tail_.empty()) return;
    const size_t bytes = tail_.size() * sizeof(Record);
    Block& block = blocks_.emplace_back();
    if (bytes_in_memory + bytes <= kMaxBytesInMemory) {
      bytes_in_memory += bytes;
      block.records.reset(new std::vector<Record>(tail_));
    } else {
      const absl::StatusOr<uint64_t> offset = Spill(tail_.data(), bytes);
      status_.Update(offset.status());
      block.offset = offset.value_or(0);
    }
    tail_ = std::vector<Record>();
  }

  // Calls visit(record) for each record of a sealed vector, in order.
  template <typename Visit>
  void ForEach(Visit visit) const {
    Reader reader(*this);
    for (size_t i = 0; i < size_; ++i) visit(reader[i]);
  }

  // Serializes or deserializes a sealed vector, so that gpuprof-mpi can send it
  // to another rank; see reader/job/archive.h.
  void Serialize(auto& archive) {
    size_t count = size_;
    archive(count);
    Reader reader(*this);
    for (size_t i = 0; i < count; ++i) {
      Record record = archive.is_reading() ? Record() : reader[i];
      archive(record);
      if (archive.is_reading()) Add(record);
    }
    Seal();
    absl::Status status = status_;
    archive(status);
    status_.Update(status);
  }

 private:
  // Records are stored in blocks, and read back from the file in pieces, so
  // that thousands of readers need little memory.
  static constexpr size_t kBlockRecords = 4096;
  static constexpr size_t kPieceRecords = 256;
  static constexpr size_t kPrefetchRecords = 128 / sizeof(Record) + 1;
  static constexpr size_t kMaxBytesInMemory = size_t{16} << 20;
  static inline std::atomic<size_t> bytes_in_memory = 0;

  struct ReturnToBudget {
    void operator()(const std::vector<Record>* records) const {
      bytes_in_memory -= records->size() * sizeof(Record);
      delete records;
    }
  };
  // A block is in `records` or, if that is null, in the file at `offset`.
  struct Block {
    std::unique_ptr<const std::vector<Record>, ReturnToBudget> records;
    uint64_t offset = 0;
  };

  std::vector<Block> blocks_;
  std::vector<Record> tail_;  // The records that are in no block yet.
  size_t size_ = 0;
  mutable absl::Status status_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_UTIL_SPILL_VECTOR_H_

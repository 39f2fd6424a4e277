// The buffers that CUPTI fills, under a ceiling.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_POOL_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace gpuprof::cupti {

struct Buffer {
  // Zeroed and page-aligned; `data` is null if the system has no memory.
  static Buffer Map(size_t size);
  void Unmap() const;

  uint8_t* data = nullptr;
  size_t size = 0;
  size_t filled = 0;
  uint64_t loan = 0;  // Loans are numbered from zero.
  int64_t lent_ns = 0;
};

// CUPTI keeps a buffer until all the work in it has ended, and adds to it until
// it is full. On a GPU that is never idle only full buffers come back. So each
// thread's buffers are sized to fill within a fraction of the flush interval.
class BufferSizer {
 public:
  static constexpr size_t kSmallest = size_t{8} << 10;
  static constexpr size_t kLargest = size_t{1} << 20;

  // Call it when the previous buffer is used up. Returns a power of two.
  size_t NextSize(int64_t now_ns, int64_t target_fill_ns);

 private:
  size_t size_ = kSmallest;
  int64_t asked_ns_ = 0;
};

// Thread-safe. CUPTI's callbacks take its lock while holding CUPTI's, so no
// method calls CUPTI.
class BufferPool {
 public:
  static constexpr size_t kSpareBytes = size_t{16} << 10;

  void Open(uint64_t ceiling_bytes);
  // Frees all but what CUPTI holds.
  void Close();

  size_t SizeForThisThread(int64_t now_ns, int64_t target_fill_ns);
  // Near the ceiling the buffer is smaller than `size`. At the ceiling it is
  // null, or with `spare_if_full` a spare whose contents will be discarded.
  Buffer Lend(size_t size, int64_t now_ns, bool spare_if_full);
  // Queues a filled buffer. One that is not to be read, such as a spare, is
  // returned instead, for the caller to unmap.
  std::optional<Buffer> TakeBack(uint8_t* data, size_t filled);

  [[nodiscard]] size_t filled_count();
  std::optional<Buffer> NextFilled();
  void Recycle(Buffer buffer);

  [[nodiscard]] uint64_t loans();
  // The buffers that have been lent and have not been through NextFilled, other
  // than spares, oldest first. They stay mapped until Recycle or Close.
  [[nodiscard]] std::vector<Buffer> Unread();
  [[nodiscard]] bool HasLoans();
  [[nodiscard]] bool HasUnwantedLoan();

 private:
  struct OutstandingBuffer {
    Buffer buffer;
    bool wanted = false;
  };

  Buffer TakeFreeOrMap(size_t size);

  std::mutex mutex_;
  uint64_t ceiling_bytes_ = 0;
  uint64_t used_bytes_ = 0;  // Lent, or waiting to be read.
  uint64_t free_bytes_ = 0;
  uint64_t loans_ = 0;
  std::multimap<size_t, Buffer> free_;  // By size.
  // By thread id, since the library has little thread-local storage to spare.
  absl::flat_hash_map<int, BufferSizer> sizers_;
  std::deque<Buffer> filled_;
  absl::flat_hash_map<uint8_t*, OutstandingBuffer> lent_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_POOL_H_

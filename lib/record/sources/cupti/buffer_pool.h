// Allocates and recycles the activity buffers that CUPTI fills, within a memory
// limit. A buffer is issued to CUPTI, completed by CUPTI, read on the drain
// thread (gpuprof's background thread, which writes the trace), and then
// recycled.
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

// An activity buffer. Copying this struct does not copy or own the memory.
struct Buffer {
  // Maps zeroed, page-aligned memory. `data` is null if that fails.
  static Buffer Map(size_t size);
  void Unmap() const;

  uint8_t* data = nullptr;
  size_t size = 0;
  size_t filled = 0;      // Bytes of valid records, once completed.
  uint64_t serial = 0;    // Counts issued buffers, from zero.
  int64_t issued_ns = 0;  // When it was handed to CUPTI.
};

// Chooses the buffer size for one thread. CUPTI keeps a buffer until all the
// work in it has ended, and appends to it until it is full. So on a GPU that is
// never idle, only full buffers come back. To get records in time, buffers are
// sized to fill within a fraction of the flush interval, the period at which
// the trace is written.
class BufferSizer {
 public:
  static constexpr size_t kMinSize = size_t{8} << 10;
  static constexpr size_t kMaxSize = size_t{1} << 20;

  // Call this when the previous buffer is full. Returns a power of two: double
  // the previous size if that buffer filled in under half of `target_fill_ns`,
  // and a smaller one if it took longer than the target.
  size_t NextSize(int64_t now_ns, int64_t target_fill_ns);

 private:
  size_t size_ = kMinSize;
  int64_t last_request_ns_ = 0;
};

// The only instance is SharedState::buffers. Thread-safe. CUPTI's buffer
// callbacks take the pool's mutex while holding CUPTI's own lock, so a method
// that called CUPTI could deadlock. None does.
class BufferPool {
 public:
  // A spare is a buffer outside the limit whose records are discarded. It is
  // for CUPTI versions that crash when a buffer request is refused.
  static constexpr size_t kSpareBytes = size_t{16} << 10;

  // Sets the memory limit, which is zero while the pool is closed.
  void Open(uint64_t max_bytes);
  // Frees every buffer that CUPTI does not hold. The buffers that CUPTI holds
  // are discarded when it returns them.
  void Close();

  // BufferSizer::NextSize for the calling thread, to pass to Issue.
  size_t SizeForThisThread(int64_t now_ns, int64_t target_fill_ns);
  // Returns a buffer for CUPTI. Near the limit it is smaller than `size`. At
  // the limit its `data` is null, or with `spare_if_full` it is a spare.
  Buffer Issue(size_t size, int64_t now_ns, bool spare_if_full);
  // Takes a buffer back from CUPTI and queues it for PopFilled. A buffer that
  // must be discarded, such as a spare, is returned instead, and the caller
  // unmaps it.
  std::optional<Buffer> Complete(uint8_t* data, size_t filled);

  // The queue of completed buffers, in the order of their completion.
  [[nodiscard]] size_t filled_count();
  std::optional<Buffer> PopFilled();
  // Zeroes a buffer from PopFilled and makes it available again.
  void Recycle(Buffer buffer);

  // The number of buffers issued so far, which is the next serial number.
  [[nodiscard]] uint64_t issued_count();
  // The issued buffers that PopFilled has not yet returned, oldest first,
  // except those to be discarded. They stay mapped until Recycle or Close.
  [[nodiscard]] std::vector<Buffer> ListUnread();
  // Whether CUPTI holds any buffer.
  [[nodiscard]] bool HasOutstanding();
  // Whether CUPTI holds a spare, or a buffer from before the last Close.
  [[nodiscard]] bool HasOutstandingToDiscard();

 private:
  struct OutstandingBuffer {
    Buffer buffer;
    bool is_needed = false;  // False if its records will be discarded.
  };

  // Requires mutex_. Unmaps free buffers of other sizes to stay within the
  // limit.
  Buffer TakeFreeOrMap(size_t size);

  std::mutex mutex_;
  uint64_t max_bytes_ = 0;
  uint64_t used_bytes_ = 0;  // Held by CUPTI, or waiting to be read.
  uint64_t free_bytes_ = 0;
  uint64_t issued_count_ = 0;
  std::multimap<size_t, Buffer> free_;  // By size.
  // Keyed by thread id, because libgpuprof.so has little thread-local storage
  // to spare.
  absl::flat_hash_map<int, BufferSizer> sizers_;
  std::deque<Buffer> filled_;
  absl::flat_hash_map<uint8_t*, OutstandingBuffer> outstanding_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_BUFFER_POOL_H_

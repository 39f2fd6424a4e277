#include "record/sources/cupti/buffer_pool.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace gpuprof::cupti {

Buffer Buffer::Map(size_t size) {
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return data == MAP_FAILED ? Buffer{}
                            : Buffer{static_cast<uint8_t*>(data), size};
}

void Buffer::Unmap() const { munmap(data, size); }

size_t BufferSizer::NextSize(int64_t now_ns, int64_t target_fill_ns) {
  int64_t fill_ns = now_ns - std::exchange(asked_ns_, now_ns);
  if (fill_ns < target_fill_ns / 2) size_ = std::min(size_ * 2, kLargest);
  for (; fill_ns > target_fill_ns && size_ > kSmallest; fill_ns /= 2) {
    size_ /= 2;
  }
  return size_;
}

void BufferPool::Open(uint64_t ceiling_bytes) {
  const std::scoped_lock lock(mutex_);
  ceiling_bytes_ = ceiling_bytes;
}

void BufferPool::Close() {
  const std::scoped_lock lock(mutex_);
  for (auto& [data, loan] : lent_) loan.wanted = false;
  for (const auto& [size, buffer] : free_) buffer.Unmap();
  for (const Buffer& buffer : filled_) buffer.Unmap();
  free_.clear();
  filled_.clear();
  ceiling_bytes_ = used_bytes_ = free_bytes_ = 0;
}

size_t BufferPool::SizeForThisThread(int64_t now_ns, int64_t target_fill_ns) {
  const std::scoped_lock lock(mutex_);
  constexpr size_t kThreadsKept = 4096;
  if (sizers_.size() > kThreadsKept) sizers_.clear();
  return sizers_[static_cast<int>(syscall(SYS_gettid))].NextSize(
      now_ns, target_fill_ns);
}

Buffer BufferPool::TakeFreeOrMap(size_t size) {
  if (const auto found = free_.find(size); found != free_.end()) {
    free_bytes_ -= size;
    return free_.extract(found).mapped();
  }
  while (used_bytes_ + free_bytes_ + size > ceiling_bytes_) {
    const Buffer other = free_.extract(free_.begin()).mapped();
    free_bytes_ -= other.size;
    other.Unmap();
  }
  return Buffer::Map(size);
}

Buffer BufferPool::Lend(size_t size, int64_t now_ns, bool spare_if_full) {
  const std::scoped_lock lock(mutex_);
  // Each thread may hold a buffer, so no one takes much of what is left.
  const uint64_t room = ceiling_bytes_ - used_bytes_;
  while (size > BufferSizer::kSmallest && size > room / 8) size /= 2;
  Buffer buffer = size <= room ? TakeFreeOrMap(size) : Buffer{};
  const bool wanted = buffer.data != nullptr;
  if (!wanted && spare_if_full) buffer = Buffer::Map(kSpareBytes);
  if (buffer.data == nullptr) return buffer;
  buffer.loan = loans_++;
  buffer.lent_ns = now_ns;
  lent_[buffer.data] = {buffer, wanted};
  if (wanted) used_bytes_ += size;
  return buffer;
}

std::optional<Buffer> BufferPool::TakeBack(uint8_t* data, size_t filled) {
  const std::scoped_lock lock(mutex_);
  const auto loan = lent_.extract(data);
  if (loan.empty()) return std::nullopt;  // An earlier tool's.
  Buffer buffer = loan.mapped().buffer;
  buffer.filled = std::min(filled, buffer.size);
  if (!loan.mapped().wanted) return buffer;
  filled_.push_back(buffer);
  return std::nullopt;
}

size_t BufferPool::filled_count() {
  const std::scoped_lock lock(mutex_);
  return filled_.size();
}

std::optional<Buffer> BufferPool::NextFilled() {
  const std::scoped_lock lock(mutex_);
  if (filled_.empty()) return std::nullopt;
  const Buffer buffer = filled_.front();
  filled_.pop_front();
  return buffer;
}

void BufferPool::Recycle(Buffer buffer) {
  // CUPTI has been promised that, and reading a held buffer relies on it.
  std::memset(buffer.data, 0, buffer.size);
  buffer.filled = 0;
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= buffer.size;
  free_bytes_ += buffer.size;
  free_.emplace(buffer.size, buffer);
}

uint64_t BufferPool::loans() {
  const std::scoped_lock lock(mutex_);
  return loans_;
}

bool BufferPool::HasLoans() {
  const std::scoped_lock lock(mutex_);
  return !lent_.empty();
}

bool BufferPool::HasUnwantedLoan() {
  const std::scoped_lock lock(mutex_);
  return std::any_of(lent_.begin(), lent_.end(),
                     [](const auto& loan) { return !loan.second.wanted; });
}

std::vector<Buffer> BufferPool::Unread() {
  const std::scoped_lock lock(mutex_);
  std::vector<Buffer> unread(filled_.begin(), filled_.end());
  for (const auto& [data, loan] : lent_) {
    if (loan.wanted) unread.push_back(loan.buffer);
  }
  std::sort(unread.begin(), unread.end(),
            [](const Buffer& a, const Buffer& b) { return a.loan < b.loan; });
  return unread;
}

}  // namespace gpuprof::cupti

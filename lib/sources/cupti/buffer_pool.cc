#include "sources/cupti/buffer_pool.h"

#include <sys/mman.h>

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

void BufferPool::Open(uint64_t ceiling_bytes) {
  const std::scoped_lock lock(mutex_);
  buffer_bytes_ = std::min<uint64_t>(1U << 20, ceiling_bytes / 4) / 8 * 8;
  unmade_ = ceiling_bytes / buffer_bytes_;
}

uint64_t BufferPool::Close() {
  const std::scoped_lock lock(mutex_);
  uint64_t unread = filled_.size();
  for (auto& [data, loan] : lent_) {
    if (std::exchange(loan.wanted, false)) ++unread;
  }
  for (const Buffer& buffer : free_) buffer.Unmap();
  for (const Buffer& buffer : filled_) buffer.Unmap();
  free_.clear();
  filled_.clear();
  unmade_ = 0;
  return unread;
}

Buffer BufferPool::Lend(bool spare_if_full) {
  const std::scoped_lock lock(mutex_);
  Buffer buffer;
  if (!free_.empty()) {
    buffer = free_.back();
    free_.pop_back();
  } else if (unmade_ > 0) {
    buffer = Buffer::Map(buffer_bytes_);
    if (buffer.data != nullptr) --unmade_;
  }
  const bool wanted = buffer.data != nullptr;
  if (!wanted && spare_if_full) buffer = Buffer::Map(kSpareBytes);
  if (buffer.data != nullptr) {
    lent_[buffer.data] = {buffer.size, loans_++, wanted};
  }
  return buffer;
}

std::optional<Buffer> BufferPool::TakeBack(uint8_t* data, size_t filled) {
  const std::scoped_lock lock(mutex_);
  const auto loan = lent_.extract(data);
  if (loan.empty()) return std::nullopt;  // An earlier tool's.
  const size_t size = loan.mapped().size;
  const Buffer buffer = {data, size, std::min(filled, size)};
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
  // Another tool may have told CUPTI that buffers come zeroed.
  std::memset(buffer.data, 0, buffer.size);
  buffer.filled = 0;
  const std::scoped_lock lock(mutex_);
  free_.push_back(buffer);
}

uint64_t BufferPool::loans() {
  const std::scoped_lock lock(mutex_);
  return loans_;
}

bool BufferPool::HasUnwantedLoan() {
  const std::scoped_lock lock(mutex_);
  return std::any_of(lent_.begin(), lent_.end(),
                     [](const auto& loan) { return !loan.second.wanted; });
}

bool BufferPool::HasLoanBefore(uint64_t number) {
  const std::scoped_lock lock(mutex_);
  return std::any_of(lent_.begin(), lent_.end(), [number](const auto& loan) {
    return loan.second.wanted && loan.second.number < number;
  });
}

}  // namespace gpuprof::cupti

// Spreads the strings of a JournalLog over blocks, and publishes in the
// journal's header which of their bytes are valid.
#include "record/journal/journal_log.h"

#include <algorithm>
#include <atomic>
#include <new>

#include "record/journal/journal.h"

namespace gpuprof::recorder {

void JournalLog::Contents::Consume(
    absl::FunctionRef<bool(absl::string_view)> take) {
  for (; begin_ < end_; blocks_.pop_front(), ++first_block_) {
    const uint64_t offset = begin_ % kBlockDataBytes;
    const uint64_t size = std::min(end_ - begin_, kBlockDataBytes - offset);
    if (!take({DataOf(blocks_.front().get()) + offset, size})) return;
    begin_ += size;
  }
}

JournalLog::JournalLog(LogState* state, bool for_checkpoints)
    : state_(state != nullptr ? *state : private_state_),
      for_checkpoints_(for_checkpoints) {
  static constinit std::atomic<uint64_t> last_id = 0;
  state_.begin = state_.end = 0;
  Publish(state_.id, ++last_id);
}

JournalLog::~JournalLog() { Publish(state_.id, 0); }

std::shared_ptr<BlockHeader> JournalLog::NewBlock(uint64_t number) const {
  BlockHeader* block = &state_ == &private_state_
                           ? AllocatePrivateBlock()
                           : AllocateBlock(for_checkpoints_);
  if (block == nullptr) throw std::bad_alloc();
  block->owner = state_.id;
  block->number = number;
  Publish(block->kind, BlockHeader::kLog);
  return {block, FreeBlock};
}

void JournalLog::PushBack(absl::string_view bytes) {
  uint64_t end = now_.end_;
  while (!bytes.empty()) {
    const uint64_t number = end / kBlockDataBytes;
    const uint64_t index = number - now_.first_block_;
    if (index == now_.blocks_.size()) now_.blocks_.push_back(NewBlock(number));
    const uint64_t offset = end % kBlockDataBytes;
    const size_t copied = bytes.copy(DataOf(now_.blocks_[index].get()) + offset,
                                     kBlockDataBytes - offset);
    bytes.remove_prefix(copied);
    end += copied;
  }
  sizes_.push_back(end - now_.end_);
  Publish(state_.end, now_.end_ = end);
}

void JournalLog::PopFront() {
  Publish(state_.begin, now_.begin_ += sizes_.front());
  sizes_.pop_front();
  for (; now_.first_block_ < now_.begin_ / kBlockDataBytes;
       ++now_.first_block_) {
    now_.blocks_.pop_front();
  }
}

void JournalLog::PopBack() {
  Publish(state_.end, now_.end_ -= sizes_.back());
  sizes_.pop_back();
}

}  // namespace gpuprof::recorder

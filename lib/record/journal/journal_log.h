// A queue of byte strings, such as compressed chunks, that is stored in blocks
// of the journal, so that it outlives the process. A ring buffer is such a log.
#ifndef GPUPROF_LIB_RECORD_JOURNAL_JOURNAL_LOG_H_
#define GPUPROF_LIB_RECORD_JOURNAL_JOURNAL_LOG_H_

#include <cstdint>
#include <deque>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "record/journal/layout.h"

namespace gpuprof::recorder {

// Not thread-safe.
class JournalLog {
 public:
  // The bytes that a log had at some moment. Any thread may use it, whatever
  // happens to the log meanwhile, unless PopBack is called.
  class Contents {
   public:
    // Passes the bytes to `take` in pieces, and frees each piece afterwards.
    // Stops when `take` returns false.
    void Consume(absl::FunctionRef<bool(absl::string_view)> take);

   private:
    friend JournalLog;

    // blocks_[0] has the number first_block_, and block number n holds the
    // bytes from offset n * kBlockDataBytes on.
    std::deque<std::shared_ptr<BlockHeader>> blocks_;
    uint64_t first_block_ = 0;
    uint64_t begin_ = 0;
    uint64_t end_ = 0;
  };

  // `state` is in the journal's header. If it is null, the log is in private
  // memory. With `for_checkpoints`, the log may use the journal's last blocks.
  explicit JournalLog(LogState* state, bool for_checkpoints = false);
  JournalLog(const JournalLog&) = delete;
  JournalLog& operator=(const JournalLog&) = delete;
  ~JournalLog();

  void PushBack(absl::string_view bytes);
  void PopFront();
  void PopBack();

  [[nodiscard]] size_t count() const { return sizes_.size(); }
  [[nodiscard]] uint64_t bytes() const { return now_.end_ - now_.begin_; }
  [[nodiscard]] Contents contents() const { return now_; }

 private:
  [[nodiscard]] std::shared_ptr<BlockHeader> NewBlock(uint64_t number) const;

  LogState private_state_;
  LogState& state_;
  bool for_checkpoints_;
  Contents now_;
  std::deque<uint32_t> sizes_;  // Of the strings.
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_JOURNAL_JOURNAL_LOG_H_

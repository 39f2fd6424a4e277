// Reads the journal of a dead process: the file in /dev/shm with the events
// that it had not written. record/journal/layout.h describes the contents. A
// process that crashed may have overwritten any of them, so nothing is trusted.
#ifndef GPUPROF_LIB_TOOLS_RECOVER_DEAD_JOURNAL_H_
#define GPUPROF_LIB_TOOLS_RECOVER_DEAD_JOURNAL_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/os/file_descriptor.h"
#include "record/encoder/name_lookup.h"
#include "record/journal/layout.h"

namespace gpuprof::recover {

class DeadJournal {
 public:
  // One block of a thread's event queue.
  struct QueueBlock {
    recorder::BlockHeader header;
    uint64_t offset = 0;  // In the file.
  };
  // A queue's blocks, by their numbers.
  using Queue = std::map<uint64_t, QueueBlock>;

  // The names that the process had interned.
  class Names final : public recorder::NameLookup {
   public:
    [[nodiscard]] absl::string_view Text(uint32_t id) const override;
    [[nodiscard]] uint32_t StyleId(uint32_t id) const override;
    [[nodiscard]] uint32_t CategoryName(uint32_t domain,
                                        uint32_t category) const override;

   private:
    friend DeadJournal;
    struct Name {
      std::string text;
      uint32_t style = 0;
    };

    absl::flat_hash_map<uint32_t, Name> names_;
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> categories_;
  };

  // Locks the journal until the result is destroyed. Returns nullopt if its
  // process is alive, or if it is from another version of gpuprof.
  static std::optional<DeadJournal> Open(const std::string& path);

  [[nodiscard]] const recorder::JournalHeader& header() const {
    return header_;
  }
  [[nodiscard]] Names ReadNames() const;
  // Returns nullopt if the slot has no trace, or its checkpoint is damaged.
  [[nodiscard]] std::optional<recorder::Checkpoint> ReadCheckpoint(
      recorder::TraceSlot slot) const;
  // The bytes of a log, in pieces. There is more than one if blocks are
  // missing, because the journal had no room for them.
  [[nodiscard]] std::vector<std::string> ReadLog(
      const recorder::LogState& log) const;
  // The queues of a window (a period of recording), by their serial numbers.
  [[nodiscard]] std::map<uint64_t, Queue> QueuesOf(uint32_t window) const;
  // The complete events in a block.
  [[nodiscard]] std::vector<recorder::Slot> ReadSlots(
      const QueueBlock& block) const;

  // Updates the state of a trace in the file. Returns false on failure.
  bool SetState(recorder::TraceSlot slot, const recorder::TraceState& state);
  // Deletes the file if no trace is left in it.
  void RemoveIfEmpty() const;

 private:
  DeadJournal(std::string path, common::FileDescriptor file)
      : path_(std::move(path)), file_(std::move(file)) {}

  // Returns false if the file is too short.
  bool Read(uint64_t offset, void* data, size_t size) const;

  std::string path_;
  common::FileDescriptor file_;
  recorder::JournalHeader header_;
  std::vector<QueueBlock> blocks_;  // All that are in use, also those of logs.
};

}  // namespace gpuprof::recover

#endif  // GPUPROF_LIB_TOOLS_RECOVER_DEAD_JOURNAL_H_

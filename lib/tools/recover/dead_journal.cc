// Parses a dead process's journal with pread. Mapping the file would allocate
// its unused pages, and raise SIGBUS if /dev/shm is full.
#include "tools/recover/dead_journal.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "common/format/chunk.h"
#include "record/journal/leftovers.h"

namespace gpuprof::recover {

using recorder::BlockHeader;
using recorder::kBlockBytes;
using recorder::kBlockDataBytes;
using recorder::kJournalHeaderBytes;
using recorder::NameEntry;

absl::string_view DeadJournal::Names::Text(uint32_t id) const {
  if (id == 0) return "";
  const auto found = names_.find(id);
  if (found == names_.end()) return "(name not recovered)";
  return found->second.text;
}

uint32_t DeadJournal::Names::StyleId(uint32_t id) const {
  const auto found = names_.find(id);
  return found == names_.end() ? 0 : found->second.style;
}

uint32_t DeadJournal::Names::CategoryName(uint32_t domain,
                                          uint32_t category) const {
  const auto found = categories_.find({domain, category});
  return found == categories_.end() ? 0 : found->second;
}

bool DeadJournal::Read(uint64_t offset, void* data, size_t size) const {
  return std::cmp_equal(
      pread(file_.number(), data, size, static_cast<off_t>(offset)), size);
}

std::optional<DeadJournal> DeadJournal::Open(const std::string& path) {
  std::optional<common::FileDescriptor> file =
      recorder::ClaimJournal(path, /*wait=*/true);
  struct stat info = {};
  if (!file || fstat(file->number(), &info) != 0) return std::nullopt;
  DeadJournal journal(path, *std::move(file));
  const recorder::JournalHeader& header = journal.header_;
  if (!journal.Read(0, &journal.header_, sizeof(header)) ||
      header.magic != recorder::kJournalMagic ||
      std::cmp_greater(header.name_bytes, info.st_size)) {
    return std::nullopt;
  }
  QueueBlock block = {.offset = kJournalHeaderBytes + header.name_bytes};
  for (uint64_t i = 0;
       i < header.blocks_used &&
       journal.Read(block.offset, &block.header, sizeof(block.header));
       ++i, block.offset += kBlockBytes) {
    if (block.header.kind != BlockHeader::kFree) {
      journal.blocks_.push_back(block);
    }
  }
  return journal;
}

DeadJournal::Names DeadJournal::ReadNames() const {
  Names result;
  std::string list(std::min(header_.name_bytes_used, header_.name_bytes), '\0');
  if (!Read(kJournalHeaderBytes, list.data(), list.size())) return result;
  for (size_t offset = 0; offset + sizeof(NameEntry) <= list.size();) {
    NameEntry entry = {};
    std::memcpy(&entry, &list[offset], sizeof(entry));
    const uint64_t size = entry.size_plus_one - 1;
    // Skip the zeros of an entry that was only reserved, 8 bytes at a time.
    if (size > format::kMaxNameBytes) {
      offset += sizeof(entry.size_plus_one);
      continue;
    }
    std::string text = list.substr(offset + sizeof(entry), size);
    offset += NameEntry::BytesFor(size);
    if (entry.id == 0) continue;
    if (entry.style != NameEntry::kCategoryStyle) {
      result.names_[entry.id] = {std::move(text), entry.style};
    } else if (NameEntry::CategoryKey key = {}; text.size() == sizeof(key)) {
      std::memcpy(&key, text.data(), sizeof(key));
      result.categories_[{key.domain, key.category}] = entry.id;
    }
  }
  return result;
}

std::vector<std::string> DeadJournal::ReadLog(
    const recorder::LogState& log) const {
  std::map<uint64_t, uint64_t>
      offsets;  // Of the log's blocks, by their numbers.
  for (const auto& [header, offset] : blocks_) {
    if (header.kind == BlockHeader::kLog && header.owner == log.id &&
        header.number >= log.begin / kBlockDataBytes &&
        header.number <= log.end / kBlockDataBytes) {
      offsets[header.number] = offset + sizeof(header);
    }
  }
  std::vector<std::string> pieces(1);
  uint64_t position = log.begin;
  for (const auto& [number, offset] : offsets) {
    const uint64_t block_begin = number * kBlockDataBytes;
    const uint64_t from = std::max(block_begin, log.begin);
    const uint64_t to = std::min(block_begin + kBlockDataBytes, log.end);
    if (to <= from) continue;
    if (from != std::exchange(position, to)) pieces.emplace_back();
    std::string& piece = pieces.back();
    piece.resize(piece.size() + (to - from));
    Read(offset + (from - block_begin), &piece[piece.size() - (to - from)],
         to - from);
  }
  return pieces;
}

std::optional<recorder::Checkpoint> DeadJournal::ReadCheckpoint(
    recorder::TraceSlot slot) const {
  const recorder::LogState& log = header_.traces[slot].checkpoints;
  if (log.id == 0) return std::nullopt;
  const std::string bytes = ReadLog(log).front();
  recorder::ByteArchive archive = recorder::ByteArchive::Loading(bytes);
  recorder::Checkpoint checkpoint;
  archive(checkpoint);
  return archive.ok() ? std::optional(std::move(checkpoint)) : std::nullopt;
}

std::map<uint64_t, DeadJournal::Queue> DeadJournal::QueuesOf(
    uint32_t window) const {
  std::map<uint64_t, Queue> queues;
  for (const QueueBlock& block : blocks_) {
    if (block.header.kind == BlockHeader::kQueue &&
        block.header.window == window) {
      queues[block.header.owner][block.header.number] = block;
    }
  }
  return queues;
}

std::vector<recorder::Slot> DeadJournal::ReadSlots(
    const QueueBlock& block) const {
  // `end` is an address in the dead process.
  const uint64_t start = block.offset + sizeof(BlockHeader);
  const uint64_t bytes =
      reinterpret_cast<uintptr_t>(block.header.end) - header_.address - start;
  std::vector<recorder::Slot> slots(
      bytes <= kBlockDataBytes ? bytes / sizeof(recorder::Slot) : 0);
  if (!Read(start, slots.data(), slots.size() * sizeof(recorder::Slot))) {
    slots.clear();
  }
  return slots;
}

bool DeadJournal::SetState(recorder::TraceSlot slot,
                           const recorder::TraceState& state) {
  header_.traces[slot] = state;
  const size_t offset =
      offsetof(recorder::JournalHeader, traces) + slot * sizeof(state);
  return std::cmp_equal(
      pwrite(file_.number(), &state, sizeof(state), static_cast<off_t>(offset)),
      sizeof(state));
}

void DeadJournal::RemoveIfEmpty() const {
  if (header_.is_empty()) unlink(path_.c_str());
}

}  // namespace gpuprof::recover

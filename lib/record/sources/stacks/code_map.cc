#include "record/sources/stacks/code_map.h"

#include <elf.h>

#include <cstring>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/loaded_objects.h"
#include "common/os/proc_file.h"
#include "common/clock/ticks.h"
#include "record/sources/stacks/memory.h"

namespace gpuprof::stacks {
namespace {

// Enough for the headers and the build id, which tell two binaries apart.
constexpr size_t kHeadBytes = 1024;

struct Mapping {
  // "begin-end permissions offset device inode path"
  static std::optional<Mapping> In(absl::string_view line) {
    const std::vector<absl::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(absl::ByAnyChar("- "), 1));
    if (fields.size() < 2) return std::nullopt;
    const std::vector<absl::string_view> rest =
        absl::StrSplit(fields[1], absl::MaxSplits(' ', 5));
    Mapping mapping;
    if (rest.size() < 5 || !absl::SimpleHexAtoi(fields[0], &mapping.begin) ||
        !absl::SimpleHexAtoi(rest[0], &mapping.end) ||
        !absl::SimpleHexAtoi(rest[2], &mapping.offset)) {
      return std::nullopt;
    }
    mapping.executable = absl::StrContains(rest[1], 'x');
    if (rest.size() > 5) {
      mapping.path = absl::StripLeadingAsciiWhitespace(rest[5]);
    }
    return mapping;
  }

  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  bool executable = false;
  absl::string_view path;
};

template <typename Plain>
std::vector<Plain> ArrayAt(uint64_t address, size_t count) {
  const std::string bytes = ReadOwnMemory(address, count * sizeof(Plain));
  std::vector<Plain> items(bytes.size() / sizeof(Plain));
  bytes.copy(reinterpret_cast<char*>(items.data()),
             items.size() * sizeof(Plain));
  return items;
}

// Fails unless `mapping` is of a binary that the loader has put at `base`.
bool ReadHeaders(const Mapping& mapping, uint64_t base, Code& code) {
  constexpr size_t kMaxNoteBytes = 4096;
  const auto header = ArrayAt<Elf64_Ehdr>(base, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) {
    return false;
  }
  const auto segments =
      ArrayAt<Elf64_Phdr>(base + header[0].e_phoff, header[0].e_phnum);
  const auto first = absl::c_find_if(
      segments, [](const Elf64_Phdr& one) { return one.p_type == PT_LOAD; });
  if (first == segments.end()) return false;
  const uint64_t bias = base - (first->p_vaddr - first->p_offset);
  if (absl::c_none_of(segments, [&](const Elf64_Phdr& one) {
        return one.p_type == PT_LOAD && (one.p_flags & PF_X) != 0 &&
               bias + one.p_vaddr - one.p_offset ==
                   mapping.begin - mapping.offset;
      })) {
    return false;
  }
  code.bias = bias;
  for (const Elf64_Phdr& one : segments) {
    if (one.p_type == PT_GNU_EH_FRAME) code.frame_index = bias + one.p_vaddr;
    if (one.p_type != PT_NOTE || !code.build_id.empty()) continue;
    const std::string notes = ReadOwnMemory(
        bias + one.p_vaddr, std::min<size_t>(one.p_filesz, kMaxNoteBytes));
    code.build_id = std::string(common::BuildIdIn(notes, one.p_align));
  }
  return true;
}

// `bases` are where the file's start is mapped. Returns the right one, or zero.
uint64_t Identify(const Mapping& mapping, const std::vector<uint64_t>& bases,
                  Code& code) {
  const auto base = absl::c_find_if(
      bases, [&](uint64_t one) { return ReadHeaders(mapping, one, code); });
  if (base == bases.end()) return 0;
  absl::string_view path = mapping.path;
  const bool deleted = absl::ConsumeSuffix(&path, " (deleted)");
  code.path = std::string(path);
  struct stat file = {};
  if (code.build_id.empty() && !deleted &&
      stat(code.path.c_str(), &file) == 0) {
    code.build_id = format::StampOf(file);
  }
  return *base;
}

}  // namespace

uint32_t AddStack(absl::Span<const Address> stack, format::RecordChunk& chunk) {
  format::Frame frame;
  const Code* last = nullptr;
  for (size_t i = stack.size(); i-- > 0;) {
    const Code* code = stack[i].code.get();
    if (code == nullptr || code->path.empty()) {
      frame.binary = frame.build_id = format::kNoId;
    } else if (code != last) {
      frame.binary = chunk.Intern(code->path);
      frame.build_id = chunk.Intern(code->build_id);
    }
    last = code;
    frame.address = stack[i].value - (code == nullptr ? 0 : code->bias);
    frame.caller = chunk.AddFrame(frame);
  }
  return frame.caller;
}

CodeMap::Entry* CodeMap::EntryAt(uint64_t address) {
  const auto found = absl::c_partition_point(
      entries_,
      [address](const Entry& one) { return one.code->end <= address; });
  return found != entries_.end() && found->code->begin <= address ? &*found
                                                                  : nullptr;
}

void CodeMap::Reread() {
  // /proc/self has none once the main thread has ended.
  const std::string maps = common::ReadProcFile("/proc/thread-self/maps");
  std::vector<Entry> entries;
  absl::string_view file;
  std::vector<uint64_t> bases;
  size_t kept = 0;
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    const std::optional<Mapping> mapping = Mapping::In(line);
    if (!mapping) continue;
    if (!mapping->path.empty()) {
      if (std::exchange(file, mapping->path) != file) bases.clear();
      if (mapping->offset == 0) bases.push_back(mapping->begin);
    }
    if (!mapping->executable) continue;
    const Entry* known = EntryAt(mapping->begin);
    if (known != nullptr && !known->gone && known->line == line) {
      entries.push_back(*known);
      ++kept;
      continue;
    }
    Code code = {mapping->begin, mapping->end};
    const uint64_t base =
        mapping->path.empty() ? 0 : Identify(*mapping, bases, code);
    entries.push_back({std::make_shared<Code>(std::move(code)),
                       std::string(line), base, ReadOwnMemory(base, kHeadBytes),
                       batch_});
  }
  if (kept < entries_.size()) ++unloads_;
  entries_ = std::move(entries);
}

Address CodeMap::Find(uint64_t address) {
  Entry* entry = EntryAt(address);
  if (entry != nullptr && std::exchange(entry->checked_in, batch_) != batch_) {
    if (!entry->gone && ReadOwnMemory(entry->base, kHeadBytes) != entry->head) {
      // Whether this batch is of the old code or of the new is not known.
      entry->gone = true;
      ++unloads_;
    } else if (entry->gone) {
      entry = nullptr;
    }
  }
  if (entry == nullptr && common::NowNs() >= may_reread_ns_) {
    const int64_t start_ns = common::NowNs(CLOCK_THREAD_CPUTIME_ID);
    Reread();
    entry = EntryAt(address);
    // However many addresses are wild, they take at most 2% of a core.
    const int64_t cost_ns = common::NowNs(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    if (entry == nullptr) may_reread_ns_ = common::NowNs() + 50 * cost_ns;
  }
  return {entry == nullptr || entry->gone ? nullptr : entry->code, address};
}

}  // namespace gpuprof::stacks

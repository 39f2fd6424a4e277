// Finds the binary that contains a code address, so that call stacks can be
// unwound and later symbolized. It parses the process's memory map in /proc,
// and reads each binary's load bias, build id and .eh_frame_hdr address from
// the ELF headers in memory.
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
#include "common/clock/ticks.h"
#include "common/os/loaded_objects.h"
#include "common/os/proc_file.h"
#include "record/sources/stacks/memory.h"

namespace gpuprof::stacks {
namespace {

// Enough for the ELF headers and the build id, which distinguish two binaries.
constexpr size_t kHeadBytes = 1024;

// A line of /proc/self/maps.
struct Mapping {
  // Parses "begin-end permissions offset device inode path".
  static std::optional<Mapping> Parse(absl::string_view line) {
    const size_t dash = line.find('-');
    const std::vector<absl::string_view> rest =
        absl::StrSplit(line.substr(dash + 1), absl::MaxSplits(' ', 5));
    Mapping mapping;
    if (rest.size() < 5 ||
        !absl::SimpleHexAtoi(line.substr(0, dash), &mapping.begin) ||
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

// Copies `count` structs from `address`, or fewer if the memory ends earlier.
template <typename T>
std::vector<T> ReadArray(uint64_t address, size_t count) {
  const std::string bytes = ReadOwnMemory(address, count * sizeof(T));
  std::vector<T> items(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(items.data()), items.size() * sizeof(T));
  return items;
}

// Fills in `code` from the ELF headers at `base`. Returns false unless
// `mapping` is an executable segment of a binary that is loaded at `base`.
bool ReadHeaders(const Mapping& mapping, uint64_t base, CodeRegion& code) {
  constexpr size_t kMaxNoteBytes = 4096;
  const auto header = ReadArray<Elf64_Ehdr>(base, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0) {
    return false;
  }
  const auto segments =
      ReadArray<Elf64_Phdr>(base + header[0].e_phoff, header[0].e_phnum);
  const auto first = absl::c_find_if(
      segments, [](const Elf64_Phdr& phdr) { return phdr.p_type == PT_LOAD; });
  if (first == segments.end()) return false;
  // p_vaddr - p_offset is the virtual address of file offset 0, which is mapped
  // at `base`. The mapping matches a segment if both put offset 0 at the same
  // address.
  const uint64_t bias = base - (first->p_vaddr - first->p_offset);
  if (absl::c_none_of(segments, [&](const Elf64_Phdr& phdr) {
        return phdr.p_type == PT_LOAD && (phdr.p_flags & PF_X) != 0 &&
               bias + phdr.p_vaddr - phdr.p_offset ==
                   mapping.begin - mapping.offset;
      })) {
    return false;
  }
  code.bias = bias;
  for (const Elf64_Phdr& phdr : segments) {
    if (phdr.p_type == PT_GNU_EH_FRAME) code.eh_frame_hdr = bias + phdr.p_vaddr;
    if (phdr.p_type != PT_NOTE || !code.build_id.empty()) continue;
    const std::string notes = ReadOwnMemory(
        bias + phdr.p_vaddr, std::min<size_t>(phdr.p_filesz, kMaxNoteBytes));
    code.build_id = std::string(common::FindBuildId(notes, phdr.p_align));
  }
  return true;
}

// Fills in `code` for a file-backed mapping. `bases` are all addresses at which
// offset 0 of the file is mapped. Returns the base that `mapping` belongs to,
// or zero.
uint64_t IdentifyBinary(const Mapping& mapping,
                        const std::vector<uint64_t>& bases, CodeRegion& code) {
  const auto base = absl::c_find_if(
      bases, [&](uint64_t at) { return ReadHeaders(mapping, at, code); });
  if (base == bases.end()) return 0;
  absl::string_view path = mapping.path;
  const bool deleted = absl::ConsumeSuffix(&path, " (deleted)");
  code.path = std::string(path);
  struct stat file = {};
  if (code.build_id.empty() && !deleted &&
      stat(code.path.c_str(), &file) == 0) {
    code.build_id = format::FallbackBuildId(file);
  }
  return *base;
}

}  // namespace

uint32_t AddStack(absl::Span<const Address> stack, format::RecordChunk& chunk) {
  // Goes from the outermost frame inwards, so that each frame can refer to its
  // caller. The load bias is subtracted, so that each address is as in the
  // binary's symbol table.
  format::Frame frame;
  const CodeRegion* last = nullptr;
  for (size_t i = stack.size(); i-- > 0;) {
    if (const PythonLine* python = stack[i].python.get()) {
      frame.caller = chunk.AddFrame({.caller = frame.caller,
                                     .function = chunk.Intern(python->function),
                                     .line = chunk.Intern(python->line)});
      continue;
    }
    const CodeRegion* code = stack[i].code.get();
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
      [address](const Entry& entry) { return entry.code->end <= address; });
  return found != entries_.end() && found->code->begin <= address ? &*found
                                                                  : nullptr;
}

void CodeMap::Reread() {
  // /proc/self/maps is empty once the main thread has exited.
  const std::string maps = common::ReadProcFile("/proc/thread-self/maps");
  std::vector<Entry> entries;
  // The file that the most recently parsed lines map, and the addresses at
  // which its offset 0 is mapped. `kept` counts the cached entries that are
  // still valid.
  absl::string_view file;
  std::vector<uint64_t> bases;
  size_t kept = 0;
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    const std::optional<Mapping> mapping = Mapping::Parse(line);
    if (!mapping) continue;
    if (!mapping->path.empty()) {
      if (std::exchange(file, mapping->path) != file) bases.clear();
      if (mapping->offset == 0) bases.push_back(mapping->begin);
    }
    if (!mapping->executable) continue;
    const Entry* cached = EntryAt(mapping->begin);
    if (cached != nullptr && !cached->is_stale && cached->line == line) {
      entries.push_back(*cached);
      ++kept;
      continue;
    }
    CodeRegion code = {mapping->begin, mapping->end};
    const uint64_t base =
        mapping->path.empty() ? 0 : IdentifyBinary(*mapping, bases, code);
    entries.push_back({std::make_shared<CodeRegion>(std::move(code)),
                       std::string(line), base, ReadOwnMemory(base, kHeadBytes),
                       batch_});
  }
  if (kept < entries_.size()) ++unloads_;
  entries_ = std::move(entries);
}

Address CodeMap::Find(uint64_t address) {
  Entry* entry = EntryAt(address);
  if (entry != nullptr && std::exchange(entry->last_check, batch_) != batch_) {
    if (!entry->is_stale &&
        ReadOwnMemory(entry->base, kHeadBytes) != entry->head) {
      // The binary was unloaded or replaced. This batch may hold samples of
      // either the old or the new code, so its addresses stay unresolved.
      entry->is_stale = true;
      ++unloads_;
    } else if (entry->is_stale) {
      // Found stale in an earlier batch, so read the mappings again.
      entry = nullptr;
    }
  }
  if (entry == nullptr && common::NowNs() >= next_reread_ns_) {
    const int64_t start_ns = common::NowNs(CLOCK_THREAD_CPUTIME_ID);
    Reread();
    entry = EntryAt(address);
    // After a miss, wait 50 times as long as the reread took, so that invalid
    // addresses cost at most 2% of a core.
    const int64_t cost_ns = common::NowNs(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    if (entry == nullptr) next_reread_ns_ = common::NowNs() + 50 * cost_ns;
  }
  return {entry == nullptr || entry->is_stale ? nullptr : entry->code, address};
}

}  // namespace gpuprof::stacks

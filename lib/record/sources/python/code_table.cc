// Reads CPython's code objects: their names, and the tables that map bytecode
// to source lines. Objects/lnotab_notes.txt and InternalDocs/code_objects.md in
// CPython's source describe the two formats of those tables.
#include "record/sources/python/code_table.h"

#include <algorithm>
#include <cstring>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "record/sources/stacks/memory.h"

namespace gpuprof::python {
namespace {

using LineTable = std::vector<std::pair<int64_t, int>>;

// Offsets that all versions share: PyObject's type, the size of bytes and str,
// the contents of bytes, and the flags of str.
constexpr size_t kTypeOffset = 8;
constexpr size_t kSizeOffset = 16;
constexpr size_t kContentsOffset = 32;

template <typename Value>
Value FieldAt(absl::string_view object, size_t offset) {
  Value value = 0;
  if (offset + sizeof(value) <= object.size()) {
    std::memcpy(&value, &object[offset], sizeof(value));
  }
  return value;
}

std::string ReadBytesObject(uint64_t address) {
  constexpr uint64_t kMaxBytes = uint64_t{1} << 22;
  const auto size = FieldAt<uint64_t>(
      stacks::ReadOwnMemory(address, kContentsOffset), kSizeOffset);
  return size > kMaxBytes
             ? ""
             : stacks::ReadOwnMemory(address + kContentsOffset, size);
}

// Python 3.10 has pairs of a length and a change of line. Instructions without
// a line get the previous one, here and below.
LineTable ParseLinePairs(absl::string_view bytes, int line) {
  constexpr int8_t kNoLine = -128;
  LineTable table;
  int64_t end = 0;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const auto change = static_cast<int8_t>(bytes[1]);
    line += change == kNoLine ? 0 : change;
    table.emplace_back(end += static_cast<uint8_t>(bytes[0]), line);
  }
  return table;
}

// From 3.11 on, an entry begins with a byte that has its high bit set, a kind
// in the next four bits, and the number of instructions - 1 in the last three.
LineTable ParseLocations(absl::string_view bytes, int line) {
  constexpr int kFirstOneLineKind = 10;
  constexpr int kNoColumnsKind = 13;
  constexpr int kNoLocationKind = 15;
  LineTable table;
  int64_t end = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto first = static_cast<uint8_t>(bytes[i]);
    if (first < 0x80) continue;
    const int kind = first >> 3 & 15;
    if (kind >= kNoColumnsKind && kind != kNoLocationKind) {
      // A varint in groups of six bits, with the sign in its lowest bit.
      uint32_t value = 0;
      for (size_t at = i + 1, shift = 0; at < bytes.size() && shift < 24;
           ++at, shift += 6) {
        value |= static_cast<uint32_t>(bytes[at] & 63) << shift;
        if ((bytes[at] & 64) == 0) break;
      }
      line += static_cast<int>(value >> 1) * ((value & 1) != 0 ? -1 : 1);
    } else if (kind >= kFirstOneLineKind && kind < kNoColumnsKind) {
      line += kind - kFirstOneLineKind;
    }
    table.emplace_back(end += int64_t{2} * ((first & 7) + 1), line);
  }
  return table;
}

void AppendUtf8(uint32_t character, std::string& out) {
  const int more = character < 0x80      ? 0
                   : character < 0x800   ? 1
                   : character < 0x10000 ? 2
                                         : 3;
  constexpr uint8_t kLeadingBits[] = {0, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLeadingBits[more] | character >> (6 * more));
  for (int i = more - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | (character >> (6 * i) & 63));
  }
}

bool IsLibraryCode(absl::string_view path, absl::string_view function) {
  // Libraries generate functions with exec(). `python -c` has this path too.
  if (path == "<string>") return function != "<module>";
  constexpr absl::string_view kParts[] = {
      "/site-packages/",  "/dist-packages/", "/lib/python3",
      "/lib64/python3",   "<frozen ",        "/gpuprof/_",
      "/gpuprof/torch/_", "<eval_with_key>"};
  return absl::c_any_of(kParts, [path](absl::string_view part) {
    return absl::StrContains(path, part);
  });
}

// Keeps the folder only of files such as __init__.py.
std::string ShortFileName(absl::string_view path) {
  size_t slash = path.rfind('/');
  if (slash != absl::string_view::npos && slash > 0 &&
      absl::StartsWith(path.substr(slash), "/__")) {
    slash = path.rfind('/', slash - 1);
  }
  return std::string(path.substr(slash + 1));
}

}  // namespace

const std::string& OwnLineOf(const Stack& stack) {
  const auto own = absl::c_find_if(stack, [](const stacks::Address& frame) {
    return !frame.python->is_library;
  });
  return (own == stack.end() ? stack.front() : *own).python->line_in_function;
}

void CodeTable::BeginBatch() {
  constexpr size_t kMaxCodes = 8192;
  if (codes_.size() > kMaxCodes) codes_.clear();
  ++batch_;
}

// Returns "" unless the object is a compact str, as the compiler makes them.
std::string CodeTable::ReadText(uint64_t address) const {
  constexpr uint64_t kMaxCharacters = 4096;
  const Layout& layout = python_.layout();
  const std::string head = stacks::ReadOwnMemory(address, layout.ascii_text);
  // Two bits for `interned`, three for `kind`, and `compact` and `ascii`.
  const auto flags = FieldAt<uint8_t>(head, kContentsOffset);
  const size_t width = flags >> 2 & 7;
  const auto length = FieldAt<uint64_t>(head, kSizeOffset);
  if (FieldAt<uint64_t>(head, kTypeOffset) != python_.text_type() ||
      (flags & 32) == 0 || length > kMaxCharacters || width > 4) {
    return "";
  }
  if ((flags & 64) != 0) {
    return stacks::ReadOwnMemory(address + layout.ascii_text, length);
  }
  const std::string units =
      stacks::ReadOwnMemory(address + layout.compact_text, length * width);
  std::string text;
  for (size_t at = 0; at < units.size() && at + width <= units.size();
       at += width) {
    uint32_t character = 0;
    std::memcpy(&character, &units[at], width);
    AppendUtf8(character, text);
  }
  return text;
}

CodeTable::Code* CodeTable::CodeAt(uint64_t address) {
  const auto known = codes_.find(address);
  if (known != codes_.end() && known->second.last_check == batch_) {
    return &known->second;
  }
  const Layout& layout = python_.layout();
  const std::string object =
      stacks::ReadOwnMemory(address, layout.line_table + sizeof(uint64_t));
  if (FieldAt<uint64_t>(object, kTypeOffset) != python_.code_type()) {
    return nullptr;
  }
  const Identity identity = {FieldAt<uint64_t>(object, layout.file),
                             FieldAt<uint64_t>(object, layout.function),
                             FieldAt<uint64_t>(object, layout.line_table),
                             FieldAt<uint32_t>(object, layout.first_line)};
  const auto [file, function, line_table, first_line] = identity;
  Code& code = codes_[address];
  if (code.identity != identity) {
    const std::string path = ReadText(file);
    const std::string name = ReadText(function);
    const auto parse =
        layout.minor_version == 10 ? ParseLinePairs : ParseLocations;
    code = {.identity = identity,
            .function = name,
            .file = ShortFileName(path),
            .is_library = IsLibraryCode(path, name),
            .lines = parse(ReadBytesObject(line_table),
                           static_cast<int>(first_line & INT32_MAX / 2))};
  }
  code.last_check = batch_;
  return &code;
}

Stack CodeTable::Resolve(const RawStack& raw) {
  // A frame that has not started yet points just before its first instruction.
  constexpr int64_t kBeforeFirst = -2;
  Stack stack;
  stack.reserve(raw.size);
  for (const RawFrame& frame : raw.innermost_first()) {
    Code* const code = CodeAt(frame.code);
    if (code == nullptr || code->function.empty()) return {};
    const auto run = std::ranges::upper_bound(
        code->lines, frame.instruction, {}, &LineTable::value_type::first);
    if (run == code->lines.end() || frame.instruction < kBeforeFirst) return {};
    std::shared_ptr<const stacks::PythonLine>& line =
        code->by_line[run->second];
    if (line == nullptr) {
      const std::string place = absl::StrCat(code->file, ":", run->second);
      line = std::make_shared<stacks::PythonLine>(stacks::PythonLine{
          absl::StrCat(code->function, " (", code->file, ")"), place,
          absl::StrCat(place, " in ", code->function), code->is_library});
    }
    stack.push_back({.stack_pointer = frame.native_address, .python = line});
  }
  return stack;
}

}  // namespace gpuprof::python

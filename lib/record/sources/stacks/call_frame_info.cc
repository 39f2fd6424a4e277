#include "record/sources/stacks/call_frame_info.h"

#include <array>
#include <utility>

#include "record/sources/stacks/byte_cursor.h"
#include "record/sources/stacks/registers.h"

namespace gpuprof::stacks {
namespace {

// DWARF 5, section 6.4.2.
enum Instruction : uint8_t {
  kNothing = 0x00,
  kSetPlace = 0x01,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefine = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRemember = 0x0A,
  kRecall = 0x0B,
  kFrame = 0x0C,
  kFrameRegister = 0x0D,
  kFrameOffset = 0x0E,
  kFrameExpression = 0x0F,
  kExpression = 0x10,
  kSignedOffset = 0x11,
  kSignedFrame = 0x12,
  kSignedFrameOffset = 0x13,
  kValueOffset = 0x14,
  kSignedValueOffset = 0x15,
  kValueExpression = 0x16,
  kToggleSigning = 0x2D,
  kArgumentsSize = 0x2E,
  // These have their operand in the low six bits.
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xC0,
};

// The description that may cover `pc`, or zero.
uint64_t SearchIndex(uint64_t pc, uint64_t index, CachedMemory& memory) {
  // The one layout that linkers write: 32-bit numbers, from the index's start.
  const std::string head = memory.Read(index, 12);
  if (head.size() < 12 || head[0] != 1 || (head[1] & 7) != 3 || head[2] != 3 ||
      head[3] != 0x3B) {
    return 0;
  }
  const auto cell = [&](uint64_t row, uint64_t column) {
    const std::string bytes = memory.Read(index + 12 + 8 * row + 4 * column, 4);
    return index + ByteCursor(bytes).Fixed<int32_t>();
  };
  uint64_t low = 0;
  uint64_t high =
      ByteCursor(absl::string_view(head).substr(8)).Fixed<uint32_t>();
  while (low < high) {
    const uint64_t middle = (low + high) / 2;
    if (cell(middle, 0) <= pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low == 0 ? 0 : cell(low - 1, 1);
}

// What follows an entry's length.
std::string EntryAt(uint64_t address, CachedMemory& memory) {
  constexpr uint64_t kLongest = 1 << 20;
  const uint64_t size = ByteCursor(memory.Read(address, 4)).Fixed<uint32_t>();
  return memory.Read(address + 4, size > kLongest ? 0 : size);
}

// What several functions' descriptions share.
struct Common {
  explicit Common(ByteCursor& in) {
    if (in.Fixed<uint32_t>() != 0) in.Fail();
    const uint64_t version = in.Fixed<uint8_t>();
    const absl::string_view letters = in.Take(in.rest().find('\0'));
    in.Take(1);
    code_factor = in.Unsigned();
    data_factor = in.Signed();
    return_register = version == 1 ? in.Fixed<uint8_t>() : in.Unsigned();
    if (letters.empty()) return;
    if (letters[0] != 'z') in.Fail();
    has_extras = true;
    ByteCursor extras(in.Take(in.Unsigned()));
    for (const char letter : letters) {
      if (letter == 'R') encoding = extras.Fixed<uint8_t>();
      if (letter == 'P') extras.Number(extras.Fixed<uint8_t>());
      if (letter == 'L') extras.Take(1);
      of_signal |= letter == 'S';
    }
  }

  uint64_t code_factor = 0;
  uint64_t data_factor = 0;
  uint64_t return_register = 0;
  uint64_t encoding = 0;
  bool has_extras = false;
  bool of_signal = false;
};

// Runs a function's instructions as far as `pc`.
class Interpreter {
 public:
  Interpreter(const Common& common, uint64_t start, uint64_t pc)
      : common_(common), place_(start), pc_(pc) {}

  void Run(ByteCursor& in) {
    while (!in.done() && place_ <= pc_) Step(in);
  }
  void KeepAsInitial() { initial_ = state_; }

  FrameRules Finish() && {
    FrameRules rules = {
        .frame_address = std::move(state_.frame),
        .return_register = static_cast<uint32_t>(common_.return_register),
        .of_signal = common_.of_signal};
    for (uint32_t i = 0; i < kRegisters; ++i) {
      if (state_.registers[i].kind == Rule::kUnchanged) continue;
      rules.registers.emplace_back(std::move(state_.registers[i])).target = i;
    }
    return rules;
  }

 private:
  struct State {
    Rule frame;
    // The last takes those of vector registers, which do not matter.
    std::array<Rule, kRegisters + 1> registers;
  };

  static size_t Slot(uint64_t number) {
    return std::min<uint64_t>(number, kRegisters);
  }

  void Step(ByteCursor& in) {
    const uint64_t byte = in.Fixed<uint8_t>();
    const uint64_t low = byte & 0x3F;
    switch (byte >= kAdvance ? byte - low : byte) {
      case kNothing:
      case kToggleSigning:
        return;
      case kArgumentsSize:
        in.Unsigned();
        return;
      case kSetPlace:
        place_ = in.Pointer(common_.encoding);
        return;
      case kAdvance:
        return Advance(low);
      case kAdvance1:
        return Advance(in.Fixed<uint8_t>());
      case kAdvance2:
        return Advance(in.Fixed<uint16_t>());
      case kAdvance4:
        return Advance(in.Fixed<uint32_t>());
      case kOffset:
        return SetRegister(kOffsetExtended, Slot(low), in);
      case kRestore:
        return SetRegister(kRestoreExtended, Slot(low), in);
      case kRemember:
        if (remembered_.size() > kMaxRemembered) return in.Fail();
        return remembered_.push_back(state_);
      case kRecall:
        if (remembered_.empty()) return in.Fail();
        state_ = std::move(remembered_.back());
        return remembered_.pop_back();
      case kFrame:
      case kSignedFrame:
      case kFrameRegister:
      case kFrameOffset:
      case kSignedFrameOffset:
      case kFrameExpression:
        return SetFrame(byte, in);
      default:
        return SetRegister(byte, Slot(in.Unsigned()), in);
    }
  }

  void Advance(uint64_t steps) { place_ += steps * common_.code_factor; }

  void SetFrame(uint64_t instruction, ByteCursor& in) {
    Rule& frame = state_.frame;
    if (instruction == kFrameExpression) {
      frame.kind = Rule::kIsExpression;
      frame.expression = std::string(in.Take(in.Unsigned()));
      return;
    }
    if (instruction != kFrameOffset && instruction != kSignedFrameOffset) {
      frame.kind = Rule::kInRegister;
      frame.source = Slot(in.Unsigned());
    }
    if (instruction == kFrame || instruction == kFrameOffset) {
      frame.offset = in.Unsigned();
    } else if (instruction != kFrameRegister) {
      frame.offset = in.Signed() * common_.data_factor;
    }
  }

  void SetRegister(uint64_t instruction, size_t slot, ByteCursor& in) {
    Rule& rule = state_.registers[slot];
    const auto set_offset = [&](Rule::Kind kind, uint64_t steps) {
      rule = {.kind = kind, .offset = steps * common_.data_factor};
    };
    switch (instruction) {
      case kOffsetExtended:
        return set_offset(Rule::kAtOffset, in.Unsigned());
      case kSignedOffset:
        return set_offset(Rule::kAtOffset, in.Signed());
      case kValueOffset:
        return set_offset(Rule::kIsOffset, in.Unsigned());
      case kSignedValueOffset:
        return set_offset(Rule::kIsOffset, in.Signed());
      case kUndefine:
        return set_offset(Rule::kUndefined, 0);
      case kSameValue:
        return set_offset(Rule::kUnchanged, 0);
      case kRestoreExtended:
        rule = initial_.registers[slot];
        return;
      case kRegister:
        rule = {.kind = Rule::kInRegister,
                .source = static_cast<uint32_t>(Slot(in.Unsigned()))};
        return;
      case kExpression:
      case kValueExpression:
        rule = {.kind = instruction == kExpression ? Rule::kAtExpression
                                                   : Rule::kIsExpression,
                .expression = std::string(in.Take(in.Unsigned()))};
        return;
      default:
        return in.Fail();
    }
  }

  static constexpr size_t kMaxRemembered = 16;

  const Common& common_;
  uint64_t place_;
  uint64_t pc_;
  State state_;
  State initial_;
  std::vector<State> remembered_;
};

}  // namespace

std::optional<FrameRules> FrameRules::At(uint64_t pc, uint64_t index,
                                         CachedMemory& memory) {
  const uint64_t address = index == 0 ? 0 : SearchIndex(pc, index, memory);
  if (address == 0) return std::nullopt;
  const std::string own_bytes = EntryAt(address, memory);
  ByteCursor own(own_bytes, address + 4);
  const uint64_t common_address = address + 4 - own.Fixed<uint32_t>();
  const std::string common_bytes = EntryAt(common_address, memory);
  ByteCursor shared(common_bytes, common_address + 4);
  const Common common(shared);
  const uint64_t start = own.Pointer(common.encoding);
  if (pc - start >= own.Number(common.encoding) ||
      common.return_register >= kRegisters) {
    return std::nullopt;
  }
  if (common.has_extras) own.Take(own.Unsigned());
  Interpreter interpreter(common, start, pc);
  interpreter.Run(shared);
  interpreter.KeepAsInitial();
  interpreter.Run(own);
  if (!own.ok() || !shared.ok()) return std::nullopt;
  return std::move(interpreter).Finish();
}

}  // namespace gpuprof::stacks

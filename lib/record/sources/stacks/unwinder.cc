#include "record/sources/stacks/unwinder.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "record/sources/stacks/byte_cursor.h"

namespace gpuprof::stacks {
namespace {

// Of DWARF 5, section 2.5, those that compilers and the C library use here.
enum Operator : uint8_t {
  kLoad = 0x06,
  kByte = 0x08,
  kSignedByte = 0x09,
  kConstant = 0x10,
  kSignedConstant = 0x11,
  kAnd = 0x1A,
  kMinus = 0x1C,
  kTimes = 0x1E,
  kPlus = 0x22,
  kPlusConstant = 0x23,
  kShiftLeft = 0x24,
  kAtLeast = 0x2A,
  kFirstLiteral = 0x30,
  kFirstRegister = 0x70,
};

// Applies one frame's rules. After a failure its values are of no use.
class Stepper {
 public:
  Stepper(const Registers& registers, absl::string_view stack,
          uint64_t stack_address)
      : registers_(registers), stack_(stack), stack_address_(stack_address) {}

  std::optional<Registers> CallerBy(const FrameRules& rules) {
    frame_ = ValueOf(rules.frame_address);
    Registers caller = registers_;
    caller.values[kStackPointer] = frame_;
    for (const Rule& rule : rules.registers) {
      caller.values[rule.target] = ValueOf(rule);
    }
    // Arm may sign a return address in its upper bits.
    constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;
    caller.pc = caller.values[rules.return_register] & kAddressBits;
    return ok_ ? std::optional(caller) : std::nullopt;
  }

 private:
  uint64_t Fail() {
    ok_ = false;
    return 0;
  }

  uint64_t Load(uint64_t address) {
    const uint64_t offset = address - stack_address_;
    return offset < stack_.size() && stack_.size() - offset >= sizeof(uint64_t)
               ? ByteCursor(stack_.substr(offset)).Fixed<uint64_t>()
               : Fail();
  }

  uint64_t Register(uint64_t number) {
    return number < kRegisters ? registers_.values[number] : Fail();
  }

  uint64_t ValueOf(const Rule& rule) {
    switch (rule.kind) {
      case Rule::kUndefined:
        return 0;
      case Rule::kAtOffset:
        // An epilogue has popped it, and the copy has no red zone.
        if (frame_ + rule.offset < stack_address_) return Register(rule.target);
        return Load(frame_ + rule.offset);
      case Rule::kIsOffset:
        return frame_ + rule.offset;
      case Rule::kInRegister:
        return Register(rule.source) + rule.offset;
      case Rule::kAtExpression:
        return Load(Evaluate(rule.expression));
      case Rule::kIsExpression:
        return Evaluate(rule.expression);
      default:
        return Fail();
    }
  }

  uint64_t Evaluate(absl::string_view expression) {
    values_ = {frame_};
    ByteCursor in(expression);
    while (!in.done() && ok_) {
      const uint64_t result = Apply(in.Fixed<uint8_t>(), in);
      values_.push_back(result);
    }
    return in.ok() ? Pop() : Fail();
  }

  uint64_t Pop() {
    if (values_.empty()) return Fail();
    const uint64_t top = values_.back();
    values_.pop_back();
    return top;
  }

  uint64_t Apply(uint64_t code, ByteCursor& in) {
    constexpr uint64_t kInARow = 32;
    if (code - kFirstLiteral < kInARow) return code - kFirstLiteral;
    if (code - kFirstRegister < kInARow) {
      return Register(code - kFirstRegister) + in.Signed();
    }
    if (code == kByte) return in.Fixed<uint8_t>();
    if (code == kSignedByte) return in.Fixed<int8_t>();
    if (code == kConstant) return in.Unsigned();
    if (code == kSignedConstant) return in.Signed();
    const uint64_t right = Pop();
    switch (code) {
      case kLoad:
        return Load(right);
      case kPlusConstant:
        return right + in.Unsigned();
      case kAnd:
        return Pop() & right;
      case kMinus:
        return Pop() - right;
      case kTimes:
        return Pop() * right;
      case kPlus:
        return Pop() + right;
      case kShiftLeft:
        return Pop() << (right % 64);
      case kAtLeast:
        return static_cast<int64_t>(Pop() - right) >= 0 ? 1 : 0;
      default:
        return Fail();
    }
  }

  const Registers& registers_;
  absl::string_view stack_;
  uint64_t stack_address_;
  uint64_t frame_ = 0;
  std::vector<uint64_t> values_;
  bool ok_ = true;
};

bool IsOwn(const Code& code) {
  const auto here = reinterpret_cast<uint64_t>(&IsOwn);
  return code.begin <= here && here < code.end;
}

bool IsOutermost(const FrameRules& rules) {
  return absl::c_any_of(rules.registers, [&rules](const Rule& rule) {
    return rule.target == rules.return_register &&
           rule.kind == Rule::kUndefined;
  });
}

}  // namespace

const std::optional<FrameRules>& Unwinder::RulesAt(const Address& address) {
  constexpr size_t kMaxRules = 16'384;
  if (std::exchange(unloads_, code_.unloads()) != code_.unloads() ||
      rules_.size() > kMaxRules) {
    rules_.clear();
    memory_.Forget();
  }
  const auto [entry, added] = rules_.try_emplace(address.value);
  if (added) {
    entry->second =
        FrameRules::At(address.value, address.code->frame_index, memory_);
  }
  return entry->second;
}

Unwound Unwinder::Unwind(Registers registers, absl::string_view stack,
                         uint64_t stack_address) {
  Unwound out = {{code_.Find(registers.pc)}};
  while (out.stack.back().code != nullptr &&
         out.stack.size() < format::kMaxFrames) {
    const std::optional<FrameRules>& rules = RulesAt(out.stack.back());
    if (!rules) break;
    if (rules->of_signal) {
      out.in_own_handler |=
          out.stack.size() == 1 || IsOwn(*out.stack.end()[-2].code);
    }
    out.cut = !IsOutermost(*rules);
    if (!out.cut) break;
    const std::optional<Registers> caller =
        Stepper(registers, stack, stack_address).CallerBy(*rules);
    if (!caller ||
        (caller->pc == registers.pc &&
         caller->values[kStackPointer] == registers.values[kStackPointer])) {
      break;
    }
    registers = *caller;
    out.bytes = registers.values[kStackPointer] - stack_address;
    // A call returns to the instruction after it.
    Address address = code_.Find(registers.pc - (rules->of_signal ? 0 : 1));
    if (address.code == nullptr) break;
    out.stack.push_back(std::move(address));
  }
  return out;
}

}  // namespace gpuprof::stacks

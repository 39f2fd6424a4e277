// Unwinds the call stack of a CPU sample from a copy of the thread's registers
// and stack. For each frame, it looks up the DWARF unwind rules
// (call_frame_info.h), computes the canonical frame address (CFA), and recovers
// the caller's registers.
#include "record/sources/stacks/unwinder.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "common/os/gpuprof_copies.h"
#include "record/sources/stacks/byte_cursor.h"

namespace gpuprof::stacks {
namespace {

// The DWARF expression operators (DWARF 5, section 2.5) that compilers and the
// C library use in call frame information.
// NOLINTBEGIN(readability-identifier-naming)
enum Operator : uint8_t {
  DW_OP_deref = 0x06,
  DW_OP_const1u = 0x08,
  DW_OP_const1s = 0x09,
  DW_OP_constu = 0x10,
  DW_OP_consts = 0x11,
  DW_OP_and = 0x1A,
  DW_OP_minus = 0x1C,
  DW_OP_mul = 0x1E,
  DW_OP_plus = 0x22,
  DW_OP_plus_uconst = 0x23,
  DW_OP_shl = 0x24,
  DW_OP_ge = 0x2A,
  DW_OP_lit0 = 0x30,
  DW_OP_breg0 = 0x70,
};
// NOLINTEND(readability-identifier-naming)

// Unwinds one frame by applying its rules to the callee's registers. After an
// error `ok_` is false, and all computed values are meaningless.
class FrameStepper {
 public:
  FrameStepper(const Registers& registers, absl::string_view stack,
               uint64_t stack_address)
      : registers_(registers), stack_(stack), stack_address_(stack_address) {}

  // Returns the caller's registers, or nullopt if they cannot be recovered.
  std::optional<Registers> Step(const FrameRules& rules) {
    cfa_ = ValueOf(rules.cfa);
    Registers caller = registers_;
    caller.values[kStackPointer] = cfa_;
    for (const Rule& rule : rules.registers) {
      caller.values[rule.target] = ValueOf(rule);
    }
    // Strip the upper bits, which AArch64 uses for pointer authentication.
    constexpr uint64_t kAddressBits = (uint64_t{1} << 48) - 1;
    caller.pc = caller.values[rules.return_register] & kAddressBits;
    return ok_ ? std::optional(caller) : std::nullopt;
  }

 private:
  uint64_t Fail() {
    ok_ = false;
    return 0;
  }

  // Reads a word from the copy of the stack.
  uint64_t Load(uint64_t address) {
    const uint64_t offset = address - stack_address_;
    return offset < stack_.size() && stack_.size() - offset >= sizeof(uint64_t)
               ? ByteCursor(stack_.substr(offset)).Fixed<uint64_t>()
               : Fail();
  }

  uint64_t Register(uint64_t number) {
    return number < kNumRegisters ? registers_.values[number] : Fail();
  }

  uint64_t ValueOf(const Rule& rule) {
    switch (rule.kind) {
      case Rule::kUndefined:
        return 0;
      case Rule::kOffset:
        // If the save slot is below the stack pointer, an epilogue has already
        // restored the register. A stack copy from a perf ring buffer starts at
        // the stack pointer and lacks that slot, so the register's current
        // value is used.
        if (cfa_ + rule.offset < stack_address_) return Register(rule.target);
        return Load(cfa_ + rule.offset);
      case Rule::kValOffset:
        return cfa_ + rule.offset;
      case Rule::kRegister:
        return Register(rule.source) + rule.offset;
      case Rule::kExpression:
        return Load(Evaluate(rule.expression));
      case Rule::kValExpression:
        return Evaluate(rule.expression);
      default:
        return Fail();
    }
  }

  // Evaluates a DWARF expression. The operand stack starts with the CFA.
  uint64_t Evaluate(absl::string_view expression) {
    operands_ = {cfa_};
    ByteCursor in(expression);
    while (!in.done() && ok_) {
      operands_.push_back(Apply(in.Fixed<uint8_t>(), in));
    }
    return in.ok() ? Pop() : Fail();
  }

  uint64_t Pop() {
    if (operands_.empty()) return Fail();
    const uint64_t top = operands_.back();
    operands_.pop_back();
    return top;
  }

  // Executes one operator, and returns the value to push.
  uint64_t Apply(uint64_t op, ByteCursor& in) {
    // DW_OP_lit0 to lit31, and DW_OP_breg0 to breg31.
    constexpr uint64_t kRangeSize = 32;
    if (op - DW_OP_lit0 < kRangeSize) return op - DW_OP_lit0;
    if (op - DW_OP_breg0 < kRangeSize) {
      return Register(op - DW_OP_breg0) + in.Sleb128();
    }
    if (op == DW_OP_const1u) return in.Fixed<uint8_t>();
    if (op == DW_OP_const1s) return in.Fixed<int8_t>();
    if (op == DW_OP_constu) return in.Uleb128();
    if (op == DW_OP_consts) return in.Sleb128();
    const uint64_t right = Pop();
    switch (op) {
      case DW_OP_deref:
        return Load(right);
      case DW_OP_plus_uconst:
        return right + in.Uleb128();
      case DW_OP_and:
        return Pop() & right;
      case DW_OP_minus:
        return Pop() - right;
      case DW_OP_mul:
        return Pop() * right;
      case DW_OP_plus:
        return Pop() + right;
      case DW_OP_shl:
        return Pop() << (right % 64);
      case DW_OP_ge:
        return static_cast<int64_t>(Pop() - right) >= 0 ? 1 : 0;
      default:
        return Fail();
    }
  }

  const Registers& registers_;
  absl::string_view stack_;
  uint64_t stack_address_;
  uint64_t cfa_ = 0;  // The canonical frame address.
  std::vector<uint64_t> operands_;
  bool ok_ = true;
};

// Whether `code` is libgpuprof.so. With a static link, gpuprof's code cannot be
// told from the program's, and all of it counts as the program's.
bool IsGpuprofCode(const CodeRegion& code) {
  const auto here = reinterpret_cast<uint64_t>(&IsGpuprofCode);
  return code.begin <= here && here < code.end && !common::IsLinkedStatically();
}

// DWARF marks the outermost frame with an undefined return address.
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
    memory_.Clear();
  }
  const auto [entry, added] = rules_.try_emplace(address.value);
  if (added) {
    entry->second =
        FrameRules::At(address.value, address.code->eh_frame_hdr, memory_);
  }
  return entry->second;
}

UnwindResult Unwinder::Unwind(Registers registers, absl::string_view stack,
                              uint64_t stack_address) {
  UnwindResult out = {{code_.Find(registers.pc)}};
  out.stack[0].stack_pointer = registers.values[kStackPointer];
  while (out.stack.back().code != nullptr &&
         out.stack.size() < format::kMaxFrames) {
    const std::optional<FrameRules>& rules = RulesAt(out.stack.back());
    if (!rules) break;
    if (rules->is_signal_frame) {
      // A signal frame's callee is the handler. If there is no callee, the
      // sample hit the signal trampoline itself, which is assumed to be for
      // gpuprof's signal.
      out.in_own_handler |=
          out.stack.size() == 1 || IsGpuprofCode(*out.stack.end()[-2].code);
    }
    out.cut = !IsOutermost(*rules);
    if (!out.cut) break;
    const std::optional<Registers> caller =
        FrameStepper(registers, stack, stack_address).Step(*rules);
    // Stop if unwinding failed or made no progress.
    if (!caller ||
        (caller->pc == registers.pc &&
         caller->values[kStackPointer] == registers.values[kStackPointer])) {
      break;
    }
    registers = *caller;
    out.bytes = registers.values[kStackPointer] - stack_address;
    // A return address points past the call, so step back into the call
    // instruction. A signal frame gives the interrupted instruction itself.
    Address address =
        code_.Find(registers.pc - (rules->is_signal_frame ? 0 : 1));
    if (address.code == nullptr) break;
    address.stack_pointer = registers.values[kStackPointer];
    out.stack.push_back(std::move(address));
  }
  return out;
}

}  // namespace gpuprof::stacks

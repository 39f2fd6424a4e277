// Computes the unwind rules for one instruction address from a binary's DWARF
// call frame information. It finds the function's frame description entry (FDE)
// through .eh_frame_hdr, parses the common information entry (CIE) that the FDE
// refers to, and executes their instructions up to the address. The rules
// locate the caller's registers, mostly relative to the canonical frame address
// (CFA).
#include "record/sources/stacks/call_frame_info.h"

#include <array>
#include <utility>

#include "record/sources/stacks/byte_cursor.h"
#include "record/sources/stacks/registers.h"

namespace gpuprof::stacks {
namespace {

// The call frame instructions of DWARF 5, section 6.4.2, and two extensions.
// NOLINTBEGIN(readability-identifier-naming)
enum CfaOpcode : uint8_t {
  DW_CFA_nop = 0x00,
  DW_CFA_set_loc = 0x01,
  DW_CFA_advance_loc1 = 0x02,
  DW_CFA_advance_loc2 = 0x03,
  DW_CFA_advance_loc4 = 0x04,
  DW_CFA_offset_extended = 0x05,
  DW_CFA_restore_extended = 0x06,
  DW_CFA_undefined = 0x07,
  DW_CFA_same_value = 0x08,
  DW_CFA_register = 0x09,
  DW_CFA_remember_state = 0x0A,
  DW_CFA_restore_state = 0x0B,
  DW_CFA_def_cfa = 0x0C,
  DW_CFA_def_cfa_register = 0x0D,
  DW_CFA_def_cfa_offset = 0x0E,
  DW_CFA_def_cfa_expression = 0x0F,
  DW_CFA_expression = 0x10,
  DW_CFA_offset_extended_sf = 0x11,
  DW_CFA_def_cfa_sf = 0x12,
  DW_CFA_def_cfa_offset_sf = 0x13,
  DW_CFA_val_offset = 0x14,
  DW_CFA_val_offset_sf = 0x15,
  DW_CFA_val_expression = 0x16,
  DW_CFA_AARCH64_negate_ra_state = 0x2D,
  DW_CFA_GNU_args_size = 0x2E,
  // These have their operand in the low six bits.
  DW_CFA_advance_loc = 0x40,
  DW_CFA_offset = 0x80,
  DW_CFA_restore = 0xC0,
};
// NOLINTEND(readability-identifier-naming)

// Binary-searches the table in .eh_frame_hdr. Returns the address of the last
// frame description entry (FDE) that starts at or before `pc`, or zero. The
// caller must check that the FDE extends to `pc`.
uint64_t FindFde(uint64_t pc, uint64_t eh_frame_hdr, CachedMemory& memory) {
  // Accept only the layout that linkers write: version 1, a 4-byte pointer to
  // .eh_frame, a 4-byte count, and 4-byte entries relative to the section.
  // Masking with 7 accepts a signed or an unsigned pointer.
  const std::string header = memory.Read(eh_frame_hdr, 12);
  if (header.size() < 12 || header[0] != 1 ||
      (header[1] & 7) != DW_EH_PE_udata4 || header[2] != DW_EH_PE_udata4 ||
      header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    return 0;
  }
  // Column 0 is a function's start address, and column 1 the address of its
  // FDE.
  const auto cell = [&](uint64_t row, uint64_t column) {
    const uint64_t address = eh_frame_hdr + 12 + 8 * row + 4 * column;
    return eh_frame_hdr + ByteCursor(memory.Read(address, 4)).Fixed<int32_t>();
  };
  uint64_t low = 0;
  uint64_t high = ByteCursor(header.substr(8)).Fixed<uint32_t>();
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

// Returns the CIE or FDE at `address`, without its length field.
std::string ReadEntry(uint64_t address, CachedMemory& memory) {
  constexpr uint64_t kMaxEntryBytes = 1 << 20;
  const uint64_t size = ByteCursor(memory.Read(address, 4)).Fixed<uint32_t>();
  return memory.Read(address + 4, size > kMaxEntryBytes ? 0 : size);
}

// A common information entry (CIE), which several FDEs share.
struct Cie {
  // Parses the CIE's header and leaves `in` at the initial instructions.
  explicit Cie(ByteCursor& in) {
    if (in.Fixed<uint32_t>() != 0) in.Fail();  // The CIE id.
    const uint64_t version = in.Fixed<uint8_t>();
    const absl::string_view augmentation = in.Take(in.rest().find('\0'));
    in.Take(1);
    code_alignment = in.Uleb128();
    data_alignment = in.Sleb128();
    return_register = version == 1 ? in.Fixed<uint8_t>() : in.Uleb128();
    if (augmentation.empty()) return;
    if (augmentation[0] != 'z') in.Fail();
    has_augmentation_data = true;
    ByteCursor data(in.Take(in.Uleb128()));
    // R is the FDEs' pointer encoding and S marks a signal frame. The
    // personality routine (P) and the LSDA encoding (L) are skipped.
    for (const char letter : augmentation) {
      if (letter == 'R') encoding = data.Fixed<uint8_t>();
      if (letter == 'P') data.Number(data.Fixed<uint8_t>());
      if (letter == 'L') data.Take(1);
      is_signal_frame |= letter == 'S';
    }
  }

  uint64_t code_alignment = 0;
  uint64_t data_alignment = 0;
  uint64_t return_register = 0;
  uint64_t encoding = 0;  // The DW_EH_PE_* of the addresses in FDEs.
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
};

// Executes call frame instructions, from the function's start up to `pc`.
class CfiInterpreter {
 public:
  CfiInterpreter(const Cie& cie, uint64_t start, uint64_t pc)
      : cie_(cie), location_(start), pc_(pc) {}

  void Run(ByteCursor& in) {
    while (!in.done() && location_ <= pc_) Step(in);
  }
  // Call after the CIE's instructions. DW_CFA_restore returns to these rules.
  void SaveInitialRules() { initial_ = state_; }

  FrameRules Finish() && {
    FrameRules rules = {
        .cfa = std::move(state_.cfa),
        .return_register = static_cast<uint32_t>(cie_.return_register),
        .is_signal_frame = cie_.is_signal_frame};
    for (uint32_t i = 0; i < kNumRegisters; ++i) {
      if (state_.registers[i].kind == Rule::kSameValue) continue;
      rules.registers.emplace_back(std::move(state_.registers[i])).target = i;
    }
    return rules;
  }

 private:
  struct State {
    Rule cfa;
    // The extra element absorbs the rules for vector registers, which unwinding
    // does not need.
    std::array<Rule, kNumRegisters + 1> registers;
  };

  static size_t RuleIndex(uint64_t number) {
    return std::min<uint64_t>(number, kNumRegisters);
  }

  // Executes one instruction. DW_CFA_AARCH64_negate_ra_state needs no action,
  // because the unwinder always strips pointer authentication bits.
  void Step(ByteCursor& in) {
    const uint64_t byte = in.Fixed<uint8_t>();
    const uint64_t low = byte & 0x3F;
    switch (byte >= DW_CFA_advance_loc ? byte - low : byte) {
      case DW_CFA_nop:
      case DW_CFA_AARCH64_negate_ra_state:
        return;
      case DW_CFA_GNU_args_size:
        in.Uleb128();
        return;
      case DW_CFA_set_loc:
        location_ = in.Pointer(cie_.encoding);
        return;
      case DW_CFA_advance_loc:
        return Advance(low);
      case DW_CFA_advance_loc1:
        return Advance(in.Fixed<uint8_t>());
      case DW_CFA_advance_loc2:
        return Advance(in.Fixed<uint16_t>());
      case DW_CFA_advance_loc4:
        return Advance(in.Fixed<uint32_t>());
      case DW_CFA_offset:
        return SetRegister(DW_CFA_offset_extended, RuleIndex(low), in);
      case DW_CFA_restore:
        return SetRegister(DW_CFA_restore_extended, RuleIndex(low), in);
      case DW_CFA_remember_state:
        if (remembered_.size() > kMaxRemembered) return in.Fail();
        return remembered_.push_back(state_);
      case DW_CFA_restore_state:
        if (remembered_.empty()) return in.Fail();
        state_ = std::move(remembered_.back());
        return remembered_.pop_back();
      case DW_CFA_def_cfa:
      case DW_CFA_def_cfa_sf:
      case DW_CFA_def_cfa_register:
      case DW_CFA_def_cfa_offset:
      case DW_CFA_def_cfa_offset_sf:
      case DW_CFA_def_cfa_expression:
        return DefineCfa(byte, in);
      default:
        return SetRegister(byte, RuleIndex(in.Uleb128()), in);
    }
  }

  void Advance(uint64_t delta) { location_ += delta * cie_.code_alignment; }

  // Executes a DW_CFA_def_cfa* instruction, which sets the CFA's register, its
  // offset or both. The offsets of the _sf forms are signed, and in units of
  // the data alignment.
  void DefineCfa(uint64_t op, ByteCursor& in) {
    Rule& cfa = state_.cfa;
    if (op == DW_CFA_def_cfa_expression) {
      cfa.kind = Rule::kValExpression;
      cfa.expression = std::string(in.Take(in.Uleb128()));
      return;
    }
    if (op != DW_CFA_def_cfa_offset && op != DW_CFA_def_cfa_offset_sf) {
      cfa.kind = Rule::kRegister;
      cfa.source = RuleIndex(in.Uleb128());
    }
    if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset) {
      cfa.offset = in.Uleb128();
    } else if (op != DW_CFA_def_cfa_register) {
      cfa.offset = in.Sleb128() * cie_.data_alignment;
    }
  }

  void SetRegister(uint64_t op, size_t slot, ByteCursor& in) {
    Rule& rule = state_.registers[slot];
    const auto set_offset = [&](Rule::Kind kind, uint64_t factored) {
      rule = {.kind = kind, .offset = factored * cie_.data_alignment};
    };
    switch (op) {
      case DW_CFA_offset_extended:
        return set_offset(Rule::kOffset, in.Uleb128());
      case DW_CFA_offset_extended_sf:
        return set_offset(Rule::kOffset, in.Sleb128());
      case DW_CFA_val_offset:
        return set_offset(Rule::kValOffset, in.Uleb128());
      case DW_CFA_val_offset_sf:
        return set_offset(Rule::kValOffset, in.Sleb128());
      case DW_CFA_undefined:
        return set_offset(Rule::kUndefined, 0);
      case DW_CFA_same_value:
        return set_offset(Rule::kSameValue, 0);
      case DW_CFA_restore_extended:
        rule = initial_.registers[slot];
        return;
      case DW_CFA_register:
        rule = {.kind = Rule::kRegister,
                .source = static_cast<uint32_t>(RuleIndex(in.Uleb128()))};
        return;
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        rule = {.kind = op == DW_CFA_expression ? Rule::kExpression
                                                : Rule::kValExpression,
                .expression = std::string(in.Take(in.Uleb128()))};
        return;
      default:
        return in.Fail();
    }
  }

  static constexpr size_t kMaxRemembered = 16;

  const Cie& cie_;
  uint64_t location_;  // The address at which the current row starts.
  uint64_t pc_;
  State state_;
  State initial_;
  // The stack of DW_CFA_remember_state.
  std::vector<State> remembered_;
};

}  // namespace

std::optional<FrameRules> FrameRules::At(uint64_t pc, uint64_t eh_frame_hdr,
                                         CachedMemory& memory) {
  const uint64_t address =
      eh_frame_hdr == 0 ? 0 : FindFde(pc, eh_frame_hdr, memory);
  if (address == 0) return std::nullopt;
  const std::string fde_bytes = ReadEntry(address, memory);
  ByteCursor fde(fde_bytes, address + 4);
  // An FDE starts with the distance back to its CIE, followed by the start
  // address and the length of the code that it covers.
  const uint64_t cie_address = address + 4 - fde.Fixed<uint32_t>();
  const std::string cie_bytes = ReadEntry(cie_address, memory);
  ByteCursor cie_in(cie_bytes, cie_address + 4);
  const Cie cie(cie_in);
  const uint64_t start = fde.Pointer(cie.encoding);
  if (pc - start >= fde.Number(cie.encoding) ||
      cie.return_register >= kNumRegisters) {
    return std::nullopt;
  }
  if (cie.has_augmentation_data) fde.Take(fde.Uleb128());
  CfiInterpreter interpreter(cie, start, pc);
  interpreter.Run(cie_in);
  interpreter.SaveInitialRules();
  interpreter.Run(fde);
  if (!fde.ok() || !cie_in.ok()) return std::nullopt;
  return std::move(interpreter).Finish();
}

}  // namespace gpuprof::stacks

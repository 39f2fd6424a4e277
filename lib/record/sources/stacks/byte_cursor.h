// Decodes the integer and pointer encodings of DWARF and .eh_frame from a copy
// of memory, for the stack unwinder.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_BYTE_CURSOR_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_BYTE_CURSOR_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuprof::stacks {

// The pointer encodings of .eh_frame. The low four bits give the number format,
// and the next three what the number is relative to.
// NOLINTBEGIN(readability-identifier-naming)
enum PointerEncoding : uint8_t {
  DW_EH_PE_uleb128 = 0x01,
  DW_EH_PE_udata2 = 0x02,
  DW_EH_PE_udata4 = 0x03,
  DW_EH_PE_sleb128 = 0x09,
  DW_EH_PE_sdata2 = 0x0A,
  DW_EH_PE_sdata4 = 0x0B,
  DW_EH_PE_pcrel = 0x10,
  DW_EH_PE_datarel = 0x30,
};
// NOLINTEND(readability-identifier-naming)

// Each read consumes its bytes. Reading past the end yields zeros and makes
// ok() false, so callers need to check only once.
class ByteCursor {
 public:
  // `address` is the original address of `bytes`, for DW_EH_PE_pcrel pointers.
  explicit ByteCursor(absl::string_view bytes, uint64_t address = 0)
      : rest_(bytes), end_address_(address + bytes.size()) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool done() const { return rest_.empty() || !ok_; }
  [[nodiscard]] absl::string_view rest() const { return rest_; }
  void Fail() { ok_ = false; }

  absl::string_view Take(uint64_t size) {
    if (size > rest_.size()) Fail();
    const absl::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Reads a fixed-size integer. A signed type is sign-extended to 64 bits.
  template <typename Integer>
  uint64_t Fixed() {
    Integer value = 0;
    Take(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return static_cast<uint64_t>(value);  // NOLINT(*-signed-char-misuse)
  }
  uint64_t Uleb128() { return Leb128(/*is_signed=*/false); }
  uint64_t Sleb128() { return Leb128(/*is_signed=*/true); }

  // Reads a pointer. Only absolute and DW_EH_PE_pcrel encodings are supported.
  uint64_t Pointer(uint64_t encoding) {
    const uint64_t relative_to = encoding & 0x70;
    if (relative_to > DW_EH_PE_pcrel) Fail();
    const uint64_t base = relative_to == 0 ? 0 : end_address_ - rest_.size();
    return base + Number(encoding);
  }
  // Reads a number in the format of `encoding`, without adding a base address.
  uint64_t Number(uint64_t encoding) {
    switch (encoding & 0x0F) {
      case DW_EH_PE_uleb128:
        return Uleb128();
      case DW_EH_PE_udata2:
        return Fixed<uint16_t>();
      case DW_EH_PE_udata4:
        return Fixed<uint32_t>();
      case DW_EH_PE_sleb128:
        return Sleb128();
      case DW_EH_PE_sdata2:
        return Fixed<int16_t>();
      case DW_EH_PE_sdata4:
        return Fixed<int32_t>();
      default:  // DW_EH_PE_absptr, udata8 and sdata8.
        return Fixed<uint64_t>();
    }
  }

 private:
  uint64_t Leb128(bool is_signed) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = Fixed<uint8_t>();
      value |= (byte & 0x7F) << shift;
      if (byte >= 0x80) continue;
      // Bit 6 of the last byte is the sign. From shift 57 on, no bits are left
      // to extend it into.
      const bool negative = is_signed && byte >= 0x40 && shift < 57;
      return negative ? value | UINT64_MAX << (shift + 7) : value;
    }
    Fail();
    return 0;
  }

  absl::string_view rest_;
  uint64_t end_address_;
  bool ok_ = true;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_BYTE_CURSOR_H_

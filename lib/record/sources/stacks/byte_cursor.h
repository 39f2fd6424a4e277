// Reads DWARF's encodings from a copy of memory. Past the end it gives zeros.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_BYTE_CURSOR_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_BYTE_CURSOR_H_

#include <cstdint>

#include "absl/strings/string_view.h"

namespace gpuprof::stacks {

class ByteCursor {
 public:
  // `address` is where the bytes came from.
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

  // A signed one keeps its sign.
  template <typename Integer>
  uint64_t Fixed() {
    Integer value = 0;
    Take(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
    return static_cast<uint64_t>(value);  // NOLINT(*-signed-char-misuse)
  }
  uint64_t Unsigned() { return Variable(/*has_sign=*/false); }
  uint64_t Signed() { return Variable(/*has_sign=*/true); }

  // `encoding` is one of DW_EH_PE_*: absolute, or from its own address.
  uint64_t Pointer(uint64_t encoding) {
    const uint64_t relative_to = encoding & 0x70;
    if (relative_to > 0x10) Fail();
    const uint64_t base = relative_to == 0 ? 0 : end_address_ - rest_.size();
    return base + Number(encoding);
  }
  uint64_t Number(uint64_t encoding) {
    switch (encoding & 0x0F) {
      case 0x01:
        return Unsigned();
      case 0x02:
        return Fixed<uint16_t>();
      case 0x03:
        return Fixed<uint32_t>();
      case 0x09:
        return Signed();
      case 0x0A:
        return Fixed<int16_t>();
      case 0x0B:
        return Fixed<int32_t>();
      default:
        return Fixed<uint64_t>();
    }
  }

 private:
  uint64_t Variable(bool has_sign) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = Fixed<uint8_t>();
      value |= (byte & 0x7F) << shift;
      if (byte >= 0x80) continue;
      const bool negative = has_sign && byte >= 0x40 && shift < 57;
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

// Saves the encoder's state as bytes for the journal, and restores it after a
// crash. A class lists its members once, in a method Serialize(archive) that
// serves both directions. The bytes are in the machine's own layout, because
// they never leave the machine.
#ifndef GPUPROF_LIB_RECORD_ENCODER_BYTE_ARCHIVE_H_
#define GPUPROF_LIB_RECORD_ENCODER_BYTE_ARCHIVE_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

class ByteArchive {
 public:
  // Appends to `out`.
  static ByteArchive Saving(std::string& out) { return {&out, {}}; }
  // Reads from `in`, which may be damaged.
  static ByteArchive Loading(absl::string_view in) { return {nullptr, in}; }

  [[nodiscard]] bool is_loading() const { return out_ == nullptr; }
  // False if the input was too short.
  [[nodiscard]] bool ok() const { return ok_; }

  void operator()(auto&... values) { (Transfer(values), ...); }

 private:
  ByteArchive(std::string* out, absl::string_view in) : out_(out), in_(in) {}

  template <typename T>
  void Transfer(T& value) {
    if constexpr (requires { value.Serialize(*this); }) {
      value.Serialize(*this);
    } else if constexpr (requires { value.resize(0); }) {
      uint64_t size = value.size();
      Transfer(size);
      // Each element takes at least one byte.
      ok_ = ok_ && (!is_loading() || size <= in_.size());
      value.resize(ok_ ? size : 0);
      if constexpr (std::is_same_v<T, std::string>) {
        TransferBytes(value.data(), value.size());
      } else {
        for (auto& element : value) Transfer(element);
      }
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      TransferBytes(&value, sizeof(value));
    }
  }

  void TransferBytes(void* data, size_t size) {
    if (!is_loading()) {
      out_->append(static_cast<const char*>(data), size);
    } else if (size <= in_.size()) {
      std::memcpy(data, in_.data(), size);
      in_.remove_prefix(size);
    } else {
      ok_ = false;
    }
  }

  std::string* out_;
  absl::string_view in_;
  bool ok_ = true;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_BYTE_ARCHIVE_H_

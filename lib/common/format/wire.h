// A minimal protobuf encoder, with just the features that proto/trace.proto
// needs. The recorder cannot link libprotobuf, which would clash with the host
// program's own copy.
#ifndef GPUPROF_LIB_COMMON_FORMAT_WIRE_H_
#define GPUPROF_LIB_COMMON_FORMAT_WIRE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace gpuprof::format {

inline constexpr size_t kMaxVarintBytes = 10;

// Writes at most kMaxVarintBytes to `out`, and returns the end of the varint.
inline char* PutVarint(uint64_t value, char* out) {
  while (value >= 0x80) {
    *out++ = static_cast<char>(value | 0x80);
    value >>= 7;
  }
  *out++ = static_cast<char>(value);
  return out;
}

inline void AppendVarint(uint64_t value, std::string& out) {
  while (value >= 0x80) {
    out.push_back(static_cast<char>(value | 0x80));
    value >>= 7;
  }
  out.push_back(static_cast<char>(value));
}

// Removes a varint from the front of `column`, and returns it.
inline uint64_t TakeVarint(absl::string_view& column) {
  uint64_t value = 0;
  for (int shift = 0; !column.empty() && shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(column.front());
    column.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  return value;
}

// Appends a little-endian fixed64.
inline void AppendFixed(uint64_t bits, std::string& out) {
  for (int byte = 0; byte < 8; ++byte) {
    out.push_back(static_cast<char>(bits >> 8 * byte));
  }
}

// Protobuf's zigzag encoding, in which sint32 and sint64 values are stored.
inline uint64_t ZigZag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^
         static_cast<uint64_t>(value >> 63);
}

// Delta-encodes the values of one sint64 column.
class Delta {
 public:
  // Returns ZigZag(value - previous value).
  uint64_t Next(int64_t value) {
    return ZigZag(value - std::exchange(previous_, value));
  }

 private:
  int64_t previous_ = 0;
};

// Builds a serialized protobuf message. As in proto3, fields that are zero or
// empty are omitted, except by the methods whose names start with Present.
class Message {
 public:
  // Appends a varint field.
  Message& Number(int field, uint64_t value) {
    return value == 0 ? *this : PresentNumber(field, value);
  }
  Message& Flag(int field, bool value) { return Number(field, value ? 1 : 0); }
  // For an `optional` field, which is written even if it is zero.
  Message& PresentNumber(int field, uint64_t value) {
    AppendVarint(static_cast<uint64_t>(field) << 3, bytes_);
    AppendVarint(value, bytes_);
    return *this;
  }

  // Appends a fixed64, or the bits of a double.
  Message& Fixed(int field, uint64_t bits) {
    AppendVarint(static_cast<uint64_t>(field) << 3 | 1, bytes_);
    AppendFixed(bits, bytes_);
    return *this;
  }

  // Appends a string, a packed column or a nested message.
  Message& Bytes(int field, absl::string_view value) {
    return value.empty() ? *this : PresentBytes(field, value);
  }
  // For an element of a repeated field, which is written even if it is empty.
  Message& PresentBytes(int field, absl::string_view value) {
    bytes_.append(Key(field, value.size())).append(value.data(), value.size());
    return *this;
  }

  // Appends a nested message that consists of `head` followed by `columns`,
  // whose field numbers count up from `first`. The columns may be large, so
  // they are copied only once.
  Message& Nested(int field, const Message& head, int first,
                  std::initializer_list<absl::string_view> columns) {
    size_t size = head.bytes().size();
    int number = first;
    for (const absl::string_view column : columns) {
      if (!column.empty()) {
        size += Key(number, column.size()).size() + column.size();
      }
      ++number;
    }
    bytes_.append(Key(field, size)).append(head.bytes());
    for (const absl::string_view column : columns) Bytes(first++, column);
    return *this;
  }

  void Append(const Message& fields) { bytes_.append(fields.bytes_); }

  // Empties the message, and keeps its memory.
  void Clear() { bytes_.clear(); }

  // Returns the tag and the length that precede a length-delimited field.
  static std::string Key(int field, size_t size) {
    std::string key;
    AppendVarint(static_cast<uint64_t>(field) << 3 | 2, key);
    AppendVarint(size, key);
    return key;
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Builds one packed repeated field of varints.
class VarintColumn {
 public:
  // Returns the encoded size of `value`, in bytes.
  [[gnu::always_inline]] size_t Add(uint64_t value) {
    if (buffer_.size() - used_ < kMaxVarintBytes) [[unlikely]] {
      buffer_.resize(2 * buffer_.size() + kMaxVarintBytes);
    }
    char* const start = buffer_.data() + used_;
    const size_t size = PutVarint(value, start) - start;
    used_ += size;
    return size;
  }

  [[nodiscard]] absl::string_view bytes() const {
    return {buffer_.data(), used_};
  }

 private:
  std::string buffer_;
  size_t used_ = 0;
};

// Builds `kCount` packed columns, a row at a time.
template <size_t kCount>
class Columns {
 public:
  // Returns the encoded size of the row, in bytes.
  template <typename... Values>
  size_t AddRow(Values... values) {
    static_assert(sizeof...(values) == kCount);
    const std::array<uint64_t, kCount> row = {static_cast<uint64_t>(values)...};
    size_t added = 0;
    for (size_t i = 0; i < kCount; ++i) added += columns_[i].Add(row[i]);
    return added;
  }

  // Appends the columns to `message`, as consecutive fields from `first_field`.
  [[nodiscard]] Message Encode(int first_field = 1,
                               Message message = {}) const {
    for (const VarintColumn& column : columns_) {
      message.Bytes(first_field++, column.bytes());
    }
    return message;
  }

 private:
  std::array<VarintColumn, kCount> columns_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_WIRE_H_

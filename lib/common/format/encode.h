// Encodes structs that are declared with GPUPROF_FIELD, either as one protobuf
// message each, or as the rows of a table with one packed field per column.
//
// fields.h defines GPUPROF_FIELD, ForEachField and the flags such as kPlusOne.
#ifndef GPUPROF_LIB_COMMON_FORMAT_ENCODE_H_
#define GPUPROF_LIB_COMMON_FORMAT_ENCODE_H_

#include <array>
#include <string>

#include "common/format/fields.h"
#include "common/format/ids.h"
#include "common/format/wire.h"

namespace gpuprof::format {

// Returns the varint that represents `value` in the file.
template <typename Field, typename Value>
uint64_t StoredValue(Field field, const Value& value) {
  if constexpr (std::is_same_v<Value, NameId>) {
    return StoredValue(field, value.index());
  } else if constexpr (Optional<Value>) {
    return value ? StoredValue(field, *value) : 0;
  } else if constexpr (Field::Is(kPlusOne)) {
    return static_cast<Value>(value + 1);  // kNoId wraps around to 0.
  } else if constexpr (Field::Is(kZigZag)) {
    return ZigZag(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

// Appends the fields of `record` to `out`.
template <typename Record>
Message EncodeFields(const Record& record, Message out = {}) {
  ForEachField(record, [&out]<typename Field, typename Value>(
                           Field field, const Value& value, auto... /*get*/) {
    if constexpr (std::is_same_v<Value, std::string>) {
      out.Bytes(Field::kNumber, value);
    } else if constexpr (requires { value.begin(); }) {
      for (const auto& item : value) {
        out.PresentBytes(Field::kNumber, EncodeFields(item).bytes());
      }
    } else if constexpr (OptionalMessage<Value>) {
      if (value) out.PresentBytes(Field::kNumber, EncodeFields(*value).bytes());
    } else if constexpr (Optional<Value>) {
      if (value) out.PresentNumber(Field::kNumber, StoredValue(field, value));
    } else if constexpr (Field::Is(kFixed64)) {
      out.Fixed(Field::kNumber, value);
    } else {
      out.Number(Field::kNumber, StoredValue(field, value));
    }
  });
  return out;
}

// Builds the columns of one table, a row at a time.
class TableEncoder {
 public:
  [[gnu::flatten]] void Add(const auto& record) {
    ForEachField(record,
                 [this](auto field, const auto& value, auto... /*get*/) {
                   columns_[field.kNumber].Add(StoredValue(field, value));
                 });
  }

  // Appends the columns to `out`.
  [[nodiscard]] Message Encode(Message out = {}) const {
    for (int number = 1; number <= kMaxFieldNumber; ++number) {
      out.Bytes(number, columns_[number].bytes());
    }
    return out;
  }

 private:
  std::array<VarintColumn, kMaxFieldNumber + 1> columns_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_ENCODE_H_

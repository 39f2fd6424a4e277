// Fills structs that are declared with GPUPROF_FIELD from protobuf's generated
// classes. It is the counterpart of common/format/encode.h.
#ifndef GPUPROF_LIB_READER_NATIVE_DECODE_H_
#define GPUPROF_LIB_READER_NATIVE_DECODE_H_

#include <type_traits>

#include "common/format/fields.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::native {

// Converts one stored number. An enum value from a later version of the format
// becomes the enum's first value.
template <typename Value>
Value DecodeNumber(const auto& stored) {
  if constexpr (std::is_enum_v<Value>) {
    return EnumFromNumber(stored, Value::kLast);
  } else {
    return static_cast<Value>(stored);
  }
}

// Decodes a message that is not a table, such as proto::Process.
template <typename Record>
Record DecodeMessage(const auto& message) {
  Record record;
  ForEachField(record, [&]<typename Value>(auto /*field*/, Value& value,
                                           auto get, auto has) {
    if constexpr (format::OptionalMessage<Value>) {
      if (has(message)) {
        value = DecodeMessage<typename Value::value_type>(get(message));
      }
    } else if constexpr (format::Optional<Value>) {
      if (has(message)) value = get(message);
    } else if constexpr (requires { value.emplace_back(); }) {
      for (const auto& item : get(message)) {
        value.push_back(DecodeMessage<typename Value::value_type>(item));
      }
    } else {
      value = DecodeNumber<Value>(get(message));
    }
  });
  return record;
}

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_DECODE_H_

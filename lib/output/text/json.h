// A typed interface to RapidJSON's Writer, for all JSON that gpuprof writes.
// A string is always escaped as text. Only a json::Encoded is copied verbatim,
// so a name from a trace cannot be mistaken for JSON.
#ifndef GPUPROF_LIB_OUTPUT_TEXT_JSON_H_
#define GPUPROF_LIB_OUTPUT_TEXT_JSON_H_

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <functional>
#include <string>

#include "analysis/framework/table.h"

namespace gpuprof::output::json {

// One complete JSON value that has already been encoded.
struct Encoded {
  std::string text = "null";
};

// Encodes one value at a time. Reusing a Writer reuses its buffer.
class Writer {
 public:
  // The type of `value` selects the encoding:
  //   string            text; bytes that are not UTF-8 are written as \xNN
  //   integer           exact, up to 128 bits
  //   double            the shortest digits that parse to the same value; null
  //                     for NaN and the infinities
  //   analysis::Cell    the value that the cell holds; null if it is Missing
  //   container         an array of its elements
  template <typename T>
  Writer& Write(const T& value) {
    if constexpr (std::is_same_v<T, analysis::Cell>) {
      std::visit([&](const auto& held) { Write(held); }, value);
    } else if constexpr (std::is_same_v<T, Encoded>) {
      WriteVerbatim(value.text);
    } else if constexpr (std::is_convertible_v<T, absl::string_view>) {
      WriteText(value);
    } else if constexpr (std::is_same_v<T, analysis::Missing>) {
      WriteVerbatim("null");
    } else if constexpr (std::is_same_v<T, bool>) {
      WriteVerbatim(value ? "true" : "false");
    } else if constexpr (std::is_floating_point_v<T>) {
      WriteDouble(value);
    } else if constexpr (std::is_convertible_v<T, analysis::WideInt>) {
      WriteInteger(value);
    } else {
      WriteArray(value, std::identity());
    }
    return *this;
  }

  // Writes the array of transform(item), for each of `items` in order.
  Writer& WriteArray(const auto& items, auto transform) {
    StartArray();
    for (const auto& item : items) Write(transform(item));
    EndArray();
    return *this;
  }

  // Returns the value that was written, and resets the writer.
  Encoded Take();

 private:
  friend class Object;

  // Only json.cc calls RapidJSON, because that file alone is built without the
  // pointer-overflow sanitizer, which RapidJSON 1.1.0 would trigger.
  void StartArray();
  void EndArray();
  void WriteVerbatim(absl::string_view json);
  void WriteText(absl::string_view bytes);
  void WriteDouble(double value);
  void WriteInteger(analysis::WideInt value);

  rapidjson::StringBuffer buffer_;
  rapidjson::Writer<rapidjson::StringBuffer> writer_{buffer_};
};

// Builds a JSON object: Object().Add("rank", 3).Add("host", name).Finish().
// Code that writes an object per event should keep one Object and reuse it.
class Object {
 public:
  Object();

  // `value` may have any type that Writer::Write accepts.
  Object& Add(absl::string_view key, const auto& value) {
    out_.Write(key).Write(value);
    return *this;
  }

  // Returns the object, and starts a new, empty one.
  Encoded Finish();

 private:
  Writer out_;
};

// Returns the array of transform(item), for each of `items` in order.
Encoded Array(const auto& items, auto transform) {
  return Writer().WriteArray(items, transform).Take();
}

}  // namespace gpuprof::output::json

#endif  // GPUPROF_LIB_OUTPUT_TEXT_JSON_H_

// The parts of json::Writer and json::Object that call RapidJSON. They add what
// RapidJSON lacks: escaping of invalid UTF-8, 128-bit integers, and the
// shortest form of a double.
#include "output/text/json.h"

#include <charconv>
#include <cmath>

#include "absl/algorithm/container.h"
#include "output/text/escape.h"

namespace gpuprof::output::json {

void Writer::StartArray() { writer_.StartArray(); }
void Writer::EndArray() { writer_.EndArray(); }

void Writer::WriteVerbatim(absl::string_view json) {
  // RapidJSON uses the type only to assert that keys are strings.
  // Its own loop copies byte by byte, so it writes only the separator here.
  writer_.RawValue("", 0, rapidjson::kNullType);
  absl::c_copy(json, buffer_.Push(json.size()));
}

void Writer::WriteText(absl::string_view bytes) {
  // Nearly all text needs neither validation nor escaping.
  unsigned special = 0;
  for (const char byte : bytes) {
    special |= static_cast<unsigned>(static_cast<signed char>(byte) < ' ') |
               static_cast<unsigned>(byte == '"') |
               static_cast<unsigned>(byte == '\\');
  }
  if (special == 0) {
    writer_.RawValue("\"", 1, rapidjson::kStringType);
    *absl::c_copy(bytes, buffer_.Push(bytes.size() + 1)) = '"';
    return;
  }
  const std::string valid = ValidUtf8(bytes);
  writer_.String(valid.data(), valid.size());
}

void Writer::WriteDouble(double value) {
  if (!std::isfinite(value)) return WriteVerbatim("null");
  // RapidJSON's Double() does not always find the shortest digits, and it
  // writes 4 as 4.0.
  char digits[32];
  const char* end = std::to_chars(digits, std::end(digits), value).ptr;
  WriteVerbatim({digits, static_cast<size_t>(end - digits)});
}

void Writer::WriteInteger(analysis::WideInt value) {
  const auto narrow = static_cast<int64_t>(value);
  if (narrow != value) return WriteVerbatim(analysis::DecimalText(value));
  writer_.Int64(narrow);
}

Encoded Writer::Take() {
  Encoded value = {{buffer_.GetString(), buffer_.GetSize()}};
  buffer_.Clear();
  writer_.Reset(buffer_);
  return value;
}

Object::Object() { out_.writer_.StartObject(); }

Encoded Object::Finish() {
  out_.writer_.EndObject();
  Encoded object = out_.Take();
  out_.writer_.StartObject();
  return object;
}

}  // namespace gpuprof::output::json

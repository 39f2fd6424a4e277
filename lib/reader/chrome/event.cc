#include "reader/chrome/event.h"

#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"

namespace gpuprof::reader::chrome {
namespace {

// Times since 1970 need 61 bits of nanoseconds. A long double has 64, and a
// double only 53.
std::optional<int64_t> ReadMicroseconds(JsonScanner& json, int bits) {
  thread_local std::string text;
  json.Text(text);
  char* end = nullptr;
  const long double ns = std::strtold(text.c_str(), &end) * 1000;
  const bool possible = std::abs(ns) < std::ldexp(1.0L, bits);
  if (text.empty() || *end != '\0' || !possible) return std::nullopt;
  return std::llround(ns);
}

void ReadExtent(JsonScanner& json, std::array<uint32_t, 3>& extent) {
  size_t axis = 0;
  json.Array([&] {
    const int64_t size = ReadInteger(json).value_or(0);
    if (axis < extent.size()) extent[axis++] = size;
  });
}

void ReadArgument(JsonScanner& json, absl::string_view key, Event& event) {
  Event::Arguments& out = event.arguments;
  if (key == "correlation") {
    out.correlation = ReadInteger(json).value_or(0);
  } else if (key == "device" || key == "inDevice") {
    out.device = ReadInteger(json);
  } else if (key == "context" || key == "inContext") {
    out.context = ReadInteger(json);
  } else if (key == "stream") {
    out.stream = ReadInteger(json);
  } else if (key == "fromDevice") {
    out.from_device = ReadInteger(json);
  } else if (key == "toDevice") {
    out.to_device = ReadInteger(json);
  } else if (key == "bytes") {
    out.bytes = ReadInteger(json);
  } else if (key == "registers per thread") {
    out.registers = ReadInteger(json).value_or(0);
  } else if (key == "shared memory") {
    out.shared_bytes = ReadInteger(json).value_or(0);
  } else if (key == "grid") {
    ReadExtent(json, out.grid);
  } else if (key == "block") {
    ReadExtent(json, out.block);
  } else if (key == "name") {
    json.Text(event.given_name);
  } else {
    json.Skip();
  }
}

}  // namespace

std::optional<int64_t> ReadInteger(JsonScanner& json) {
  thread_local std::string text;
  json.Text(text);
  return IntegerIn(text);
}

std::optional<int64_t> IntegerIn(absl::string_view text) {
  int64_t integer = 0;
  if (absl::SimpleAtoi(text, &integer)) return integer;
  // Some tools write every number as a real.
  double real = 0;
  if (absl::SimpleAtod(text, &real) && std::abs(real) < 0x1p62 &&
      real == std::floor(real)) {
    return static_cast<int64_t>(real);
  }
  return std::nullopt;
}

void Event::Read(JsonScanner& json) {
  for (std::string* text :
       {&phase, &category, &name, &pid, &tid, &given_name}) {
    text->clear();
  }
  time_ns = duration_ns = std::nullopt;
  arguments = {};
  json.Object([&](absl::string_view key) {
    if (key == "ph") {
      json.Text(phase);
    } else if (key == "cat") {
      json.Text(category);
    } else if (key == "name") {
      json.Text(name);
    } else if (key == "pid") {
      json.Text(pid);
    } else if (key == "tid") {
      json.Text(tid);
    } else if (key == "ts") {
      time_ns = ReadMicroseconds(json, 61);
    } else if (key == "dur") {
      duration_ns = ReadMicroseconds(json, 57);
    } else if (key == "args") {
      json.Object([&](absl::string_view argument) {
        ReadArgument(json, argument, *this);
      });
    } else {
      json.Skip();
    }
  });
  absl::AsciiStrToLower(&category);
}

}  // namespace gpuprof::reader::chrome

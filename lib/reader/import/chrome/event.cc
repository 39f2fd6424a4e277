// Parses one JSON event of a Chrome-format trace into an Event: the standard
// keys such as "ph" and "ts", and the members of "args" that gpuprof uses.
#include "reader/import/chrome/event.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "common/format/hw_counter_names.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::chrome {
namespace {

// Reads grid or block dimensions, such as [128, 1, 1].
void ReadDim3(JsonScanner& json, std::array<uint32_t, 3>& dims) {
  size_t axis = 0;
  json.ReadArray([&] {
    const int64_t size = json.ReadInt().value_or(0);
    if (axis < dims.size()) dims[axis++] = size;
  });
}

// ReadIds, ReadSize and ReadCopyKind each handle one group of keys in "args".
// If the function knows `key`, it consumes the value and returns true.

bool ReadIds(JsonScanner& json, absl::string_view key, Event::Arguments& out) {
  if (key == "correlation" || key == "correlation_id") {
    out.from_xla = key == "correlation_id";
    // Some tools print the 32-bit id as a signed number.
    const int64_t id = json.ReadInt().value_or(0);
    out.correlation = id < 0 ? static_cast<uint32_t>(id) : id;
  } else if (key == "device" || key == "inDevice" || key == "Device Id") {
    out.device = json.ReadInt();
  } else if (key == "context" || key == "inContext") {
    out.context = json.ReadInt();
  } else if (key == "stream") {
    out.stream = json.ReadInt();
  } else if (key == "fromDevice") {
    out.from_device = json.ReadInt();
  } else if (key == "toDevice") {
    out.to_device = json.ReadInt();
  } else {
    return false;
  }
  return true;
}

bool ReadSize(JsonScanner& json, absl::string_view key, Event::Arguments& out) {
  if (key == "bytes") {
    out.bytes = json.ReadInt();
  } else if (key == "registers per thread") {
    out.registers = json.ReadInt().value_or(0);
  } else if (key == "shared memory") {
    out.shared_bytes = json.ReadInt().value_or(0);
  } else if (key == "grid") {
    ReadDim3(json, out.grid);
  } else if (key == "block") {
    ReadDim3(json, out.block);
  } else if (key == "Bytes") {
    out.allocated = json.ReadInt().value_or(0);
  } else if (key == "Total Allocated") {
    out.in_use = json.ReadInt();
  } else if (key == "Total Reserved") {
    out.reserved = json.ReadInt();
  } else {
    return false;
  }
  return true;
}

bool ReadCopyKind(JsonScanner& json, absl::string_view key,
                  Event::Arguments& out) {
  if (key == "copy kind") {
    out.copy_kind = ParseCopyKind(json.ReadView());
  } else if (key == "src kind") {
    out.source_memory = ParseMemoryKind(json.ReadView());
  } else if (key == "dst kind" || key == "memory kind") {
    out.destination_memory = ParseMemoryKind(json.ReadView());
  } else {
    return false;
  }
  return true;
}

// Consumes the value, and adds it to `event.series` if it is a number.
void ReadSeries(JsonScanner& json, absl::string_view key, Event& event) {
  constexpr size_t kMaxSeries = 256;
  std::string name(key);
  double value = 0;
  if (absl::SimpleAtod(json.ReadView(), &value) &&
      event.series.size() < kMaxSeries) {
    event.series.emplace_back(std::move(name), value);
  }
}

// Tries all known keys. Returns whether the value was consumed.
bool ReadKnown(JsonScanner& json, absl::string_view key, Event& event) {
  Event::Arguments& out = event.arguments;
  if (ReadIds(json, key, out) || ReadSize(json, key, out)) return true;
  if (key == "name") {
    json.ReadText(event.name_arg);
  } else if (key == "kernel") {
    json.ReadText(event.kernel_arg);
  } else if (key == "Addr") {
    out.address = json.ReadInt().value_or(0);
  } else if (key == "Device Type") {
    out.device_type = json.ReadInt().value_or(0);
  } else if (key == "step_num") {
    out.step = json.ReadInt();
  } else if (key == "graph id") {
    out.graph = json.ReadInt().value_or(0);
  } else if (key == "gpuprof unfinished") {
    out.unfinished = json.ReadInt() == 1;
  } else if (key == "gpuprof domain") {
    json.ReadText(event.domain.emplace());
  } else if (event.xla_details.MatchKey(key)) {
    json.ReadText(event.xla_details.text);
  } else {
    return ReadCopyKind(json, key, out) || event.nccl.Read(json, key) ||
           event.inputs.Read(json, key, event.name);
  }
  return true;
}

// Reads an argument when "args" precedes "ph". The event may turn out to be a
// counter event (phase "C"), so a number is stored both as an ordinary argument
// and in `event.series`.
void ReadBeforePhase(JsonScanner& json, const std::string& key, Event& event) {
  if (json.Peek() != '-' && !absl::ascii_isdigit(json.Peek())) {
    if (!ReadKnown(json, key, event)) ReadSeries(json, key, event);
    return;
  }
  const absl::string_view number = json.ReadView();
  JsonScanner as_argument(number);
  ReadKnown(as_argument, key, event);
  JsonScanner as_series(number);
  ReadSeries(as_series, key, event);
}

// Reads one member of "args". In a counter event (phase "C"), every member is a
// value for `event.series`. In other events, only a kernel's hardware counters
// go into `event.series`, and unknown keys are skipped.
void ReadArgument(JsonScanner& json, absl::string_view key, Event& event) {
  if (event.phase.empty()) {
    ReadBeforePhase(json, std::string(key), event);
  } else if (absl::string_view(event.phase) == "C") {
    ReadSeries(json, key, event);
  } else if (!ReadKnown(json, key, event)) {
    format::IsMetric(key) ? ReadSeries(json, key, event) : json.Skip();
  }
}

}  // namespace

void Event::Read(JsonScanner& json) {
  inputs.Clear();
  for (std::string* text : {&phase, &category, &name, &pid, &tid, &name_arg,
                            &kernel_arg, &id, &xla_details.text}) {
    text->clear();
  }
  time_ns = duration_ns = std::nullopt;
  arguments = {};
  domain.reset();
  series.clear();
  if (nccl.has_any) nccl = {};
  xla_details.kind = xplane::Details::kKernel;
  bool is_first = true;
  json.ReadObject([&](absl::string_view key) {
    constexpr int64_t kNsPerUs = 1000;
    if (std::exchange(is_first, false) && key != first_key) {
      first_key = std::string(key);
    }
    if (key == "ph") {
      json.ReadText(phase);
    } else if (key == "cat") {
      json.ReadText(category);
    } else if (key == "name") {
      json.ReadText(name);
    } else if (key == "pid") {
      json.ReadText(pid);
    } else if (key == "tid") {
      json.ReadText(tid);
    } else if (key == "id") {
      json.ReadText(id);
    } else if (key == "ts") {
      time_ns = ParseScaled(json.ReadView(), kNsPerUs);
    } else if (key == "dur") {
      duration_ns = ParseScaled(json.ReadView(), kNsPerUs);
    } else if (key == "args") {
      json.ReadObject([&](absl::string_view argument) {
        ReadArgument(json, argument, *this);
      });
    } else {
      json.Skip();
    }
  });
  absl::AsciiStrToLower(&category);
}

}  // namespace gpuprof::reader::chrome

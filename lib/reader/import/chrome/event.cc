#include "reader/import/chrome/event.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "common/format/hw_counter_names.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::chrome {
namespace {

void ReadExtent(JsonScanner& json, std::array<uint32_t, 3>& extent) {
  size_t axis = 0;
  json.Array([&] {
    const int64_t size = json.Integer().value_or(0);
    if (axis < extent.size()) extent[axis++] = size;
  });
}

// Each of these returns whether it took the value.

bool ReadPlace(JsonScanner& json, absl::string_view key,
               Event::Arguments& out) {
  if (key == "correlation" || key == "correlation_id") {
    out.from_xla = key == "correlation_id";
    // Some tools print 32 bits with a sign.
    const int64_t id = json.Integer().value_or(0);
    out.correlation = id < 0 ? static_cast<uint32_t>(id) : id;
  } else if (key == "device" || key == "inDevice" || key == "Device Id") {
    out.device = json.Integer();
  } else if (key == "context" || key == "inContext") {
    out.context = json.Integer();
  } else if (key == "stream") {
    out.stream = json.Integer();
  } else if (key == "fromDevice") {
    out.from_device = json.Integer();
  } else if (key == "toDevice") {
    out.to_device = json.Integer();
  } else {
    return false;
  }
  return true;
}

bool ReadSize(JsonScanner& json, absl::string_view key, Event::Arguments& out) {
  if (key == "bytes") {
    out.bytes = json.Integer();
  } else if (key == "registers per thread") {
    out.registers = json.Integer().value_or(0);
  } else if (key == "shared memory") {
    out.shared_bytes = json.Integer().value_or(0);
  } else if (key == "grid") {
    ReadExtent(json, out.grid);
  } else if (key == "block") {
    ReadExtent(json, out.block);
  } else if (key == "Bytes") {
    out.allocated = json.Integer().value_or(0);
  } else if (key == "Total Allocated") {
    out.in_use = json.Integer();
  } else {
    return false;
  }
  return true;
}

bool ReadKindOfCopy(JsonScanner& json, absl::string_view key,
                    Event::Arguments& out) {
  if (key == "copy kind") {
    out.copy_kind = CopyKindNamed(json.View());
  } else if (key == "src kind") {
    out.source_memory = MemoryKindNamed(json.View());
  } else if (key == "dst kind" || key == "memory kind") {
    out.destination_memory = MemoryKindNamed(json.View());
  } else {
    return false;
  }
  return true;
}

void ReadSeries(JsonScanner& json, absl::string_view key, Event& event) {
  constexpr size_t kMaxSeries = 256;
  std::string name(key);
  double value = 0;
  if (absl::SimpleAtod(json.View(), &value) &&
      event.series.size() < kMaxSeries) {
    event.series.emplace_back(std::move(name), value);
  }
}

// Returns whether it took the value.
bool ReadKnown(JsonScanner& json, absl::string_view key, Event& event) {
  Event::Arguments& out = event.arguments;
  if (ReadPlace(json, key, out) || ReadSize(json, key, out)) return true;
  if (key == "name") {
    json.Text(event.given_name);
  } else if (key == "Addr") {
    out.address = json.Integer().value_or(0);
  } else if (key == "Device Type") {
    out.device_type = json.Integer().value_or(0);
  } else if (key == "step_num") {
    out.step = json.Integer();
  } else if (key == "graph id") {
    out.graph = json.Integer().value_or(0);
  } else if (key == "gpuprof unfinished") {
    out.unfinished = json.Integer() == 1;
  } else if (key == "gpuprof domain") {
    json.Text(event.domain.emplace());
  } else if (event.xla_details.TakeKindFrom(key)) {
    json.Text(event.xla_details.text);
  } else {
    return ReadKindOfCopy(json, key, out) || event.nccl.Read(json, key);
  }
  return true;
}

// Until the phase is known, a number such as "bytes" may be a counter's too.
void ReadBeforePhase(JsonScanner& json, const std::string& key, Event& event) {
  if (json.Peek() != '-' && !absl::ascii_isdigit(json.Peek())) {
    if (!ReadKnown(json, key, event)) ReadSeries(json, key, event);
    return;
  }
  const absl::string_view number = json.View();
  JsonScanner as_argument(number);
  ReadKnown(as_argument, key, event);
  JsonScanner as_series(number);
  ReadSeries(as_series, key, event);
}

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
  for (std::string* text : {&phase, &category, &name, &pid, &tid, &given_name,
                            &id, &xla_details.text}) {
    text->clear();
  }
  time_ns = duration_ns = std::nullopt;
  arguments = {};
  domain.reset();
  series.clear();
  if (nccl.any) nccl = {};
  xla_details.kind = xplane::Details::kKernel;
  bool is_first = true;
  json.Object([&](absl::string_view key) {
    constexpr int64_t kNsPerUs = 1000;
    if (std::exchange(is_first, false) && key != first_key) {
      first_key = std::string(key);
    }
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
    } else if (key == "id") {
      json.Text(id);
    } else if (key == "ts") {
      time_ns = ScaledIn(json.View(), kNsPerUs);
    } else if (key == "dur") {
      duration_ns = ScaledIn(json.View(), kNsPerUs);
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

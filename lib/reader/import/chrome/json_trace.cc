// Imports a JSON file in the Chrome Trace Event Format. This file parses the
// top-level metadata, such as the rank and the device properties, and passes
// each event to an EventConverter. It also joins the files that PyTorch writes
// for consecutive recording periods (windows) of one process.
#include "reader/import/chrome/json_trace.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/import/chrome/event_converter.h"
#include "reader/import/in_memory/graph_captures.h"
#include "reader/import/in_memory/windows.h"
#include "reader/model/device_limits.h"

namespace gpuprof::reader::chrome {
namespace {

// Parses the top level of a trace: the metadata, and the array of events, which
// it passes to an EventConverter.
class Parser {
 public:
  Parser(JsonScanner& json, NameTable& names, in_memory::Trace& out)
      : json_(json), out_(out), converter_(names, out) {}

  [[nodiscard]] const MergedFile& merged() const { return converter_.merged(); }

  absl::Status Run() {
    // The program's own output can precede the trace, and can be JSON too.
    while (!is_trace_ && json_.SeekDocument()) {
      if (json_.Peek() == '[') {
        ReadEvents();
      } else {
        json_.ReadObject([this](absl::string_view key) { ReadMember(key); });
      }
    }
    if (out_.empty() && !json_.ok()) return json_.status();
    if (!is_trace_) {
      return absl::InvalidArgumentError("the JSON has no trace events");
    }
    if (json_.SeekDocument()) {
      return absl::InvalidArgumentError(
          "more JSON follows the trace; put each trace in its own file");
    }
    converter_.Finish();
    out_.summary.damage = json_.status();
    return absl::OkStatus();
  }

 private:
  // Reads one member of the top-level object.
  void ReadMember(absl::string_view key) {
    format::Process& process = out_.summary.process;
    if (key == "traceEvents") {
      is_trace_ = true;
      ReadEvents();
    } else if (key == "baseTimeNanoseconds") {
      out_.base_ns =
          std::clamp<int64_t>(json_.ReadInt().value_or(0), 0, INT64_MAX / 2);
    } else if (key == "deviceProperties") {
      json_.ReadArray([this] { ReadDevice(); });
    } else if (key == "gpuprof") {
      json_.ReadObject(
          [this](absl::string_view name) { ReadExportMember(name); });
    } else if (key == "distributedInfo") {
      json_.ReadObject([&](absl::string_view name) {
        if (name == "pg_config") {
          return converter_.groups().ReadConfiguration(json_);
        }
        if (name != "rank" && name != "world_size") return json_.Skip();
        std::optional<uint32_t>& field =
            name == "rank" ? process.rank : process.world_size;
        field = json_.ReadInt();
      });
    } else {
      json_.Skip();
    }
  }

  // Reads one member of the object "gpuprof", which `gpuprof export` writes.
  void ReadExportMember(absl::string_view key) {
    ProcessSummary& summary = out_.summary;
    if (key == "start_ns" || key == "end_ns") {
      if (const auto time_ns = json_.ReadInt()) out_.Include(*time_ns, 0);
    } else if (key == "host") {
      json_.ReadText(summary.process.host);
    } else if (key == "gpu_recorded") {
      summary.gpu_recorded = json_.ReadInt() == 1;
    } else if (key == "warnings") {
      json_.ReadArray([&] { summary.warnings.emplace_back(json_.ReadView()); });
    } else {
      json_.Skip();
    }
  }

  // Reads the occupancy limits that `gpuprof export` writes for a device.
  void ReadLimits(format::Device& device) {
    const std::array limits = {&device.warps_per_multiprocessor,
                               &device.blocks_per_multiprocessor,
                               &device.registers_per_multiprocessor,
                               &device.shared_bytes_per_multiprocessor};
    size_t index = 0;
    json_.ReadArray([&] {
      const int64_t value = json_.ReadInt().value_or(0);
      if (index < limits.size()) *limits[index++] = value;
    });
  }

  // Reads one element of "deviceProperties".
  void ReadDevice() {
    format::Device device = {.id = format::kNoId, .cuda_visible = true};
    bool has_warp_size = false;
    json_.ReadObject([&](absl::string_view name) {
      if (name == "name") return json_.ReadText(device.name);
      if (name == "gpuprof limits") return ReadLimits(device);
      // Reading the value invalidates `name`.
      const std::string key(name);
      const int64_t value = json_.ReadInt().value_or(0);
      if (key == "id") device.id = value;
      if (key == "totalGlobalMem") device.memory_bytes = value;
      if (key == "computeMajor") device.compute_major = value;
      if (key == "computeMinor") device.compute_minor = value;
      if (key == "numSms") device.multiprocessors = value;
      if (key == "warpSize" && value > 0 && value <= 1024) {
        device.warp_size = value;
        has_warp_size = true;
      }
    });
    // NVIDIA's warp size is always 32, so take any other size as AMD's. Some
    // AMD GPUs also use 32, and only their name identifies them.
    if (device.warp_size != 32 || absl::StrContains(device.name, "AMD")) {
      device.vendor = format::Vendor::kAmd;
    }
    // Without the warp size, the vendor is uncertain, and NVIDIA's limits may
    // not apply.
    if (has_warp_size) FillInLimits(device);
    if (device.id != format::kNoId &&
        (!device.name.empty() || device.warps_per_multiprocessor != 0)) {
      out_.devices.push_back(device);
    }
  }

  void ReadEvents() {
    const uint64_t malformed = json_.ReadObjects(event_.first_key, [this] {
      event_.Read(json_);
      if (!json_.ok() || event_.phase.empty()) return;
      is_trace_ = true;
      converter_.Add(event_);
    });
    if (malformed == 0) return;
    out_.summary.warnings.push_back(
        absl::StrCat("events that are not valid JSON: ", malformed,
                     " (they are left out; an unescaped quote in a name is the "
                     "usual cause)"));
  }

  JsonScanner& json_;
  in_memory::Trace& out_;
  EventConverter converter_;
  Event event_;
  bool is_trace_ = false;  // An event or "traceEvents" has been seen.
};

// Parses one file, and appends a Trace for each of its processes to `traces`.
absl::Status Load(const OpenContext& context,
                  std::vector<std::unique_ptr<in_memory::Trace>>& traces) {
  auto trace = std::make_unique<in_memory::Trace>();
  JsonScanner json(context);
  Parser parser(json, context.names, *trace);
  absl::Status status = parser.Run();
  if (!status.ok()) return status;
  for (auto& part : SplitByProcess(parser.merged(), std::move(trace))) {
    part->summary.file = context.path;
    traces.push_back(std::move(part));
  }
  return absl::OkStatus();
}

}  // namespace

bool MayBeTrace(const std::string& /*path*/, absl::string_view start) {
  return absl::StrContains(start, "\"traceEvents\"") ||
         absl::StrContains(start, "\"ph\"");
}

ProcessSources Open(const OpenContext& context) {
  return OpenWindows({context.path}, context);
}

absl::StatusOr<std::shared_ptr<const GraphCaptures>> ReadGraphCaptures(
    const std::vector<std::string>& paths, NameTable& names) {
  if (paths.empty()) return nullptr;
  auto captures = std::make_shared<GraphCaptures>();
  for (const std::string& path : std::set(paths.begin(), paths.end())) {
    Progress progress;
    const OpenContext context = {path, names, progress};
    std::vector<std::unique_ptr<in_memory::Trace>> traces;
    absl::Status status = Load(context, traces);
    size_t graphs = 0;
    for (auto& trace : traces) {
      graphs += AddGraphCaptures(std::move(trace), context, *captures);
    }
    if (status.ok() && graphs == 0) {
      status = absl::InvalidArgumentError("the trace has no stream capture");
    }
    if (!status.ok()) {
      return absl::Status(status.code(), absl::StrCat("--graph-capture ", path,
                                                      ": ", status.message()));
    }
  }
  return captures;
}

std::string ReadProcessKey(const std::string& path) {
  constexpr size_t kStartBytes = size_t{256} << 10;
  DecompressingInput input(path);
  JsonScanner json(WithoutByteOrderMark(input.Read(kStartBytes)));
  NameTable names;
  in_memory::Trace start;
  // The first kStartBytes usually end in mid-event, so the error is ignored.
  // Only the pid and rank are needed.
  Parser(json, names, start).Run().IgnoreError();
  const format::Process& process = start.summary.process;
  return process.pid == 0
             ? ""
             : absl::StrCat(process.pid, " ", process.rank.value_or(0));
}

ProcessSources OpenWindows(const std::vector<std::string>& paths,
                           const OpenContext& context) {
  std::vector<std::unique_ptr<in_memory::Trace>> traces;
  std::vector<std::string> failures;
  absl::Status status;
  for (const std::string& path : paths) {
    status = Load({path, context.names, context.progress}, traces);
    if (status.ok()) continue;
    failures.push_back(absl::StrCat("left out ", path, ": ", status.message()));
  }
  if (traces.empty()) return status;
  absl::c_move(failures, std::back_inserter(traces.front()->summary.warnings));
  return in_memory::JoinWindows(std::move(traces), context);
}

}  // namespace gpuprof::reader::chrome

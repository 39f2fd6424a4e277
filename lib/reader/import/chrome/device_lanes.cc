#include "reader/import/chrome/device_lanes.h"

#include <optional>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::chrome {
namespace {

using format::CopyKind;
using format::kNoId;
using HostEvent = loaded::Trace::HostEvent;

struct DeviceLane {
  enum Kind : uint8_t {
    kWork,
    kRepeats,  // It shows the work of other lanes again.
    kNotUnderstood
  };

  Kind kind;
  format::StreamId place = {};
};

// TensorFlow 1 has "/device:GPU:0/stream:12 Compute", and a lane for all
// streams together. Its "/job:localhost/.../device:GPU:0 Compute" is the
// host's.
std::optional<DeviceLane> OfTensorFlow1(absl::string_view process) {
  const std::optional<uint32_t> gpu = NumberAfter(process, "gpu:");
  if (!gpu || !absl::EndsWith(process, " compute")) return std::nullopt;
  if (const auto stream = NumberAfter(process, "/stream:")) {
    return DeviceLane{DeviceLane::kWork, {*gpu, kNoId, *stream}};
  }
  if (absl::StrContains(process, "/stream:all") ||
      absl::StrContains(process, "/memcpy")) {
    return DeviceLane{DeviceLane::kRepeats};
  }
  return std::nullopt;
}

std::optional<DeviceLane> DeviceLaneOf(uint32_t tid,
                                       const std::string& process_name) {
  const std::string process = absl::AsciiStrToLower(process_name);
  if (const auto lane = OfTensorFlow1(process)) return lane;
  // The first rocprof has "GPU0" and "COPY".
  if (const auto gpu = IntegerIn(absl::StripPrefix(process_name, "GPU"));
      gpu && absl::StartsWith(process_name, "GPU")) {
    return DeviceLane{DeviceLane::kWork,
                      {static_cast<uint32_t>(*gpu), kNoId, tid}};
  }
  if (process_name == "COPY" || process == "ascend hardware") {
    return DeviceLane{DeviceLane::kWork, {0, kNoId, tid}};
  }
  if (process == "overlap analysis") return DeviceLane{DeviceLane::kRepeats};
  constexpr absl::string_view kDevices[] = {
      "cuda functions", "/device:tpu", "/device:custom", "gpu ",    "npu ",
      "tpu ",           "xpu ",        "hpu ",           "device ", "stream "};
  if (absl::c_any_of(kDevices, [&](absl::string_view start) {
        return absl::StartsWith(process, start);
      })) {
    return DeviceLane{DeviceLane::kNotUnderstood};
  }
  return std::nullopt;
}

// Of names like rocprof's "CopyHostToDevice" and TensorFlow's "MEMCPYHtoD".
std::optional<CopyKind> KindOfCopy(absl::string_view name) {
  constexpr std::pair<absl::string_view, CopyKind> kKinds[] = {
      {"CopyHostToDevice", CopyKind::kHtoD},
      {"CopyDeviceToHost", CopyKind::kDtoH},
      {"CopyDeviceToDevice", CopyKind::kDtoD},
      {"FillBuffer", CopyKind::kMemset}};
  for (const auto& [known, kind] : kKinds) {
    if (name == known) return kind;
  }
  if (absl::ConsumePrefix(&name, "MEMCPY")) return CopyKindNamed(name);
  return std::nullopt;
}

// A stream that waits for an event does no work.
bool IsWaitOrMarker(absl::string_view name) {
  return absl::StartsWith(name, "EVENT_") ||
         absl::StartsWith(name, "NOTIFY_") || name == "<barrier packet>" ||
         name == "Marker";
}

void AddWork(const HostEvent& event, const format::StreamId& place,
             NameTable& names, loaded::Trace& trace) {
  const std::string& name = names[event.name];
  if (event.kind != HostEvent::kScope || event.end_ns == HostEvent::kNever ||
      IsWaitOrMarker(name)) {
    return;
  }
  const format::Span span = {event.begin_ns, event.end_ns - event.begin_ns};
  if (const std::optional<CopyKind> kind = KindOfCopy(name)) {
    SettleEnds(trace.copies.emplace_back(
        format::Copy{.span = span,
                     .place = place,
                     .kind = *kind,
                     .doubts = format::Copy::kBytesUnknown}));
  } else {
    trace.kernels.push_back({span, place, names.InternKernel(name)});
  }
}

}  // namespace

void ConvertDeviceLanes(
    const absl::flat_hash_map<uint32_t, std::string>& process_names,
    NameTable& names, loaded::Trace& trace) {
  absl::flat_hash_map<uint32_t, DeviceLane> lanes;
  for (const auto& [tid, process] : process_names) {
    if (const auto lane = DeviceLaneOf(tid, process)) {
      lanes.emplace(tid, *lane);
      trace.thread_names.erase(tid);
    }
  }
  if (lanes.empty()) return;
  std::set<std::string> unread;
  std::set<std::string> repeating;
  std::erase_if(trace.host, [&](const HostEvent& event) {
    const auto found = lanes.find(event.tid);
    if (found == lanes.end()) return false;
    const DeviceLane& lane = found->second;
    if (lane.kind == DeviceLane::kWork) {
      AddWork(event, lane.place, names, trace);
    } else {
      (lane.kind == DeviceLane::kRepeats ? repeating : unread)
          .insert(process_names.at(event.tid));
    }
    return true;
  });
  if (trace.kernels.empty() && trace.copies.empty()) unread.merge(repeating);
  if (!unread.empty()) NoteUnreadLanes(absl::StrJoin(unread, "\", \""), trace);
}

void NoteUnreadLanes(absl::string_view process, loaded::Trace& trace) {
  trace.summary.sources.push_back(
      {format::kCuptiSource, format::SourceState::kFailed,
       absl::StrCat("the lanes of \"", process,
                    "\" are a device's, and gpuprof cannot read them")});
}

}  // namespace gpuprof::reader::chrome

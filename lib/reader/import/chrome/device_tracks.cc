// Recognizes the GPU tracks in Chrome traces of TensorFlow 1, rocprof and
// Ascend by their process names, and converts their events into kernels and
// copies. A track is the events with one pid and tid. Until this runs, those
// events are stored as scopes (named intervals) of CPU threads.
#include "reader/import/chrome/device_tracks.h"

#include <optional>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::chrome {
namespace {

using format::CopyKind;
using format::kNoId;
using HostEvent = in_memory::Trace::HostEvent;

// How to treat a track that belongs to a device.
struct DeviceTrack {
  enum Kind : uint8_t {
    kWork,       // Its scopes are kernels and copies.
    kDuplicate,  // It repeats the work of other tracks.
    kUnsupported
  };

  Kind kind;
  format::StreamId stream = {};  // Only for kWork.
};

// TensorFlow 1 names a stream "/device:GPU:0/stream:12 Compute", and repeats
// the work in "/stream:all" and "/memcpy". Each of these is the name of a
// process in the trace. The host events are in a process named
// "/job:localhost/.../device:GPU:0 Compute". `process` is in lower case.
std::optional<DeviceTrack> ClassifyTf1(absl::string_view process) {
  const std::optional<uint32_t> gpu = NumberAfter(process, "gpu:");
  if (!gpu || !absl::EndsWith(process, " compute")) return std::nullopt;
  if (const auto stream = NumberAfter(process, "/stream:")) {
    return DeviceTrack{DeviceTrack::kWork, {*gpu, kNoId, *stream}};
  }
  if (absl::StrContains(process, "/stream:all") ||
      absl::StrContains(process, "/memcpy")) {
    return DeviceTrack{DeviceTrack::kDuplicate};
  }
  return std::nullopt;
}

// Returns nullopt if the track is a CPU thread.
std::optional<DeviceTrack> Classify(uint32_t tid,
                                    const std::string& process_name) {
  const std::string process = absl::AsciiStrToLower(process_name);
  if (const auto track = ClassifyTf1(process)) return track;
  // rocprof v1 names its processes "GPU0", "GPU1" and so on, and "COPY".
  if (const auto gpu = ParseInteger(absl::StripPrefix(process_name, "GPU"));
      gpu && absl::StartsWith(process_name, "GPU")) {
    return DeviceTrack{DeviceTrack::kWork,
                       {static_cast<uint32_t>(*gpu), kNoId, tid}};
  }
  // Neither rocprof's copies nor Ascend's work name a device, so assume 0.
  if (process_name == "COPY" || process == "ascend hardware") {
    return DeviceTrack{DeviceTrack::kWork, {0, kNoId, tid}};
  }
  // Ascend's summary of the work on its hardware tracks.
  if (process == "overlap analysis") {
    return DeviceTrack{DeviceTrack::kDuplicate};
  }
  // Names that indicate a device, in a layout that is not understood.
  constexpr absl::string_view kDevicePrefixes[] = {
      "cuda functions", "/device:tpu", "/device:custom", "gpu ",    "npu ",
      "tpu ",           "xpu ",        "hpu ",           "device ", "stream "};
  if (absl::c_any_of(kDevicePrefixes, [&](absl::string_view prefix) {
        return absl::StartsWith(process, prefix);
      })) {
    return DeviceTrack{DeviceTrack::kUnsupported};
  }
  return std::nullopt;
}

// Parses names such as rocprof's "CopyHostToDevice" and TensorFlow's
// "MEMCPYHtoD". Returns nullopt for any other name, which is a kernel's.
std::optional<CopyKind> CopyKindOfEvent(absl::string_view name) {
  constexpr std::pair<absl::string_view, CopyKind> kKinds[] = {
      {"CopyHostToDevice", CopyKind::kHtoD},
      {"CopyDeviceToHost", CopyKind::kDtoH},
      {"CopyDeviceToDevice", CopyKind::kDtoD},
      {"FillBuffer", CopyKind::kMemset}};
  for (const auto& [known, kind] : kKinds) {
    if (name == known) return kind;
  }
  if (absl::ConsumePrefix(&name, "MEMCPY")) return ParseCopyKind(name);
  return std::nullopt;
}

// Whether the event is a synchronization or a marker. These appear on a stream,
// but do not keep the device busy.
bool IsWaitOrMarker(absl::string_view name) {
  return absl::StartsWith(name, "EVENT_") ||
         absl::StartsWith(name, "NOTIFY_") || name == "<barrier packet>" ||
         name == "Marker";
}

void AddWork(const HostEvent& event, const format::StreamId& stream,
             NameTable& names, in_memory::Trace& trace) {
  const std::string& name = names[event.name];
  if (event.kind != HostEvent::kScope || event.end_ns == HostEvent::kNever ||
      IsWaitOrMarker(name)) {
    return;
  }
  const format::Span span = {event.begin_ns, event.end_ns - event.begin_ns};
  if (const std::optional<CopyKind> kind = CopyKindOfEvent(name)) {
    InferCopyDevices(trace.copies.emplace_back(
        format::Copy{.span = span,
                     .stream_id = stream,
                     .kind = *kind,
                     .doubts = format::Copy::kBytesUnknown}));
  } else {
    trace.kernels.push_back({span, stream, names.InternKernel(name)});
  }
}

}  // namespace

void ConvertDeviceTracks(
    const absl::flat_hash_map<uint32_t, std::string>& process_names,
    NameTable& names, in_memory::Trace& trace) {
  absl::flat_hash_map<uint32_t, DeviceTrack> tracks;
  for (const auto& [tid, process] : process_names) {
    if (const auto track = Classify(tid, process)) {
      tracks.emplace(tid, *track);
      trace.thread_names.erase(tid);
    }
  }
  if (tracks.empty()) return;
  std::set<std::string> unread;
  std::set<std::string> duplicates;
  std::erase_if(trace.host, [&](const HostEvent& event) {
    const auto found = tracks.find(event.tid);
    if (found == tracks.end()) return false;
    const DeviceTrack& track = found->second;
    if (track.kind == DeviceTrack::kWork) {
      AddWork(event, track.stream, names, trace);
    } else {
      (track.kind == DeviceTrack::kDuplicate ? duplicates : unread)
          .insert(process_names.at(event.tid));
    }
    return true;
  });
  // Warn about a dropped duplicate track only if no other track provided the
  // work.
  if (trace.kernels.empty() && trace.copies.empty()) unread.merge(duplicates);
  if (!unread.empty()) WarnUnreadTracks(absl::StrJoin(unread, "\", \""), trace);
}

void WarnUnreadTracks(absl::string_view process, in_memory::Trace& trace) {
  trace.summary.sources.push_back(
      {format::kCuptiSource, format::SourceState::kFailed,
       absl::StrCat("the tracks of \"", process,
                    "\" belong to a device whose events gpuprof cannot read")});
}

}  // namespace gpuprof::reader::chrome

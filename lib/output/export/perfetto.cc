// Exports Perfetto's protobuf trace format, as track events. Uses gpuprof's own
// protobuf encoder, because only a few fields of Perfetto's large schema are
// needed.
//
// A slice is one event of the timeline, with its start and duration.
// ExportTracks delivers the slices track by track, where a track is a thread, a
// GPU stream or a plotted value. Slices that overlap without nesting get
// further rows of their track, and each row becomes one Perfetto track.
//
// format::Message builds a protobuf message. It omits a zero or empty value,
// unless the method's name starts with Present.
#include <bit>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/format/stable_hash.h"
#include "common/format/wire.h"
#include "output/export/export_tracks.h"
#include "output/export/slice_args.h"
#include "output/files/byte_file.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::CommEvents;
using analysis::Slice;
using analysis::Track;
using format::CommEvent;
using format::Message;

// Field numbers and enum values from perfetto_trace.proto.
//
// TracePacket, and the bits of its sequence_flags.
namespace packet {
enum {
  kTimestamp = 8,
  kSequenceId = 10,
  kEvent = 11,
  kInterned = 12,
  kFlags = 13,
  kTrack = 60
};
enum { kStateCleared = 1, kNeedsState = 2 };
}  // namespace packet
// TrackDescriptor, ProcessDescriptor, and CounterDescriptor with its unit for
// bytes.
namespace descriptor {
enum { kUuid = 1, kName = 2, kProcess = 3, kParent = 5, kCounter = 8 };
enum { kPid = 1, kProcessName = 6 };
enum { kUnit = 3, kBytes = 3 };
}  // namespace descriptor
// TrackEvent, and the values of its type. kName and kCategory hold interned
// ids.
namespace event {
enum {
  kCategory = 3,
  kArgument = 4,
  kType = 9,
  kName = 10,
  kTrack = 11,
  kInteger = 30,
  kReal = 44,
  kFlow = 47,
  kFlowEnd = 48
};
enum { kBegin = 1, kEnd, kInstant, kValue };
}  // namespace event
// DebugAnnotation. kName holds an interned id.
namespace argument {
enum { kName = 1, kInteger = 4, kReal = 5, kText = 6 };
}  // namespace argument
// The tables of InternedData.
enum InternTable { kCategories = 1, kEventNames, kArgumentNames };

class PerfettoWriter final : public analysis::TrackSink {
 public:
  PerfettoWriter(const analysis::JobAxis& axis,
                 const std::filesystem::path& path)
      : file_(path),
        rank_digits_(static_cast<int>(
            absl::StrCat(axis.processes.back().process.rank.value_or(0))
                .size())) {
    Write(Message().Number(packet::kFlags, packet::kStateCleared));
    // The job's warnings become instants on a track of their own.
    if (axis.warnings.empty()) return;
    const uint64_t uuid =
        AddTrack(Message().Bytes(descriptor::kName, "gpuprof: warnings"));
    for (const std::string& warning : axis.warnings) {
      WriteEvent(axis.first_ns,
                 MakeEvent(event::kInstant, uuid)
                     .Number(event::kName, Intern(kEventNames, warning)));
    }
  }

  absl::Status Finish() { return file_.Close(); }

  void BeginProcess(const analysis::SlicedProcess& process,
                    const reader::ProcessSummary& summary) override {
    process_ = &process;
    // Perfetto needs unique pids, but processes on two hosts may have the same
    // pid.
    uint64_t pid = process.process.pid;
    if (pid == 0 || pid >= kSyntheticPidBase || !pids_.insert(pid).second) {
      pid = kSyntheticPidBase + process.index;
    }
    process_track_ = AddTrack(Message().Bytes(
        descriptor::kProcess, Message()
                                  .Number(descriptor::kPid, pid)
                                  .Bytes(descriptor::kProcessName,
                                         Printable(process.Title(rank_digits_)))
                                  .bytes()));
    if (summary.metadata.empty()) return;
    Message metadata = MakeEvent(event::kInstant, process_track_);
    metadata.Number(event::kName, Intern(kEventNames, "run metadata"))
        .Number(event::kCategory, Intern(kCategories, "metadata"));
    for (const auto& [key, value, kind] : summary.metadata) {
      AddArgument(absl::StrCat(format::NameOf(kind), ".", key), value,
                  metadata);
    }
    WriteEvent(
        std::max<int64_t>(process.process.start_ns + process.offset_ns, 0),
        metadata);
  }

  void BeginRow(const Track& track, size_t row) override {
    Message message;
    message.Number(descriptor::kParent, process_track_)
        .Bytes(descriptor::kName, Printable(process_->TitleOf(track)));
    if (track.has_values()) {
      message.PresentBytes(
          descriptor::kCounter,
          Message()
              .Number(descriptor::kUnit,
                      track.kind == Track::kMemory ? descriptor::kBytes : 0)
              .bytes());
    }
    row_uuids_.resize(row);
    row_uuids_.push_back(AddTrack(message));
  }

  void Enter(size_t row, const Slice& slice, CommEvents comm_events) override {
    Message begin = MakeSliceEvent(event::kBegin, row_uuids_[row], slice);
    ForEachArg<ArgFormat::kPerfetto>(
        slice, [&](auto key, auto value) { AddArgument(key, value, begin); });
    if (slice.correlation != 0) {
      AddArgument("correlation", slice.correlation, begin);
    }
    // A flow is an arrow in the viewer, here from a launch call to its GPU
    // work. Correlation ids are unique only within a process, so the process's
    // index is mixed into the flow id.
    if (slice.correlation != 0 && (slice.launches || slice.is_gpu_work())) {
      begin.Fixed(slice.launches ? event::kFlow : event::kFlowEnd,
                  format::MixIds(process_->index, slice.correlation));
    }
    if (const auto bytes = analysis::BytesOf(comm_events)) {
      AddArgument("bytes", *bytes, begin);
    }
    AddMessageFlows(comm_events, CommEvent::Kind::kSend, event::kFlow, begin);
    WriteEvent(slice.start_ns, begin);
  }

  void Leave(size_t row, const Slice& slice, CommEvents comm_events) override {
    // Perfetto orders the ends of a flow by time, so a flow to a receive call
    // that began before the send would point backwards. The flow therefore ends
    // at an instant at the end of the call.
    Message arrival;
    AddMessageFlows(comm_events, CommEvent::Kind::kReceived, event::kFlowEnd,
                    arrival);
    if (!arrival.bytes().empty()) {
      arrival.Append(MakeEvent(event::kInstant, row_uuids_[row]));
      WriteEvent(slice.end_ns(),
                 arrival.Number(event::kName, Intern(kEventNames, "received"))
                     .Number(event::kCategory, Intern(kCategories, "message")));
    }
    WriteEvent(slice.end_ns(), MakeEvent(event::kEnd, row_uuids_[row]));
  }

  void AddInstant(const Slice& slice) override {
    if (!slice.track.has_values()) {
      return WriteEvent(slice.start_ns,
                        MakeSliceEvent(event::kInstant, row_uuids_[0], slice));
    }
    Message value = MakeEvent(event::kValue, row_uuids_[0]);
    if (const auto* real = std::get_if<double>(&slice.detail)) {
      if (!std::isfinite(*real)) return;
      value.Fixed(event::kReal, std::bit_cast<uint64_t>(*real));
    } else {
      value.PresentNumber(event::kInteger, std::get<int64_t>(slice.detail));
    }
    WriteEvent(slice.start_ns, value);
  }

 private:
  static Message MakeEvent(int type, uint64_t uuid) {
    return Message().Number(event::kType, type).Number(event::kTrack, uuid);
  }

  Message MakeSliceEvent(int type, uint64_t uuid, const Slice& slice) {
    Message named = MakeEvent(type, uuid);
    named.Number(event::kName, Intern(kEventNames, process_->names[slice.name]))
        .Number(
            event::kCategory,
            Intern(kCategories,
                   slice.open ? "unfinished" : Slice::kKindNames[slice.kind]));
    ForEachNamedArg(slice, process_->names,
                    [&](const std::string& key, const auto& value) {
                      AddArgument(key, value, named);
                    });
    // The viewer joins the slices that have one flow id, in order of time.
    for (const int64_t request : RequestsOf(slice, process_->names)) {
      named.Fixed(event::kFlow,
                  format::MixIds(format::MixIds(kRequestFlows, process_->index),
                                 request));
    }
    return named;
  }

  template <typename T>
  void AddArgument(absl::string_view name, const T& value, Message& out) {
    Message annotation;
    annotation.Number(argument::kName, Intern(kArgumentNames, name));
    if constexpr (std::is_same_v<T, Dim3>) {
      annotation.PresentBytes(argument::kText, absl::StrJoin(value, " x "));
    } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
      annotation.PresentBytes(argument::kText, absl::StrJoin(value, " "));
    } else if constexpr (std::is_same_v<T, std::string>) {
      annotation.PresentBytes(argument::kText, ValidUtf8(value));
    } else if constexpr (std::is_same_v<T, double>) {
      annotation.Fixed(argument::kReal, std::bit_cast<uint64_t>(value));
    } else {
      annotation.PresentNumber(argument::kInteger, static_cast<int64_t>(value));
    }
    out.Bytes(event::kArgument, annotation.bytes());
  }

  // Adds a flow id to `field` for each MPI message of the given kind:
  // event::kFlow starts the arrow at a kSend, and event::kFlowEnd ends it at a
  // kReceived.
  void AddMessageFlows(CommEvents comm_events, CommEvent::Kind kind, int field,
                       Message& out) const {
    ForEachMessageId(comm_events, kind, process_->process.rank.value_or(0),
                     [&](uint64_t id) { out.Fixed(field, id); });
  }

  // Returns the id of `text` in `table`. The definition of a new id is written
  // with the next event.
  uint64_t Intern(InternTable table, absl::string_view text) {
    auto& ids = ids_[table - 1];
    const auto [entry, added] = ids.try_emplace(text, ids.size() + 1);
    if (added) {
      // In all three tables, field 1 of an entry is its id and field 2 its
      // text.
      new_interned_.Bytes(table, Message()
                                     .Number(1, entry->second)
                                     .PresentBytes(2, ValidUtf8(text))
                                     .bytes());
    }
    return entry->second;
  }

  // Writes a TrackDescriptor, and returns the uuid of the new track.
  uint64_t AddTrack(Message message) {
    Write(Message().Bytes(
        packet::kTrack,
        message.Number(descriptor::kUuid, ++last_uuid_).bytes()));
    return last_uuid_;
  }

  void WriteEvent(int64_t time_ns, const Message& body) {
    Write(Message()
              .PresentNumber(packet::kTimestamp, time_ns)
              .Bytes(packet::kEvent, body.bytes())
              .Bytes(packet::kInterned, new_interned_.bytes())
              .Number(packet::kFlags, packet::kNeedsState));
    new_interned_.Clear();
  }

  // Appends a TracePacket to the file, as field 1 of the top-level Trace
  // message.
  void Write(Message body) {
    body.Number(packet::kSequenceId, 1);
    file_.Write(Message::Key(1, body.bytes().size()));
    file_.Write(body.bytes());
  }

  // A process without a usable pid gets this number plus its index.
  static constexpr uint64_t kSyntheticPidBase = 1'000'000'000;

  // Mixed into the flow ids of requests, to keep them apart from other flows.
  static constexpr uint64_t kRequestFlows = 0x7265717565737473;

  ByteFile file_;
  // Ranks are padded with zeros to this width, because the viewer sorts by
  // name.
  int rank_digits_;
  absl::flat_hash_set<uint64_t> pids_;
  std::array<absl::flat_hash_map<std::string, uint64_t>, 3> ids_;  // By table.
  Message new_interned_;  // Definitions that have not been written yet.
  uint64_t last_uuid_ = 0;
  const analysis::SlicedProcess* process_ = nullptr;
  uint64_t process_track_ = 0;
  std::vector<uint64_t> row_uuids_;  // One for each row of the current Track.
};

}  // namespace

ExportResult ExportPerfetto(const ExportRequest& request, const Staging& out) {
  return ExportTracks<PerfettoWriter>(request, out);
}

}  // namespace gpuprof::output

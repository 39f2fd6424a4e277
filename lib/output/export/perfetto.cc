// Perfetto's trace of track events. The numbers are those of its schema.
#include <bit>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/framework/table.h"
#include "common/format/stable_hash.h"
#include "common/format/wire.h"
#include "output/export/tracks.h"
#include "output/files/byte_file.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Exchanges;
using analysis::Slice;
using analysis::Track;
using format::CommEvent;
using format::Message;

namespace packet {
enum {
  kTimestamp = 8,
  kSequence = 10,
  kEvent = 11,
  kInterned = 12,
  kFlags = 13,
  kTrack = 60
};
enum { kStateCleared = 1, kNeedsState = 2 };
}  // namespace packet
namespace track {
enum { kUuid = 1, kName = 2, kProcess = 3, kParent = 5, kCounter = 8 };
enum { kPid = 1, kProcessName = 6 };
enum { kUnit = 3, kBytes = 3 };
}  // namespace track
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
namespace argument {
enum { kName = 1, kInteger = 4, kReal = 5, kText = 6 };
}  // namespace argument
enum Interned { kCategories = 1, kEventNames, kArgumentNames };

class PerfettoWriter final : public analysis::TrackSink {
 public:
  PerfettoWriter(const analysis::JobAxis& axis,
                 const std::filesystem::path& path)
      : file_(path),
        rank_digits_(static_cast<int>(
            absl::StrCat(axis.processes.back().process.rank.value_or(0))
                .size())) {
    Write(Message().Number(packet::kFlags, packet::kStateCleared));
    if (axis.warnings.empty()) return;
    const uint64_t uuid =
        AddTrack(Message().Bytes(track::kName, "gpuprof: what is missing"));
    for (const std::string& warning : axis.warnings) {
      WriteEvent(axis.first_ns,
                 EventOf(event::kInstant, uuid)
                     .Number(event::kName, Intern(kEventNames, warning)));
    }
  }

  absl::Status Finish() { return file_.Close(); }

  void BeginProcess(const analysis::SlicedProcess& process,
                    const reader::ProcessSummary& /*summary*/) override {
    process_ = &process;
    // Processes of two hosts may have the same id.
    uint64_t pid = process.process.pid;
    if (pid == 0 || pid >= kMadeUpPids || !pids_.insert(pid).second) {
      pid = kMadeUpPids + process.index;
    }
    process_track_ = AddTrack(Message().Bytes(
        track::kProcess,
        Message()
            .Number(track::kPid, pid)
            .Bytes(track::kProcessName, Printable(process.Title(rank_digits_)))
            .bytes()));
  }

  void BeginRow(const Track& lane, size_t row) override {
    Message described;
    described.Number(track::kParent, process_track_)
        .Bytes(track::kName, Printable(process_->TitleOf(lane)));
    if (lane.has_values()) {
      described.PresentBytes(
          track::kCounter,
          Message()
              .Number(track::kUnit,
                      lane.kind == Track::kMemory ? track::kBytes : 0)
              .bytes());
    }
    rows_.resize(row);
    rows_.push_back(AddTrack(described));
  }

  void Enter(size_t row, const Slice& slice, Exchanges exchanges) override {
    Message begin = NamedEventOf(event::kBegin, rows_[row], slice);
    AddDetail(slice, begin);
    if (slice.correlation != 0) {
      AddArgument("correlation", slice.correlation, begin);
    }
    if (slice.correlation != 0 && (slice.launches || slice.is_gpu_work())) {
      begin.Fixed(slice.launches ? event::kFlow : event::kFlowEnd,
                  format::MixIds(process_->index, slice.correlation));
    }
    if (const auto bytes = analysis::BytesOf(exchanges)) {
      AddArgument("bytes", analysis::Number(*bytes), begin);
    }
    AddMessages(exchanges, CommEvent::Kind::kSend, event::kFlow, begin);
    WriteEvent(slice.start_ns, begin);
  }

  void Leave(size_t row, const Slice& slice, Exchanges exchanges) override {
    // A flow to the call itself would be turned round if that began before the
    // send, so it goes to an instant at the call's end.
    Message arrival;
    AddMessages(exchanges, CommEvent::Kind::kReceived, event::kFlowEnd,
                arrival);
    if (!arrival.bytes().empty()) {
      arrival.Append(EventOf(event::kInstant, rows_[row]));
      WriteEvent(slice.end_ns(),
                 arrival.Number(event::kName, Intern(kEventNames, "received"))
                     .Number(event::kCategory, Intern(kCategories, "message")));
    }
    WriteEvent(slice.end_ns(), EventOf(event::kEnd, rows_[row]));
  }

  void AddInstant(const Slice& slice) override {
    if (!slice.lane.has_values()) {
      return WriteEvent(slice.start_ns,
                        NamedEventOf(event::kInstant, rows_[0], slice));
    }
    Message value = EventOf(event::kValue, rows_[0]);
    if (const auto* real = std::get_if<double>(&slice.detail)) {
      if (!std::isfinite(*real)) return;
      value.Fixed(event::kReal, std::bit_cast<uint64_t>(*real));
    } else {
      value.PresentNumber(event::kInteger, std::get<int64_t>(slice.detail));
    }
    WriteEvent(slice.start_ns, value);
  }

 private:
  static Message EventOf(int type, uint64_t uuid) {
    return Message().Number(event::kType, type).Number(event::kTrack, uuid);
  }

  Message NamedEventOf(int type, uint64_t uuid, const Slice& slice) {
    Message named = EventOf(type, uuid);
    named.Number(event::kName, Intern(kEventNames, process_->names[slice.name]))
        .Number(
            event::kCategory,
            Intern(kCategories,
                   slice.open ? "unfinished" : Slice::kKindNames[slice.kind]));
    return named;
  }

  void AddArgument(absl::string_view name, const analysis::Cell& value,
                   Message& out) {
    Message one;
    one.Number(argument::kName, Intern(kArgumentNames, name));
    if (const auto* integer = std::get_if<analysis::WideInt>(&value)) {
      one.PresentNumber(argument::kInteger, static_cast<int64_t>(*integer));
    } else if (const auto* real = std::get_if<double>(&value)) {
      one.Fixed(argument::kReal, std::bit_cast<uint64_t>(*real));
    } else {
      one.PresentBytes(argument::kText,
                       Printable(std::get<std::string>(value)));
    }
    out.Bytes(event::kArgument, one.bytes());
  }

  void AddDetail(const Slice& slice, Message& out) {
    if (const auto* integer = std::get_if<int64_t>(&slice.detail)) {
      AddArgument("value", *integer, out);
    }
    if (const auto* real = std::get_if<double>(&slice.detail)) {
      AddArgument("value", *real, out);
    }
    if (const auto* copy = std::get_if<Slice::Copy>(&slice.detail);
        copy != nullptr && copy->bytes) {
      AddArgument("bytes", analysis::Number(*copy->bytes), out);
    }
    if (const auto* launch = std::get_if<Slice::Launch>(&slice.detail);
        launch != nullptr && launch->grid[0] != 0) {
      AddArgument("grid", absl::StrJoin(launch->grid, " x "), out);
      AddArgument("block", absl::StrJoin(launch->block, " x "), out);
      AddArgument("registers per thread", int64_t{launch->registers_per_thread},
                  out);
      AddArgument("shared bytes", int64_t{launch->shared_bytes}, out);
    }
  }

  void AddMessages(Exchanges exchanges, CommEvent::Kind kind, int field,
                   Message& out) const {
    const uint32_t own = process_->process.rank.value_or(0);
    for (const CommEvent& message : exchanges) {
      if (message.kind != kind || message.nccl || message.sequence == 0) {
        continue;
      }
      const bool sends = kind == CommEvent::Kind::kSend;
      const uint64_t parts[] = {message.sequence, message.tag,
                                sends ? own : message.peer,
                                sends ? message.peer : own};
      out.Fixed(field, absl::c_accumulate(parts, message.communicator,
                                          format::MixIds));
    }
  }

  // A new one goes out with the next event.
  uint64_t Intern(Interned table, absl::string_view text) {
    auto& ids = ids_[table - 1];
    const auto [entry, added] = ids.try_emplace(text, ids.size() + 1);
    if (added) {
      interned_.Bytes(table, Message()
                                 .Number(1, entry->second)
                                 .PresentBytes(2, ValidUtf8(text))
                                 .bytes());
    }
    return entry->second;
  }

  uint64_t AddTrack(Message described) {
    Write(Message().Bytes(packet::kTrack,
                          described.Number(track::kUuid, ++tracks_).bytes()));
    return tracks_;
  }

  void WriteEvent(int64_t time_ns, const Message& body) {
    Write(Message()
              .PresentNumber(packet::kTimestamp, time_ns)
              .Bytes(packet::kEvent, body.bytes())
              .Bytes(packet::kInterned, interned_.bytes())
              .Number(packet::kFlags, packet::kNeedsState));
    interned_.Clear();
  }

  void Write(Message body) {
    body.Number(packet::kSequence, 1);
    file_.Write(Message::Key(1, body.bytes().size()));
    file_.Write(body.bytes());
  }

  static constexpr uint64_t kMadeUpPids = 1'000'000'000;

  ByteFile file_;
  int rank_digits_;  // The viewer sorts by name.
  absl::flat_hash_set<uint64_t> pids_;
  std::array<absl::flat_hash_map<std::string, uint64_t>, 3> ids_;
  Message interned_;
  uint64_t tracks_ = 0;
  const analysis::SlicedProcess* process_ = nullptr;
  uint64_t process_track_ = 0;
  std::vector<uint64_t> rows_;
};

}  // namespace

Exported ExportPerfetto(const ExportRequest& request, const Staging& out) {
  return ExportTracks<PerfettoWriter>(request, out);
}

}  // namespace gpuprof::output

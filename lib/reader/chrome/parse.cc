// Sorts a file's events into scopes, calls and GPU work.
#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "reader/chrome/contents.h"
#include "reader/chrome/event.h"

namespace gpuprof::reader::chrome {
namespace {

using format::CopyKind;
using format::kNoId;
using HostEvent = Contents::HostEvent;

bool IsAmong(absl::string_view word,
             std::initializer_list<absl::string_view> words) {
  return absl::c_linear_search(words, word);
}

// Thread ids come both signed and unsigned, and end up the same in 32 bits.
std::optional<uint32_t> IdIn(absl::string_view text) {
  return IntegerIn(absl::StripPrefix(text, "stream "));
}

std::string Normalised(const std::string& id) {
  const std::optional<uint32_t> number = IdIn(id);
  return number ? std::to_string(*number) : id;
}

// The name reads "Memcpy HtoD (Pageable -> Device)".
CopyKind KindOfCopy(absl::string_view name) {
  absl::ConsumePrefix(&name, "Memcpy ");
  const auto* found =
      absl::c_find(format::kCopyKindNames, name.substr(0, name.find(' ')));
  return found == std::end(format::kCopyKindNames)
             ? CopyKind::kUnknown
             : static_cast<CopyKind>(found -
                                     std::begin(format::kCopyKindNames));
}

class Parser {
 public:
  Parser(const std::string& path, Contents& out) : json_(path), out_(out) {}

  absl::Status Run() {
    // A program's output may stand above the trace, and be JSON too.
    while (!is_trace_ && json_.SeekDocument()) {
      if (json_.Peek() == '[') {
        ReadEvents();
      } else {
        json_.Object([this](absl::string_view key) { ReadMember(key); });
      }
    }
    const bool empty =
        out_.host.empty() && out_.kernels.empty() && out_.copies.empty();
    if (empty && !json_.ok()) return json_.status();
    if (!is_trace_) {
      return absl::InvalidArgumentError("it is JSON, but has no trace events");
    }
    if (json_.SeekDocument()) {
      return absl::InvalidArgumentError(
          "more JSON follows the trace; give each trace a file");
    }
    Finish();
    return absl::OkStatus();
  }

 private:
  struct Lane {
    uint32_t tid = 0;
    std::vector<size_t> open;  // Places in Contents::host.
  };
  using LaneKey = std::pair<std::string, std::string>;

  void ReadMember(absl::string_view key) {
    format::Process& process = out_.summary.process;
    if (key == "traceEvents") {
      is_trace_ = true;
      ReadEvents();
    } else if (key == "baseTimeNanoseconds") {
      base_ns_ =
          std::clamp<int64_t>(ReadInteger(json_).value_or(0), 0, INT64_MAX / 2);
    } else if (key == "deviceProperties") {
      json_.Array([this] { ReadDevice(); });
    } else if (key == "distributedInfo") {
      json_.Object([&](absl::string_view name) {
        if (name != "rank" && name != "world_size") return json_.Skip();
        std::optional<uint32_t>& field =
            name == "rank" ? process.rank : process.world_size;
        field = ReadInteger(json_);
      });
    } else {
      json_.Skip();
    }
  }

  void ReadDevice() {
    format::Device device = {.id = kNoId, .cuda_visible = true};
    json_.Object([&](absl::string_view name) {
      if (name == "name") return json_.Text(device.name);
      const std::string key(name);
      const int64_t value = ReadInteger(json_).value_or(0);
      if (key == "id") device.id = value;
      if (key == "totalGlobalMem") device.memory_bytes = value;
      if (key == "computeMajor") device.compute_major = value;
      if (key == "computeMinor") device.compute_minor = value;
      if (key == "numSms") device.multiprocessors = value;
    });
    if (device.id != kNoId && !device.name.empty()) {
      out_.devices.push_back(device);
    }
  }

  void ReadEvents() {
    json_.Array([this] {
      event_.Read(json_);
      if (json_.ok() && !event_.phase.empty()) AddEvent();
    });
  }

  void AddEvent() {
    is_trace_ = true;
    const std::string& phase = event_.phase;
    if (phase == "M") {
      if (event_.name == "process_name") {
        process_names_[Normalised(event_.pid)] = event_.given_name;
      }
      if (event_.name == "thread_name") {
        thread_names_[KeyOfLane()] = event_.given_name;
      }
    } else if (IsAmong(event_.category,
                       {"trace", "cuda_sync", "gpu_user_annotation", "overhead",
                        "cuda_profiler_range", "cpu_instant_event"}) ||
               IsAmong(phase, {"s", "t", "f"})) {
      // Kineto's remarks on other events, and the arrows between them.
    } else if (!IsAmong(phase, {"X", "B", "E", "i", "I"})) {
      ++out_.summary.unread_events;
    } else if (phase == "X" &&
               IsAmong(event_.category, {"kernel", "gpu_memcpy", "memcpy",
                                         "gpu_memset", "memset"})) {
      AddGpuWork();
    } else {
      AddHostEvent();
    }
  }

  std::optional<format::Span> TakeSpan() {
    const int64_t duration =
        event_.phase == "X" ? event_.duration_ns.value_or(-1) : 0;
    if (!event_.time_ns || duration < 0) return std::nullopt;
    first_ns_ = std::min(first_ns_, *event_.time_ns);
    last_ns_ = std::max(last_ns_, *event_.time_ns + duration);
    return format::Span{*event_.time_ns, duration,
                        event_.arguments.correlation};
  }

  void AddGpuWork() {
    const Event::Arguments& given = event_.arguments;
    // CUPTI gives work that had not finished no times at all.
    const bool unfinished = event_.time_ns == 0 && event_.duration_ns == 0;
    const std::optional<format::Span> span =
        unfinished ? std::nullopt : TakeSpan();
    if (!span) {
      ++out_.summary.losses.invalid_gpu_records;
      return;
    }
    const format::Place place = {
        given.device.value_or(IdIn(event_.pid).value_or(kNoId)),
        given.context.value_or(kNoId),
        given.stream.value_or(IdIn(event_.tid).value_or(kNoId))};
    if (event_.category == "kernel") {
      out_.kernels.push_back({*span, place, out_.names.Intern(event_.name),
                              given.grid, given.block, given.registers,
                              given.shared_bytes});
      return;
    }
    out_.copies.push_back(
        {.span = *span,
         .place = place,
         .kind = absl::EndsWith(event_.category, "memset")
                     ? CopyKind::kMemset
                     : KindOfCopy(event_.name),
         .bytes = given.bytes.value_or(0),
         .source_device = given.from_device.value_or(kNoId),
         .destination_device = given.to_device.value_or(kNoId),
         .bytes_known = given.bytes.has_value()});
  }

  void AddHostEvent() {
    const std::optional<format::Span> span = TakeSpan();
    Lane& lane = CurrentLane();
    if (event_.phase == "E" && span && !lane.open.empty() &&
        out_.host[lane.open.back()].begin_ns <= span->start_ns) {
      out_.host[lane.open.back()].end_ns = span->start_ns;
      lane.open.pop_back();
      return;
    }
    if (!span || event_.phase == "E") {
      ++out_.summary.invalid_host_records;
      return;
    }
    HostEvent event = {span->start_ns,
                       span->end_ns(),
                       0,
                       lane.tid,
                       event_.arguments.correlation,
                       HostEvent::kScope};
    if (event_.phase == "X" &&
        IsAmong(event_.category, {"cuda_runtime", "cuda_driver", "runtime"}) &&
        event.correlation != 0) {
      event.kind = HostEvent::kCall;
      calling_pids_.insert(Normalised(event_.pid));
    } else if (event_.phase == "B") {
      event.end_ns = HostEvent::kNever;
      lane.open.push_back(out_.host.size());
    } else if (event_.phase != "X") {
      event.kind = HostEvent::kMark;
    }
    event.name = out_.names.InternInDomain(Domain(), event_.name);
    out_.host.push_back(event);
    if (event.kind == HostEvent::kScope &&
        absl::StartsWith(event_.name, "ProfilerStep#")) {
      out_.host.push_back({event.begin_ns, event.begin_ns, event.name,
                           event.tid, 0, HostEvent::kStep});
    }
    if (out_.summary.process.pid == 0) {
      out_.summary.process.pid = IdIn(event_.pid).value_or(0);
    }
  }

  [[nodiscard]] absl::string_view Domain() const {
    if (event_.category == "operator") return "cpu_op";
    return event_.category.empty() ? absl::string_view("trace")
                                   : event_.category;
  }

  [[nodiscard]] LaneKey KeyOfLane() const {
    return {Normalised(event_.pid), Normalised(event_.tid)};
  }

  // A lane keeps its thread id, unless that is no number or another lane has
  // it.
  Lane& CurrentLane() {
    const auto [entry, added] = lanes_.try_emplace(KeyOfLane());
    Lane& lane = entry->second;
    if (!added) return lane;
    lane.tid = IdIn(event_.tid).value_or(0);
    while (lane.tid == 0 || !taken_tids_.insert(lane.tid).second) {
      lane.tid = ++made_up_tid_;
    }
    return lane;
  }

  void Finish() {
    for (const auto& [key, lane] : lanes_) {
      const std::string& name = thread_names_[key];
      out_.thread_names[lane.tid] =
          name.empty() ? process_names_[key.first] : name;
    }
    ProcessSummary& summary = out_.summary;
    if (first_ns_ > last_ns_) first_ns_ = last_ns_ = 0;
    summary.process.start_ns = first_ns_;
    summary.process.program =
        process_names_[std::to_string(summary.process.pid)];
    summary.recorded_ns = last_ns_ - first_ns_;
    summary.damage = json_.status();
    summary.finished = json_.ok();
    summary.windows = 1;
    summary.counts_drops = false;
    summary.gpu_recorded = !out_.kernels.empty() || !out_.copies.empty();
    if (calling_pids_.size() > 1) {
      summary.sources.push_back({format::kCuptiSource,
                                 format::SourceState::kRecording,
                                 "the file mixes several processes, whose work "
                                 "may stand under each other's scopes"});
    }
    // Without a base, only older files' times count from 1970.
    constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;
    out_.clock = base_ns_ != 0 || first_ns_ > kYear2001Ns
                     ? format::ClockPair{0, base_ns_}
                     : format::ClockPair{first_ns_, 0};
  }

  JsonScanner json_;
  Contents& out_;
  Event event_;
  bool is_trace_ = false;
  int64_t base_ns_ = 0;
  int64_t first_ns_ = INT64_MAX;
  int64_t last_ns_ = INT64_MIN;
  absl::flat_hash_map<LaneKey, Lane> lanes_;
  absl::flat_hash_set<uint32_t> taken_tids_;
  uint32_t made_up_tid_ = 1'000'000'000;
  absl::flat_hash_map<LaneKey, std::string> thread_names_;
  absl::flat_hash_map<std::string, std::string> process_names_;
  absl::flat_hash_set<std::string> calling_pids_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Contents>> Parse(const std::string& path) {
  auto contents = std::make_unique<Contents>();
  contents->summary.file = path;
  absl::Status status = Parser(path, *contents).Run();
  if (!status.ok()) return status;
  return contents;
}

}  // namespace gpuprof::reader::chrome

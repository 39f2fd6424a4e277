// Imports the .xplane.pb files of the JAX and TensorFlow profilers, one plane
// at a time. In XLA's terms, a plane is the host or one device, a line is one
// of its threads or streams, and a stat is an attribute of an event or a plane.
#include "reader/import/xplane/xspace.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "reader/import/in_memory/trace.h"
#include "reader/import/text/parse.h"
#include "reader/import/xplane/gpu_work.h"
#include "reader/io/decompressing_input.h"
#include "reader/model/device_limits.h"
#include "xplane.pb.h"

namespace gpuprof::reader::xplane {
namespace {

namespace io = google::protobuf::io;
using google::protobuf::internal::WireFormatLite;
using gpuprof::xplane::Event;
using gpuprof::xplane::Line;
using gpuprof::xplane::Plane;
using gpuprof::xplane::Stat;
using HostEvent = in_memory::Trace::HostEvent;

// Protobuf tags (field number << 3 | wire type). The first two are fields of
// XSpace, and the last two are fields of XPlane.
constexpr uint32_t kPlaneTag = 0x0A;
constexpr uint32_t kHostNameTag = 0x22;
constexpr uint32_t kPlaneIdTag = 0x08;
constexpr uint32_t kPlaneNameTag = 0x12;

// Adds the events of one plane to an in_memory::Trace.
class PlaneReader {
 public:
  PlaneReader(const Plane& plane, NameTable& names, in_memory::Trace& out)
      : plane_(plane), names_(names), out_(out) {}

  void Read() {
    if (const std::optional<uint32_t> gpu = ParseGpuIndex(plane_.name())) {
      ReadDevice(*gpu);
      for (const Line& line : plane_.lines()) ReadStream(*gpu, line);
    } else if (absl::StartsWith(plane_.name(), "/host:")) {
      for (const Line& line : plane_.lines()) ReadThread(line);
    } else {
      for (const Line& line : plane_.lines()) {
        out_.summary.unread_events += line.events_size();
      }
    }
    if (const auto start = IntStat(plane_.stats(), "profile_start_time")) {
      out_.base_ns = std::clamp<int64_t>(*start, 0, INT64_MAX / 2);
    }
  }

 private:
  template <typename Names>
  static absl::string_view FindName(const Names& names, int64_t id) {
    const auto found = names.find(id);
    return found == names.end() ? absl::string_view() : found->second.name();
  }

  [[nodiscard]] absl::string_view StatName(const Stat& stat) const {
    return FindName(plane_.stat_names(), stat.name_id());
  }

  [[nodiscard]] absl::string_view StatText(const Stat& stat) const {
    return stat.value_case() == Stat::kTextId
               ? FindName(plane_.stat_names(), stat.text_id())
               : stat.text();
  }

  // Returns the integer value of the stat called `name`, if there is one.
  template <typename Stats>
  [[nodiscard]] std::optional<int64_t> IntStat(const Stats& stats,
                                               absl::string_view name) const {
    for (const Stat& stat : stats) {
      if (StatName(stat) != name) continue;
      if (stat.value_case() == Stat::kSignedNumber) return stat.signed_number();
      if (stat.value_case() != Stat::kUnsignedNumber) {
        return ParseInteger(StatText(stat));
      }
      return static_cast<int64_t>(stat.unsigned_number());
    }
    return std::nullopt;
  }

  // Converts an event's picoseconds to nanoseconds, and extends the trace to
  // include the event. `round_end` is set for host events. It rounds down the
  // end time instead of the duration, so that events that nest in picoseconds
  // still nest afterwards.
  std::optional<format::Span> MakeSpan(const Line& line, const Event& event,
                                       bool round_end) {
    constexpr int64_t kPsPerNs = 1000;
    int64_t start_ns = 0;
    if (event.duration_ps() < 0 || event.duration_ps() > INT64_MAX / 2 ||
        __builtin_add_overflow(line.start_ns(), event.offset_ps() / kPsPerNs,
                               &start_ns)) {
      return std::nullopt;
    }
    const int64_t rest_ps = round_end ? event.offset_ps() % kPsPerNs : 0;
    return out_.Include(
        start_ns, (rest_ps + event.duration_ps()) / kPsPerNs,
        static_cast<uint32_t>(
            IntStat(event.stats(), "correlation_id").value_or(0)));
  }

  void ReadDevice(uint32_t id) {
    const auto number = [this](absl::string_view name) {
      return static_cast<uint64_t>(IntStat(plane_.stats(), name).value_or(0));
    };
    format::Device device = {.id = id, .cuda_visible = true};
    device.compute_major = number("compute_cap_major");
    device.compute_minor = number("compute_cap_minor");
    device.memory_bytes = number("memory_size");
    device.multiprocessors = number("core_count");
    for (const Stat& stat : plane_.stats()) {
      if (StatName(stat) == "device_vendor" && StatText(stat) == "AMD") {
        device.vendor = format::Vendor::kAmd;
      }
      if (StatName(stat) == "gpu_device_name") {
        device.name = std::string(StatText(stat));
      }
    }
    FillInLimits(device);
    if (device.multiprocessors != 0) out_.devices.push_back(device);
  }

  void ReadStream(uint32_t gpu, const Line& line) {
    const std::optional<uint32_t> stream = ParseStreamId(line.name());
    if (!stream) return;
    for (const Event& event : line.events()) {
      Details details;
      for (const Stat& stat : event.stats()) {
        if (details.MatchKey(StatName(stat))) {
          details.text = std::string(StatText(stat));
        }
      }
      AddWork(MakeSpan(line, event, /*round_end=*/false),
              {gpu, format::kNoId, *stream},
              FindName(plane_.event_names(), event.name_id()), details, names_,
              out_);
    }
  }

  void ReadThread(const Line& line) {
    if (line.events().empty()) return;
    const uint32_t tid = out_.NewThread(line.id());
    out_.thread_names[tid] = line.name();
    for (const Event& event : line.events()) {
      const absl::string_view name =
          FindName(plane_.event_names(), event.name_id());
      const std::optional<format::Span> span =
          MakeSpan(line, event, /*round_end=*/true);
      if (!span) {
        ++out_.summary.invalid_host_records;
      } else if (span->correlation != 0) {
        out_.calls.push_back(
            {*span, names_.InternCall(ApiCallName(name)), tid});
      } else {
        const auto step = static_cast<uint32_t>(
            IntStat(event.stats(), "step_num").value_or(format::kNoId));
        out_.host.push_back({span->start_ns, span->end_ns(),
                             names_.InternInDomain("xla", name), tid, step,
                             HostEvent::kScope});
      }
    }
  }

  const Plane& plane_;
  NameTable& names_;
  in_memory::Trace& out_;
};

// Adapts the decompressed file to protobuf's stream interface.
class InputAdapter final : public io::CopyingInputStream {
 public:
  explicit InputAdapter(DecompressingInput& input) : input_(input) {}

  int Read(void* buffer, int size) override {
    const absl::string_view block = input_.Read(size);
    std::copy(block.begin(), block.end(), static_cast<char*>(buffer));
    return static_cast<int>(block.size());
  }

 private:
  DecompressingInput& input_;
};

// Parses the fields of the XSpace one at a time, because the whole message can
// exceed protobuf's limit of 2 GiB.
absl::Status ReadFields(io::ZeroCopyInputStream& file, NameTable& names,
                        in_memory::Trace& out) {
  while (true) {
    io::CodedInputStream in(&file);
    const uint32_t tag = in.ReadTag();
    if (tag == 0 && in.ConsumedEntireMessage()) return absl::OkStatus();
    Plane plane;
    bool ok = false;
    if (tag == kPlaneTag) {
      ok = WireFormatLite::ReadMessage(&in, &plane);
    } else if (tag == kHostNameTag) {
      ok = WireFormatLite::ReadBytes(&in, &out.summary.process.host);
    } else {
      ok = WireFormatLite::SkipField(&in, tag);
    }
    if (!ok) return absl::DataLossError("an XPlane is damaged or cut short");
    PlaneReader(plane, names, out).Read();
  }
}

}  // namespace

bool MayBeXSpace(const std::string& /*path*/, absl::string_view start) {
  io::CodedInputStream in(reinterpret_cast<const uint8_t*>(start.data()),
                          static_cast<int>(start.size()));
  uint64_t ignored = 0;
  if (in.ReadTag() != kPlaneTag || !in.ReadVarint64(&ignored)) return false;
  uint32_t tag = in.ReadTag();
  if (tag == kPlaneIdTag && in.ReadVarint64(&ignored)) tag = in.ReadTag();
  std::string name;
  return tag == kPlaneNameTag && WireFormatLite::ReadBytes(&in, &name) &&
         (absl::StartsWith(name, "/") || name == "Task Environment");
}

ProcessSources Open(const OpenContext& context) {
  auto trace = std::make_unique<in_memory::Trace>();
  DecompressingInput input(context.path);
  InputAdapter adapter(input);
  io::CopyingInputStreamAdaptor file(&adapter);
  absl::Status& damage = trace->summary.damage;
  damage = ReadFields(file, context.names, *trace);
  damage.Update(input.status());
  if (trace->empty() && !damage.ok()) return damage;
  return std::vector{in_memory::MakeSource(std::move(trace), context)};
}

}  // namespace gpuprof::reader::xplane

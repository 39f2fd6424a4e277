#include "reader/import/xplane/xspace.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "reader/import/in_memory/trace.h"
#include "reader/import/text/spellings.h"
#include "reader/import/xplane/gpu_work.h"
#include "reader/io/unpacking_input.h"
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
using HostEvent = loaded::Trace::HostEvent;

// Field numbers with their wire types, in the file and in a plane.
constexpr uint32_t kPlaneTag = 0x0A;
constexpr uint32_t kHostNameTag = 0x22;
constexpr uint32_t kPlaneIdTag = 0x08;
constexpr uint32_t kPlaneNameTag = 0x12;

class PlaneReader {
 public:
  PlaneReader(const Plane& plane, NameTable& names, loaded::Trace& out)
      : plane_(plane), names_(names), out_(out) {}

  void Read() {
    if (const std::optional<uint32_t> gpu = GpuNamed(plane_.name())) {
      ReadDevice(*gpu);
      for (const Line& line : plane_.lines()) ReadStream(*gpu, line);
    } else if (absl::StartsWith(plane_.name(), "/host:")) {
      for (const Line& line : plane_.lines()) ReadThread(line);
    } else {
      for (const Line& line : plane_.lines()) {
        out_.summary.unread_events += line.events_size();
      }
    }
    if (const auto start = Number(plane_.stats(), "profile_start_time")) {
      out_.base_ns = std::clamp<int64_t>(*start, 0, INT64_MAX / 2);
    }
  }

 private:
  template <typename Names>
  static absl::string_view NameIn(const Names& names, int64_t id) {
    const auto found = names.find(id);
    return found == names.end() ? absl::string_view() : found->second.name();
  }

  [[nodiscard]] absl::string_view NameOf(const Stat& stat) const {
    return NameIn(plane_.stat_names(), stat.name_id());
  }

  [[nodiscard]] absl::string_view TextOf(const Stat& stat) const {
    return stat.value_case() == Stat::kTextId
               ? NameIn(plane_.stat_names(), stat.text_id())
               : stat.text();
  }

  template <typename Stats>
  [[nodiscard]] std::optional<int64_t> Number(const Stats& stats,
                                              absl::string_view name) const {
    for (const Stat& stat : stats) {
      if (NameOf(stat) != name) continue;
      if (stat.value_case() == Stat::kSignedNumber) return stat.signed_number();
      if (stat.value_case() != Stat::kUnsignedNumber) {
        return IntegerIn(TextOf(stat));
      }
      return static_cast<int64_t>(stat.unsigned_number());
    }
    return std::nullopt;
  }

  // `to_the_end` rounds the end down instead of the duration, so that scopes
  // that nest in picoseconds still do.
  std::optional<format::Span> TakeSpan(const Line& line, const Event& event,
                                       bool to_the_end) {
    constexpr int64_t kPsPerNs = 1000;
    int64_t start_ns = 0;
    if (event.duration_ps() < 0 || event.duration_ps() > INT64_MAX / 2 ||
        __builtin_add_overflow(line.start_ns(), event.offset_ps() / kPsPerNs,
                               &start_ns)) {
      return std::nullopt;
    }
    const int64_t rest_ps = to_the_end ? event.offset_ps() % kPsPerNs : 0;
    return out_.Cover(start_ns, (rest_ps + event.duration_ps()) / kPsPerNs,
                      static_cast<uint32_t>(
                          Number(event.stats(), "correlation_id").value_or(0)));
  }

  void ReadDevice(uint32_t id) {
    const auto number = [this](absl::string_view name) {
      return static_cast<uint64_t>(Number(plane_.stats(), name).value_or(0));
    };
    format::Device device = {.id = id, .cuda_visible = true};
    device.compute_major = number("compute_cap_major");
    device.compute_minor = number("compute_cap_minor");
    device.memory_bytes = number("memory_size");
    device.multiprocessors = number("core_count");
    for (const Stat& stat : plane_.stats()) {
      if (NameOf(stat) == "device_vendor" && TextOf(stat) == "AMD") {
        device.vendor = format::Vendor::kAmd;
      }
      if (NameOf(stat) == "gpu_device_name") {
        device.name = std::string(TextOf(stat));
      }
    }
    FillInLimits(device);
    if (device.multiprocessors != 0) out_.devices.push_back(device);
  }

  void ReadStream(uint32_t gpu, const Line& line) {
    const std::optional<uint32_t> stream = StreamNamed(line.name());
    if (!stream) return;
    for (const Event& event : line.events()) {
      Details details;
      for (const Stat& stat : event.stats()) {
        if (details.TakeKindFrom(NameOf(stat))) {
          details.text = std::string(TextOf(stat));
        }
      }
      AddWork(TakeSpan(line, event, /*to_the_end=*/false),
              {gpu, format::kNoId, *stream},
              NameIn(plane_.event_names(), event.name_id()), details, names_,
              out_);
    }
  }

  void ReadThread(const Line& line) {
    if (line.events().empty()) return;
    const uint32_t tid = out_.NewThread(line.id());
    out_.thread_names[tid] = line.name();
    for (const Event& event : line.events()) {
      const absl::string_view name =
          NameIn(plane_.event_names(), event.name_id());
      const std::optional<format::Span> span =
          TakeSpan(line, event, /*to_the_end=*/true);
      if (!span) {
        ++out_.summary.invalid_host_records;
      } else if (span->correlation != 0) {
        out_.calls.push_back({*span, names_.InternCall(CallNamed(name)), tid});
      } else {
        const auto step = static_cast<uint32_t>(
            Number(event.stats(), "step_num").value_or(format::kNoId));
        out_.host.push_back({span->start_ns, span->end_ns(),
                             names_.InternInDomain("xla", name), tid, step,
                             HostEvent::kScope});
      }
    }
  }

  const Plane& plane_;
  NameTable& names_;
  loaded::Trace& out_;
};

class Bytes final : public io::CopyingInputStream {
 public:
  explicit Bytes(UnpackingInput& input) : input_(input) {}

  int Read(void* buffer, int size) override {
    const absl::string_view piece = input_.Read(size);
    std::copy(piece.begin(), piece.end(), static_cast<char*>(buffer));
    return static_cast<int>(piece.size());
  }

 private:
  UnpackingInput& input_;
};

// One at a time, since all together may be over protobuf's limit of 2 GiB.
absl::Status ReadFields(io::ZeroCopyInputStream& file, NameTable& names,
                        loaded::Trace& out) {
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
    if (!ok) return absl::DataLossError("its XPlane is damaged or cut short");
    PlaneReader(plane, names, out).Read();
  }
}

}  // namespace

bool MayBeSpace(const std::string& /*path*/, absl::string_view start) {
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

ProcessSources Open(const Opening& opening) {
  auto trace = std::make_unique<loaded::Trace>();
  UnpackingInput input(opening.path);
  Bytes bytes(input);
  io::CopyingInputStreamAdaptor file(&bytes);
  absl::Status& damage = trace->summary.damage;
  damage = ReadFields(file, opening.names, *trace);
  damage.Update(input.status());
  if (trace->empty() && !damage.ok()) return damage;
  return std::vector{loaded::SourceOf(std::move(trace), opening)};
}

}  // namespace gpuprof::reader::xplane

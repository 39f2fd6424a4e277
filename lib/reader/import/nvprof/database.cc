#include "reader/import/nvprof/database.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/model/device_limits.h"
#include "reader/model/interval_player.h"
#include "reader/import/in_memory/trace.h"
#include "reader/import/nvprof/call_names.h"
#include "reader/import/text/spellings.h"
#include "reader/import/sqlite/cupti_rows.h"

namespace gpuprof::reader::nvprof {
namespace {

using format::CopyKind;
using format::kNoId;
using format::MemoryKind;
using format::PageEventKind;
using sqlite::Rows;
using HostEvent = loaded::Trace::HostEvent;

// CUPTI's numbers.
constexpr uint32_t kThreadObject = 2;
constexpr uint32_t kInstantFlag = 1;
constexpr uint32_t kStartFlag = 2;
constexpr uint32_t kEndFlag = 4;
constexpr uint32_t kStreamSynchronize = 3;
constexpr uint32_t kFirstProfilerOverhead = 1 << 16;
enum Counter : uint32_t {
  kHostToDevice = 1,
  kDeviceToHost,
  kCpuFault,
  kGpuFault,
  kThrashing,
  kThrottling,
  kRemoteMap,
  kDeviceToDevice,
};

MemoryKind MemoryOf(const Rows& row, absl::string_view column) {
  return EnumNumbered(row.Get(column), MemoryKind::kManagedStatic);
}

// The object is a process id and then a thread id.
uint32_t ThreadOf(const Rows& row) {
  const absl::string_view object = row.Text("objectId");
  uint32_t ids[2] = {};
  if (object.size() >= sizeof ids) std::memcpy(ids, object.data(), sizeof ids);
  return ids[1];
}

std::string UuidOf(const Rows& row) {
  std::string digits = absl::BytesToHexString(row.Text("uuid"));
  if (digits.size() != 32) return "";
  for (const size_t dash : {20, 16, 12, 8}) digits.insert(dash, "-");
  return "GPU-" + digits;
}

class Loader {
 public:
  Loader(sqlite::Database& database, NameTable& names, loaded::Trace& out)
      : database_(database), names_(names), out_(out) {}

  void Load() {
    for (Rows row = database_.Table("StringTable"); !row.done(); row.Next()) {
      // Number zero stands for none.
      const auto id = row.Get<int64_t>("_id_");
      if (id != 0) strings_[id] = std::string(row.Text("value"));
    }
    Each("DEVICE", [this](const Rows& row) { AddDevice(row); });
    Each("NAME", [this](const Rows& row) { AddName(row); });
    Each("RUNTIME", [this](const Rows& row) { AddCall(row, false); });
    Each("DRIVER", [this](const Rows& row) { AddCall(row, true); });
    Each(
        "MARKER", [this](const Rows& row) { AddMarker(row); },
        "ORDER BY timestamp, _id_");
    for (const char* kind : {"KERNEL", "CONCURRENT_KERNEL"}) {
      Each(kind, [this](const Rows& row) {
        AddWork(row, out_.kernels,
                KernelOf(row, names_.InternKernel(String(row, "name"))));
      });
    }
    for (const char* kind : {"MEMCPY", "MEMCPY2"}) {
      Each(kind, [this](const Rows& row) {
        AddWork(row, out_.copies,
                CopyOf(row, CopyKindNumbered(row.Get("copyKind")),
                       MemoryOf(row, "srcKind"), MemoryOf(row, "dstKind")));
      });
    }
    Each("MEMSET", [this](const Rows& row) {
      AddWork(row, out_.copies,
              CopyOf(row, CopyKind::kMemset, MemoryKind::kUnknown,
                     MemoryOf(row, "memoryKind")));
    });
    Each("UNIFIED_MEMORY_COUNTER", [this](const Rows& row) { AddPaging(row); });
    Each("SYNCHRONIZATION", [this](const Rows& row) { AddSync(row); });
    Each("OVERHEAD", [this](const Rows& row) { AddOverhead(row); });
    Each("MEMORY2", [this](const Rows& row) {
      constexpr uint32_t kRelease = 2;
      AddAllocation(row, "timestamp",
                    row.Get("memoryOperationType") == kRelease);
    });
    if (out_.allocations.empty()) {
      Each("MEMORY", [this](const Rows& row) {
        AddAllocation(row, "start", /*is_free=*/false);
        AddAllocation(row, "end", /*is_free=*/true);
      });
    }
    Each("METRIC", [this](const Rows& row) { AddCounter(row, "metric"); });
    Each("EVENT", [this](const Rows& row) { AddCounter(row, "event"); });
    if (!counters_.empty()) ReplaceTimelineByCounters();
    out_.summary.gpu_recorded = !out_.calls.empty();
    out_.summary.damage = database_.failure();
  }

 private:
  template <typename Add>
  void Each(absl::string_view kind, Add add, absl::string_view rest = "") {
    for (Rows row =
             database_.Table(absl::StrCat("CUPTI_ACTIVITY_KIND_", kind), rest);
         !row.done(); row.Next()) {
      add(row);
    }
  }

  const std::string& String(const Rows& row, absl::string_view column) {
    return strings_[row.Get<int64_t>(column)];
  }

  // CUPTI gives zero for a time that it does not know.
  std::optional<format::Span> TakeSpan(const Rows& row,
                                       absl::string_view from = "start",
                                       absl::string_view to = "end") {
    const auto start = row.Get<int64_t>(from);
    const auto end = row.Get<int64_t>(to);
    if (start <= 0 || end < start) return std::nullopt;
    return out_.Cover(start, end - start, row.Get("correlationId"));
  }

  template <typename Record>
  void AddWork(const Rows& row, std::deque<Record>& records, Record record) {
    if (const std::optional<format::Span> span = TakeSpan(row)) {
      records.emplace_back(record).span = *span;
    } else {
      ++out_.summary.losses.invalid_gpu_records;
    }
  }

  void AddDevice(const Rows& row) {
    format::Device device = {
        .id = row.Get("id"),
        .uuid = UuidOf(row),
        .name = String(row, "name"),
        .cuda_visible = row.Get<uint32_t>("isCudaVisible", 1) != 0,
        .compute_major = row.Get("computeCapabilityMajor"),
        .compute_minor = row.Get("computeCapabilityMinor"),
        .memory_bytes = row.Get<uint64_t>("globalMemorySize"),
        .memory_kb_per_s = row.Get<uint64_t>("globalMemoryBandwidth"),
        .multiprocessors = row.Get("numMultiprocessors"),
        .warps_per_multiprocessor = row.Get("maxWarpsPerMultiprocessor"),
        .blocks_per_multiprocessor = row.Get("maxBlocksPerMultiprocessor"),
        .registers_per_multiprocessor =
            row.Get("maxRegistersPerMultiprocessor"),
        .shared_bytes_per_multiprocessor =
            row.Get("maxSharedMemoryPerMultiprocessor")};
    FillInLimits(device);
    out_.devices.push_back(device);
  }

  void AddName(const Rows& row) {
    if (row.Get("objectKind") == kThreadObject) {
      out_.thread_names[ThreadOf(row)] = String(row, "name");
    }
  }

  void AddCall(const Rows& row, bool driver) {
    const std::optional<format::Span> span = TakeSpan(row);
    if (!span) {
      ++out_.summary.invalid_host_records;
      return;
    }
    const uint32_t id = row.Get("cbid");
    const auto [entry, added] = call_names_.try_emplace({driver, id});
    if (added) {
      const std::optional<absl::string_view> name = CallName(driver, id);
      entry->second = names_.InternCall(
          name ? *name
               : absl::StrCat(driver ? "driver" : "runtime", " call ", id));
      if (!name && out_.summary.caveats.empty()) {
        out_.summary.caveats.emplace_back(
            "some calls stand under their numbers, and no advice sees them; "
            "build gpuprof with CUPTI's headers");
      }
    }
    out_.summary.process.pid = row.Get("processId");
    out_.calls.push_back(
        {*span, entry->second, row.Get("threadId"), row.Get("returnValue")});
  }

  // A range is two rows with one id. The file does not say which were pushed.
  void AddMarker(const Rows& row) {
    const uint32_t flags = row.Get("flags");
    const uint32_t tid = ThreadOf(row);
    const std::optional<format::Span> span =
        TakeSpan(row, "timestamp", "timestamp");
    if (!span) {
      ++out_.summary.invalid_host_records;
    } else if ((flags & kEndFlag) != 0) {
      const auto begun = open_ranges_.extract(row.Get<int64_t>("id"));
      if (begun.empty()) return;
      HostEvent& event = out_.host[begun.mapped()];
      event.end_ns = std::max(span->start_ns, event.begin_ns);
      if (event.tid == tid) return;
      event.kind = HostEvent::kRange;
      event.detail = tid;
    } else if ((flags & (kStartFlag | kInstantFlag)) != 0) {
      const bool begins = (flags & kStartFlag) != 0;
      const std::string domain = String(row, "domain");
      const std::string& name = String(row, "name");
      if (begins) open_ranges_[row.Get<int64_t>("id")] = out_.host.size();
      out_.host.push_back(
          {span->start_ns, HostEvent::kNever,
           names_.InternNvtx(domain.empty() ? "nvtx" : domain, name), tid,
           StepNumberIn(name), begins ? HostEvent::kScope : HostEvent::kMark});
    }
  }

  void AddPaging(const Rows& row) {
    const uint32_t from = row.Get("srcId");
    const uint32_t to = row.Get("dstId");
    const auto migration = [&](CopyKind kind, uint32_t source,
                               uint32_t target) {
      AddWork(row, out_.copies,
              {.place = {.device = source == kNoId ? target : source},
               .kind = kind,
               .bytes = row.Get<uint64_t>("value"),
               .source_device = source,
               .destination_device = target,
               .address = row.Get<uint64_t>("address"),
               .cause = row.Get("flags")});
    };
    const auto event = [&](PageEventKind kind, uint32_t device,
                           absl::string_view end) {
      if (const std::optional<format::Span> span =
              TakeSpan(row, "start", end)) {
        out_.page_events.push_back({*span, kind, device,
                                    row.Get<uint64_t>("address"),
                                    row.Get<uint64_t>("value")});
      }
    };
    switch (row.Get("counterKind")) {
      case kHostToDevice:
        return migration(CopyKind::kUvmHtoD, kNoId, to);
      case kDeviceToHost:
        return migration(CopyKind::kUvmDtoH, from, kNoId);
      case kDeviceToDevice:
        return migration(CopyKind::kUvmDtoD, from, to);
      case kCpuFault:
        return event(PageEventKind::kCpuFault, kNoId, "start");
      case kGpuFault:
        return event(PageEventKind::kGpuFault, from, "end");
      case kThrashing:
        return event(PageEventKind::kThrashing, kNoId, "start");
      case kThrottling:
        return event(PageEventKind::kThrottling, from, "end");
      case kRemoteMap:
        return event(PageEventKind::kRemoteMap, to, "start");
      default:
        ++out_.summary.unread_events;
    }
  }

  void AddSync(const Rows& row) {
    if (row.Get("type") != kStreamSynchronize) return;
    if (const std::optional<format::Span> span = TakeSpan(row)) {
      out_.syncs.push_back(
          {*span, PlaceOf(row), format::SyncKind::kStreamSynchronize});
    }
  }

  void AddOverhead(const Rows& row) {
    if (row.Get("overheadKind") < kFirstProfilerOverhead) return;
    if (const std::optional<format::Span> span = TakeSpan(row)) {
      out_.overheads.push_back(
          {*span, names_.Intern("profiler"), ThreadOf(row), true});
    }
  }

  void AddAllocation(const Rows& row, absl::string_view time, bool is_free) {
    if (const std::optional<format::Span> span = TakeSpan(row, time, time)) {
      out_.allocations.push_back(
          {*span, PlaceOf(row), is_free, MemoryOf(row, "memoryKind"),
           row.Get<uint64_t>("address"), row.Get<uint64_t>("bytes")});
    }
  }

  // The file gives a counter neither a name nor a type. A metric's value is 8
  // bytes, which as a double would be subnormal if they are an integer.
  void AddCounter(const Rows& row, absl::string_view kind) {
    auto value = static_cast<double>(row.Get<int64_t>("value"));
    if (kind == "metric") {
      const absl::string_view bytes = row.Text("value");
      uint64_t bits = 0;
      if (bytes.size() != sizeof bits) return;
      std::memcpy(&bits, bytes.data(), sizeof bits);
      const auto real = std::bit_cast<double>(bits);
      value = std::isnormal(real) ? real : static_cast<double>(bits);
    }
    counters_[row.Get("correlationId")].emplace_back(
        names_.Intern(absl::StrCat("nvprof ", kind, " ", row.Get("id"))),
        value);
  }

  // nvprof replays each kernel alone to count, so the times between the kernels
  // are its own.
  void ReplaceTimelineByCounters() {
    for (const format::Kernel& kernel : out_.kernels) {
      out_.measurements.push_back({kernel.span, kernel.place.device,
                                   kernel.name,
                                   counters_[kernel.span.correlation]});
    }
    out_.kernels.clear();
    out_.copies.clear();
    out_.calls.clear();
    out_.syncs.clear();
    out_.summary.caveats.emplace_back(
        "nvprof replayed the kernels to collect metrics, so this run has no "
        "timeline to judge; see --report metrics");
  }

  sqlite::Database& database_;
  NameTable& names_;
  loaded::Trace& out_;
  absl::flat_hash_map<int64_t, std::string> strings_;
  absl::flat_hash_map<std::pair<bool, uint32_t>, NameId> call_names_;
  // By correlation id.
  absl::flat_hash_map<int64_t, std::vector<std::pair<NameId, double>>>
      counters_;
  absl::flat_hash_map<int64_t, size_t> open_ranges_;  // Places in Trace::host.
};

}  // namespace

bool IsProfile(const sqlite::Database& database) {
  return database.Has("StringTable") && database.Has("Version");
}

ProcessSources Open(sqlite::Database& database, const Opening& opening) {
  auto trace = std::make_unique<loaded::Trace>();
  Loader(database, opening.names, *trace).Load();
  if (trace->empty() && !database.failure().ok()) return database.failure();
  return std::vector{loaded::SourceOf(std::move(trace), opening)};
}

bool IsProject(const std::string& path, absl::string_view start) {
  return absl::EndsWith(path, ".nvvp") &&
         absl::StrContains(start.substr(0, 8), "<");
}

ProcessSources RefuseProject(const Opening& /*opening*/) {
  return absl::InvalidArgumentError(
      "it is a project of the Visual Profiler, and holds no events; give the "
      "file that nvprof -o wrote");
}

}  // namespace gpuprof::reader::nvprof

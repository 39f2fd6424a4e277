// Imports the SQLite file that `nvprof -o` writes. It has one table for each
// kind of CUPTI activity record, and the rows are loaded into an
// in_memory::Trace.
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
#include "reader/import/in_memory/trace.h"
#include "reader/import/nvprof/call_names.h"
#include "reader/import/sqlite/cupti_rows.h"
#include "reader/import/text/parse.h"
#include "reader/model/device_limits.h"
#include "reader/model/interval_player.h"

namespace gpuprof::reader::nvprof {
namespace {

using format::CopyKind;
using format::kNoId;
using format::MemoryKind;
using format::PageEventKind;
using sqlite::Cursor;
using HostEvent = in_memory::Trace::HostEvent;

// Values of CUPTI's enums, repeated here so that the importer builds without
// CUPTI's headers.
constexpr uint32_t kThreadObject = 2;  // CUpti_ActivityObjectKind
constexpr uint32_t kInstantFlag = 1;   // CUpti_ActivityFlag, for markers
constexpr uint32_t kStartFlag = 2;
constexpr uint32_t kEndFlag = 4;
// CUpti_ActivitySynchronizationType
constexpr uint32_t kStreamSynchronize = 3;
// CUpti_ActivityOverheadKind. The lower kinds are not the profiler's.
constexpr uint32_t kFirstProfilerOverhead = 1 << 16;
// CUpti_ActivityUnifiedMemoryCounterKind
enum UvmCounter : uint32_t {
  kHostToDevice = 1,
  kDeviceToHost,
  kCpuFault,
  kGpuFault,
  kThrashing,
  kThrottling,
  kRemoteMap,
  kDeviceToDevice,
};

MemoryKind ReadMemory(const Cursor& row, absl::string_view column) {
  return EnumFromNumber(row.Get(column), MemoryKind::kManagedStatic);
}

// The blob objectId holds a 32-bit process id and then a 32-bit thread id.
uint32_t ReadTid(const Cursor& row) {
  const absl::string_view object = row.Text("objectId");
  uint32_t ids[2] = {};
  if (object.size() >= sizeof ids) std::memcpy(ids, object.data(), sizeof ids);
  return ids[1];
}

// Formats the 16-byte blob as nvidia-smi prints a UUID.
std::string ReadUuid(const Cursor& row) {
  std::string digits = absl::BytesToHexString(row.Text("uuid"));
  if (digits.size() != 32) return "";
  for (const size_t dash : {20, 16, 12, 8}) digits.insert(dash, "-");
  return "GPU-" + digits;
}

// Reads all tables into an in-memory trace.
class Loader {
 public:
  Loader(sqlite::Database& database, NameTable& names, in_memory::Trace& out)
      : database_(database), names_(names), out_(out) {}

  void Load() {
    for (Cursor row = database_.Select("StringTable"); !row.done();
         row.Next()) {
      // The id 0 means that there is no string.
      const auto id = row.Get<int64_t>("_id_");
      if (id != 0) strings_[id] = std::string(row.Text("value"));
    }
    ForEach("DEVICE", [this](const Cursor& row) { AddDevice(row); });
    ForEach("NAME", [this](const Cursor& row) { AddName(row); });
    ForEach("RUNTIME", [this](const Cursor& row) { AddCall(row, false); });
    ForEach("DRIVER", [this](const Cursor& row) { AddCall(row, true); });
    ForEach(
        "MARKER", [this](const Cursor& row) { AddMarker(row); },
        "ORDER BY timestamp, _id_");
    for (const char* kind : {"KERNEL", "CONCURRENT_KERNEL"}) {
      ForEach(kind, [this](const Cursor& row) {
        AddWork(row, out_.kernels,
                ReadKernel(row, names_.InternKernel(String(row, "name"))));
      });
    }
    for (const char* kind : {"MEMCPY", "MEMCPY2"}) {
      ForEach(kind, [this](const Cursor& row) {
        AddWork(
            row, out_.copies,
            ReadCopy(row, CopyKindFromCupti(row.Get("copyKind")),
                     ReadMemory(row, "srcKind"), ReadMemory(row, "dstKind")));
      });
    }
    ForEach("MEMSET", [this](const Cursor& row) {
      AddWork(row, out_.copies,
              ReadCopy(row, CopyKind::kMemset, MemoryKind::kUnknown,
                       ReadMemory(row, "memoryKind")));
    });
    ForEach("UNIFIED_MEMORY_COUNTER",
            [this](const Cursor& row) { AddUvmCounter(row); });
    ForEach("SYNCHRONIZATION", [this](const Cursor& row) { AddSync(row); });
    ForEach("OVERHEAD", [this](const Cursor& row) { AddOverhead(row); });
    ForEach("MEMORY2", [this](const Cursor& row) {
      constexpr uint32_t kRelease = 2;
      AddAllocation(row, "timestamp",
                    row.Get("memoryOperationType") == kRelease);
    });
    // The older table MEMORY has one row for an allocation and its free.
    if (out_.allocations.empty()) {
      ForEach("MEMORY", [this](const Cursor& row) {
        AddAllocation(row, "start", /*is_free=*/false);
        AddAllocation(row, "end", /*is_free=*/true);
      });
    }
    ForEach("METRIC", [this](const Cursor& row) { AddCounter(row, "metric"); });
    ForEach("EVENT", [this](const Cursor& row) { AddCounter(row, "event"); });
    if (!counters_.empty()) ReplaceTimelineByCounters();
    out_.summary.gpu_recorded = !out_.calls.empty();
    out_.summary.damage = database_.status();
  }

 private:
  // Calls `add` for each row of the table CUPTI_ACTIVITY_KIND_<kind>.
  template <typename Add>
  void ForEach(absl::string_view kind, Add add,
               absl::string_view clauses = "") {
    for (Cursor row = database_.Select(
             absl::StrCat("CUPTI_ACTIVITY_KIND_", kind), clauses);
         !row.done(); row.Next()) {
      add(row);
    }
  }

  const std::string& String(const Cursor& row, absl::string_view column) {
    return strings_[row.Get<int64_t>(column)];
  }

  // Returns the row's span and extends the trace to cover it, or returns
  // nullopt if the times are invalid. CUPTI reports an unknown time as zero.
  std::optional<format::Span> ReadSpan(const Cursor& row,
                                       absl::string_view from = "start",
                                       absl::string_view to = "end") {
    const auto start = row.Get<int64_t>(from);
    const auto end = row.Get<int64_t>(to);
    if (start <= 0 || end < start) return std::nullopt;
    return out_.Include(start, end - start, row.Get("correlationId"));
  }

  template <typename Record>
  void AddWork(const Cursor& row, std::deque<Record>& records, Record record) {
    if (const std::optional<format::Span> span = ReadSpan(row)) {
      records.emplace_back(record).span = *span;
    } else {
      ++out_.summary.losses.invalid_gpu_records;
    }
  }

  void AddDevice(const Cursor& row) {
    format::Device device = {
        .id = row.Get("id"),
        .uuid = ReadUuid(row),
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

  void AddName(const Cursor& row) {
    if (row.Get("objectKind") == kThreadObject) {
      out_.thread_names[ReadTid(row)] = String(row, "name");
    }
  }

  void AddCall(const Cursor& row, bool is_driver) {
    const std::optional<format::Span> span = ReadSpan(row);
    if (!span) {
      ++out_.summary.invalid_host_records;
      return;
    }
    const uint32_t id = row.Get("cbid");
    const auto [entry, added] = call_names_.try_emplace({is_driver, id});
    if (added) {
      const std::optional<absl::string_view> name = CallName(is_driver, id);
      entry->second = names_.InternCall(
          name ? *name
               : absl::StrCat(is_driver ? "driver" : "runtime", " call ", id));
      if (!name && out_.summary.warnings.empty()) {
        out_.summary.warnings.emplace_back(
            "some CUDA calls are shown by id, and advise ignores them; build "
            "gpuprof with CUPTI's headers to get their names");
      }
    }
    out_.summary.process.pid = row.Get("processId");
    out_.calls.push_back(
        {*span, entry->second, row.Get("threadId"), row.Get("returnValue")});
  }

  // An NVTX range is a start row and an end row with the same id. The file does
  // not distinguish push/pop from start/end ranges, so a range is taken as a
  // scope, which nests on its thread, unless it ends on another thread.
  void AddMarker(const Cursor& row) {
    const uint32_t flags = row.Get("flags");
    const uint32_t tid = ReadTid(row);
    const std::optional<format::Span> span =
        ReadSpan(row, "timestamp", "timestamp");
    if (!span) {
      ++out_.summary.invalid_host_records;
    } else if ((flags & kEndFlag) != 0) {
      const auto range = open_ranges_.extract(row.Get<int64_t>("id"));
      if (range.empty()) return;
      HostEvent& event = out_.host[range.mapped()];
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
           ParseStepNumber(name),
           begins ? HostEvent::kScope : HostEvent::kMark});
    }
  }

  // Adds a unified-memory record: a migration as a copy, and anything else as a
  // page event. The last argument of event() names the column with the end
  // time, which is "start" for the kinds that are instants.
  void AddUvmCounter(const Cursor& row) {
    const uint32_t from = row.Get("srcId");
    const uint32_t to = row.Get("dstId");
    const auto migration = [&](CopyKind kind, uint32_t source,
                               uint32_t target) {
      AddWork(row, out_.copies,
              {.stream_id = {.device = source == kNoId ? target : source},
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
              ReadSpan(row, "start", end)) {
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

  void AddSync(const Cursor& row) {
    if (row.Get("type") != kStreamSynchronize) return;
    if (const std::optional<format::Span> span = ReadSpan(row)) {
      out_.syncs.push_back(
          {*span, ReadStreamId(row), format::SyncKind::kStreamSynchronize});
    }
  }

  void AddOverhead(const Cursor& row) {
    if (row.Get("overheadKind") < kFirstProfilerOverhead) return;
    if (const std::optional<format::Span> span = ReadSpan(row)) {
      out_.overheads.push_back(
          {*span, names_.Intern("profiler"), ReadTid(row), true});
    }
  }

  // `time` names the column that holds the time of the allocation or free.
  void AddAllocation(const Cursor& row, absl::string_view time, bool is_free) {
    if (const std::optional<format::Span> span = ReadSpan(row, time, time)) {
      out_.allocations.push_back(
          {*span, ReadStreamId(row), is_free, ReadMemory(row, "memoryKind"),
           row.Get<uint64_t>("address"), row.Get<uint64_t>("bytes")});
    }
  }

  // Adds one hardware counter of a kernel launch. `kind` is "metric" or
  // "event", nvprof's two kinds of hardware counter. The file gives neither the
  // counter's name nor its type. A metric's value is a blob of 8 bytes that
  // holds a double or an integer. The bits of an integer below 2^52, taken as a
  // double, are zero or subnormal. So the blob is a double if std::isnormal
  // accepts it, and otherwise an integer.
  void AddCounter(const Cursor& row, absl::string_view kind) {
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

  // To collect hardware counters, nvprof serializes and replays the kernels, so
  // the timeline shows the profiler and not the program. Keep only the
  // counters.
  void ReplaceTimelineByCounters() {
    for (const format::Kernel& kernel : out_.kernels) {
      out_.measurements.push_back({kernel.span, kernel.stream_id.device,
                                   kernel.name,
                                   counters_[kernel.span.correlation]});
    }
    out_.kernels.clear();
    out_.copies.clear();
    out_.calls.clear();
    out_.syncs.clear();
    out_.summary.warnings.emplace_back(
        "nvprof replayed the kernels to collect metrics, so this run has no "
        "usable timeline; see --report metrics");
  }

  sqlite::Database& database_;
  NameTable& names_;
  in_memory::Trace& out_;
  absl::flat_hash_map<int64_t, std::string> strings_;
  absl::flat_hash_map<std::pair<bool, uint32_t>, NameId> call_names_;
  // The names and values of each kernel's hardware counters, by correlation id.
  absl::flat_hash_map<int64_t, std::vector<std::pair<NameId, double>>>
      counters_;
  // For each open NVTX range's id, its index in Trace::host.
  absl::flat_hash_map<int64_t, size_t> open_ranges_;
};

}  // namespace

bool IsProfile(const sqlite::Database& database) {
  return database.HasTable("StringTable") && database.HasTable("Version");
}

ProcessSources Open(sqlite::Database& database, const OpenContext& opening) {
  auto trace = std::make_unique<in_memory::Trace>();
  Loader(database, opening.names, *trace).Load();
  if (trace->empty() && !database.status().ok()) return database.status();
  return std::vector{in_memory::MakeSource(std::move(trace), opening)};
}

bool IsProject(const std::string& path, absl::string_view start) {
  return absl::EndsWith(path, ".nvvp") &&
         absl::StrContains(start.substr(0, 8), "<");
}

ProcessSources RefuseProject(const OpenContext& /*opening*/) {
  return absl::InvalidArgumentError(
      "it is a Visual Profiler project, which holds no events; pass the file "
      "that nvprof -o wrote");
}

}  // namespace gpuprof::reader::nvprof

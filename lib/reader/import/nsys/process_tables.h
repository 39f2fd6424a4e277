// The state for reading one process from an Nsight Systems export. The files
// *_tables.cc each register sorted queries here. DispatchAll() then merges
// their rows by start time and sends them to the visitors
// (reader/model/model.h). The export is an SQLite file, and export.cc creates
// one ProcessTables for each process in it.
#ifndef GPUPROF_LIB_READER_IMPORT_NSYS_PROCESS_TABLES_H_
#define GPUPROF_LIB_READER_IMPORT_NSYS_PROCESS_TABLES_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "reader/import/sqlite/database.h"
#include "reader/model/interval_player.h"
#include "reader/model/kway_merge.h"
#include "reader/model/launch_table.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::nsys {

// The names of the export's tables.
inline constexpr char kCalls[] = "CUPTI_ACTIVITY_KIND_RUNTIME";
inline constexpr char kKernels[] = "CUPTI_ACTIVITY_KIND_KERNEL";
inline constexpr char kCopies[] = "CUPTI_ACTIVITY_KIND_MEMCPY";
inline constexpr char kMemsets[] = "CUPTI_ACTIVITY_KIND_MEMSET";
inline constexpr char kGraphs[] = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
inline constexpr char kNvtx[] = "NVTX_EVENTS";
inline constexpr char kOsCalls[] = "OSRT_API";
inline constexpr char kSamples[] = "COMPOSITE_EVENTS";
inline constexpr const char* kGpuTables[] = {kKernels, kCopies, kMemsets,
                                             kGraphs};

inline constexpr const char* kMpiTables[] = {
    "MPI_OTHER_EVENTS", "MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS",
    "MPI_START_WAIT_EVENTS"};

// A global id (globalPid, globalTid) holds, from the top down, the machine, 24
// bits of process id and 24 bits of thread id. A "global process" is such an id
// without the thread bits.
inline constexpr int kIdBits = 24;
inline uint32_t LowId(int64_t id) { return id & ((1 << kIdBits) - 1); }

inline uint32_t ReadTid(const sqlite::Cursor& row) {
  return LowId(row.Get<int64_t>("globalTid"));
}

// Returns a WHERE clause that selects one process. `column` holds a global id.
inline std::string WhereProcess(absl::string_view column,
                                int64_t global_process) {
  return absl::StrCat("WHERE ", column, " >> ", kIdBits, " = ", global_process,
                      " ");
}

// Whether a timestamp is within about 4.5 years of the session's start, so that
// arithmetic on it cannot overflow. A time may be slightly negative.
inline bool IsValidTime(int64_t time_ns) {
  constexpr int64_t kMaxNs = int64_t{1} << 57;
  return time_ns > -kMaxNs && time_ns < kMaxNs;
}

// Returns the row's start, duration and correlation id, or nullopt if its times
// are missing, reversed or out of range.
inline std::optional<format::Span> ReadSpan(const sqlite::Cursor& row) {
  const auto start = row.Get<int64_t>("start", INT64_MIN);
  const auto end = row.Get<int64_t>("end", INT64_MIN);
  if (start > end || !IsValidTime(start) || !IsValidTime(end)) return {};
  return format::Span{start, end - start, row.Get("correlationId")};
}

// The queries of one process, and the state that their handlers share.
struct ProcessTables {
  ProcessTables(sqlite::Database& export_file, int64_t process,
                NameTable& job_names, const VisitorList& visitor_list,
                ProcessSummary& out);

  using RowHandler = std::function<void(const sqlite::Cursor&)>;

  // Registers `rows`, which must be sorted by the column "start". DispatchAll()
  // calls `handler` for each row in time order. `turn` orders the rows of
  // different queries that have the same time.
  void AddByTime(sqlite::Cursor rows, KWayMerge::Priority turn,
                 RowHandler handler);
  // Registers `rows`, which must be sorted by "correlationId", as one side of
  // the join of launch calls with GPU work. `handler` is called for a row once
  // the member `launches`, which does the join, asks for the row's id or a
  // higher one.
  void AddByCorrelation(sqlite::Cursor rows, RowHandler handler);
  // Handles the rows of all queries in time order, and then sends the thread
  // names.
  void DispatchAll(Progress& progress);

  [[nodiscard]] std::string Where(absl::string_view column) const {
    return WhereProcess(column, global_process);
  }
  // Selects this process's rows, by the global id in `column`, in time order.
  sqlite::Cursor SelectByTime(absl::string_view table,
                              absl::string_view column) {
    return database.Select(table, Where(column) + "ORDER BY start");
  }

  // Returns the entry of the table StringIds that `column` refers to. The
  // reference is valid until the next call.
  const std::string& String(const sqlite::Cursor& row,
                            absl::string_view column) {
    const auto id = row.Get<int64_t>(column, -1);
    const auto [entry, added] = strings.try_emplace(id);
    if (added) {
      entry->second = std::string(
          database.Select("StringIds", absl::StrCat("WHERE id = ", id))
              .Text("value"));
    }
    return entry->second;
  }

  // Returns the name of the function whose symbol `column` refers to. An
  // unresolved address is named after the row's "module".
  NameId ReadFunction(const sqlite::Cursor& row, absl::string_view column);

  // Extends the recorded time to include an event of the program.
  void Cover(const format::Span& span) {
    first_ns = std::min(first_ns, span.start_ns);
    last_ns = std::max(last_ns, span.end_ns());
  }
  // Like Cover(), and also notes that the thread was active.
  void CoverThread(uint32_t tid, const format::Span& span) {
    thread_names.try_emplace(tid);
    Cover(span);
  }

  sqlite::Database& database;
  int64_t global_process;
  NameTable& names;
  const VisitorList& visitors;
  ProcessSummary& summary;
  // The extent of the events so far.
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  absl::flat_hash_map<int64_t, std::string> strings;  // Caches StringIds.
  // The names that the OS gave the threads, by thread id.
  absl::flat_hash_map<uint32_t, NameId> system_names;
  // The active threads, each with its NVTX name or "".
  absl::flat_hash_map<uint32_t, std::string> thread_names;
  // `intervals` turns rows with a start and an end into begin and end events.
  // `launches` joins API calls with their GPU work, and `merge` orders the
  // queries' rows by time.
  IntervalPlayer intervals;
  LaunchTable launches;
  KWayMerge merge;
  // One function for each query of AddByCorrelation. It handles the rows up to
  // a given correlation id.
  std::vector<std::function<void(int64_t)>> joins;
};

// Each function registers the queries of one file, such as gpu_tables.cc.
void AddGpuTables(ProcessTables& tables);
void AddHostTables(ProcessTables& tables);
void AddMpiTables(ProcessTables& tables);
void AddCpuSampleAndOsCallTables(ProcessTables& tables);

}  // namespace gpuprof::reader::nsys

#endif  // GPUPROF_LIB_READER_IMPORT_NSYS_PROCESS_TABLES_H_

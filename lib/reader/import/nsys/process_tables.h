// One process's part of an export, while it is read.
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

// A global id has the machine, then 24 bits each of process and thread.
inline constexpr int kIdBits = 24;
inline uint32_t LowId(int64_t id) { return id & ((1 << kIdBits) - 1); }

inline uint32_t ThreadOf(const sqlite::Rows& row) {
  return LowId(row.Get<int64_t>("globalTid"));
}

// Keeps a query to one process. `column` holds a global id.
inline std::string WhereProcess(absl::string_view column,
                                int64_t global_process) {
  return absl::StrCat("WHERE ", column, " >> ", kIdBits, " = ", global_process,
                      " ");
}

struct ProcessTables {
  ProcessTables(sqlite::Database& export_file, int64_t process,
                NameTable& job_names, const VisitorList& listeners,
                ProcessSummary& out);

  // Calls `tell` for each row, when its turn by the column "start" comes.
  void Feed(sqlite::Rows rows, KWayMerge::Turn turn,
            std::function<void(const sqlite::Rows&)> tell);
  // Calls `add` for each row, when its correlation id is first needed. The rows
  // must be in the order of their ids.
  void Join(sqlite::Rows rows, std::function<void(const sqlite::Rows&)> add);
  // Tells all that was fed.
  void Play(Progress& progress);

  [[nodiscard]] std::string Where(absl::string_view column) const {
    return WhereProcess(column, global_process);
  }

  // The text of the entry in StringIds that `column` refers to.
  const std::string& String(const sqlite::Rows& row, absl::string_view column) {
    const auto id = row.Get<int64_t>(column, -1);
    const auto [entry, added] = strings.try_emplace(id);
    if (added) {
      entry->second = std::string(
          database.Table("StringIds", absl::StrCat("WHERE id = ", id))
              .Text("value"));
    }
    return entry->second;
  }

  // Of a row with the code's symbol in `column`, and its "module".
  NameId FunctionOf(const sqlite::Rows& row, absl::string_view column);

  // The file has an event of the program in that time.
  void Cover(const format::Span& span) {
    first_ns = std::min(first_ns, span.start_ns);
    last_ns = std::max(last_ns, span.end_ns());
  }
  void NoteThread(uint32_t tid, const format::Span& span) {
    thread_names.try_emplace(tid);
    Cover(span);
  }

  // Nothing for absent, reversed or impossible times.
  static std::optional<format::Span> SpanOf(const sqlite::Rows& row) {
    const std::optional<int64_t> start = row.Find("start");
    const std::optional<int64_t> end = row.Find("end");
    if (!start || !end || *start > *end || !IsPossible(*start) ||
        !IsPossible(*end)) {
      return std::nullopt;
    }
    return format::Span{*start, *end - *start, row.Get("correlationId")};
  }
  // Times count from the session's start, and may be a little before it.
  static bool IsPossible(int64_t time_ns) {
    constexpr int64_t kYearsNs = int64_t{1} << 57;
    return time_ns > -kYearsNs && time_ns < kYearsNs;
  }

  sqlite::Database& database;
  int64_t global_process;
  NameTable& names;
  const VisitorList& visitors;
  ProcessSummary& summary;
  // Of the events so far.
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  absl::flat_hash_map<int64_t, std::string> strings;
  absl::flat_hash_map<uint32_t, NameId> system_names;  // By thread.
  // Of the threads that did something.
  absl::flat_hash_map<uint32_t, std::string> thread_names;
  IntervalPlayer intervals;
  LaunchTable launches;
  KWayMerge feeds;
  std::vector<std::function<void(int64_t)>> joins;
};

void FeedGpu(ProcessTables& tables);
void FeedHost(ProcessTables& tables);
void FeedMpi(ProcessTables& tables);
void FeedProbes(ProcessTables& tables);

}  // namespace gpuprof::reader::nsys

#endif  // GPUPROF_LIB_READER_IMPORT_NSYS_PROCESS_TABLES_H_

// The entry point of the Nsight Systems importer. It lists the processes in the
// SQLite export, and creates for each a ProcessSource that streams its rows
// through ProcessTables (process_tables.h).
#include "reader/import/nsys/export.h"

#include <memory>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/format/shell_quote.h"
#include "reader/import/nsys/diagnostics.h"
#include "reader/import/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using sqlite::Cursor;
using sqlite::Database;

// Quotes `path` for a shell, and keeps it from looking like an option.
std::string PathForShell(const std::string& path) {
  return format::QuotedForShell(absl::StartsWith(path, "-") ? "./" + path
                                                            : path);
}

// Returns the global ids, without their thread bits, of the processes that have
// any event or CPU sample.
std::set<int64_t> ListProcesses(Database& database) {
  std::set<int64_t> processes;
  const auto add = [&](absl::string_view table, absl::string_view column) {
    if (!database.HasTable(table)) return;
    for (Cursor rows =
             database.Query(absl::StrCat("SELECT DISTINCT ", column, " >> ",
                                         kIdBits, " AS id FROM ", table));
         !rows.done(); rows.Next()) {
      if (const auto id = rows.TryGet("id")) processes.insert(*id);
    }
  };
  for (const char* table : kGpuTables) add(table, "globalPid");
  for (const char* table : {kCalls, kNvtx, kOsCalls, kSamples}) {
    add(table, "globalTid");
  }
  for (const char* table : kMpiTables) add(table, "globalTid");
  return processes;
}

format::Process DescribeProcess(Database& database, int64_t global_process) {
  format::Process process = {
      .pid = LowId(global_process),
      .host = std::string(
          database.Select("TARGET_INFO_SYSTEM_ENV", "WHERE name = 'Hostname'")
              .Text("value")),
      .program = std::string(
          database
              .Select("PROCESSES", WhereProcess("globalPid", global_process))
              .Text("name"))};
  // With MPI tracing, Nsight Systems names the main thread "MPI Rank N". The
  // NVTX event type 39 is a thread name.
  const Cursor thread_name = database.Select(
      kNvtx, WhereProcess("globalTid", global_process) +
                 "AND eventType = 39 AND text LIKE 'MPI Rank %'");
  uint32_t rank = 0;
  if (absl::SimpleAtoi(absl::StripPrefix(thread_name.Text("text"), "MPI Rank "),
                       &rank)) {
    process.rank = rank;
  }
  const Cursor world = database.Select(
      "MPI_COMMUNICATORS", "WHERE size IS NOT NULL ORDER BY size DESC");
  if (!world.done()) process.world_size = world.Get("size");
  // Assume that the process uses MPI or NCCL. Checking would take a pass over
  // the tables.
  process.communicates = true;
  return process;
}

// Sends one process's events to `visitors`, and returns its completed summary.
ProcessSummary ReadProcess(Database& database, int64_t global_process,
                           ProcessSummary summary, const OpenContext& opening,
                           const VisitorList& visitors) {
  ProcessTables tables(database, global_process, opening.names, visitors,
                       summary);
  AddHostTables(tables);
  AddMpiTables(tables);
  AddGpuTables(tables);
  AddCpuSampleAndOsCallTables(tables);
  tables.DispatchAll(opening.progress);
  // The recorded time is the extent of the events. The profiling session may be
  // far longer, because an export can hold just a part of it.
  if (tables.first_ns <= tables.last_ns) {
    summary.recorded_ns = tables.last_ns - tables.first_ns;
    summary.intervals = {{tables.first_ns, summary.recorded_ns}};
  }
  summary.damage = database.status();
  summary.finished = summary.damage.ok();
  return summary;
}

}  // namespace

bool IsReport(const std::string& path, absl::string_view start) {
  return absl::StartsWith(start, "NVIDIA Tegra Profiler Report") ||
         (absl::EndsWith(path, ".nsys-rep") && !start.empty());
}

ProcessSources RefuseReport(const OpenContext& opening) {
  return absl::InvalidArgumentError(
      absl::StrCat("it is an Nsight Systems report; convert it with: nsys "
                   "export -t sqlite ",
                   PathForShell(opening.path)));
}

bool IsExport(const Database& database) {
  return database.HasTable("StringIds");
}

ProcessSources Open(const std::shared_ptr<Database>& database,
                    const OpenContext& opening) {
  const auto session_ns = database->Select("TARGET_INFO_SESSION_START_TIME")
                              .Get<int64_t>("utcEpochNs");
  const format::ClockPair clock = {
      .unix_ns = session_ns > 0 && session_ns < INT64_MAX / 2 ? session_ns : 0};
  // Look for rows, because some versions create every table whatever was
  // traced.
  const bool has_cuda = !database->Select(kCalls).done() ||
                        absl::c_any_of(kGpuTables, [&](const char* table) {
                          return !database->Select(table).done();
                        });
  ProcessSummary summary = {.file = opening.path,
                            .windows = 1,
                            .counts_drops = false,
                            .gpu_recorded = has_cuda};
  ReadDiagnostics(*database, summary);
  std::vector<ProcessSource> sources;
  for (const int64_t id : ListProcesses(*database)) {
    summary.process = DescribeProcess(*database, id);
    sources.push_back(
        {summary.process, clock, [=](const VisitorList& visitors) {
           return ReadProcess(*database, id, summary, opening, visitors);
         }});
  }
  if (!database->status().ok()) return database->status();
  if (sources.empty()) {
    std::string message =
        "it has no CUDA, NVTX, MPI or OS events, and no samples";
    for (const format::SourceStatus& source : summary.sources) {
      absl::StrAppend(&message, "; ", source.detail);
    }
    for (const std::string& caveat : summary.warnings) {
      absl::StrAppend(&message, "; ", caveat);
    }
    return absl::NotFoundError(message);
  }
  return sources;
}

}  // namespace gpuprof::reader::nsys

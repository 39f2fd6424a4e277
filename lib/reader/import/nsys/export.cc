#include "reader/import/nsys/export.h"

#include <memory>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/format/shell_quote.h"
#include "reader/import/nsys/diagnostics.h"
#include "reader/import/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using sqlite::Database;
using sqlite::Rows;

std::string PathForShell(const std::string& path) {
  return format::QuotedForShell(absl::StartsWith(path, "-") ? "./" + path
                                                            : path);
}

std::set<int64_t> GlobalProcesses(Database& database) {
  std::set<int64_t> processes;
  const auto add = [&](absl::string_view table, absl::string_view column) {
    if (!database.Has(table)) return;
    for (Rows rows =
             database.Query(absl::StrCat("SELECT DISTINCT ", column, " >> ",
                                         kIdBits, " AS id FROM ", table));
         !rows.done(); rows.Next()) {
      if (const std::optional<int64_t> id = rows.Find("id")) {
        processes.insert(*id);
      }
    }
  };
  for (const char* table : kGpuTables) add(table, "globalPid");
  for (const char* table : {kCalls, kNvtx, kOsCalls, kSamples}) {
    add(table, "globalTid");
  }
  for (const char* table : kMpiTables) add(table, "globalTid");
  return processes;
}

format::Process Describe(Database& database, int64_t global_process) {
  const auto where = [&](absl::string_view column) {
    return WhereProcess(column, global_process);
  };
  format::Process process = {
      .pid = LowId(global_process),
      .host = std::string(
          database.Table("TARGET_INFO_SYSTEM_ENV", "WHERE name = 'Hostname'")
              .Text("value")),
      .program = std::string(
          database.Table("PROCESSES", where("globalPid")).Text("name"))};
  // Its MPI tracing names the main thread so.
  const Rows named = database.Table(
      kNvtx,
      where("globalTid") + "AND eventType = 39 AND text LIKE 'MPI Rank %'");
  uint32_t rank = 0;
  if (absl::SimpleAtoi(absl::StripPrefix(named.Text("text"), "MPI Rank "),
                       &rank)) {
    process.rank = rank;
  }
  const Rows world = database.Table(
      "MPI_COMMUNICATORS", "WHERE size IS NOT NULL ORDER BY size DESC");
  if (!world.done()) process.world_size = world.Get("size");
  process.communicates = true;  // To be sure would take a pass over the tables.
  return process;
}

ProcessSummary Read(Database& database, int64_t global_process,
                    ProcessSummary summary, const Opening& opening,
                    const VisitorList& visitors) {
  ProcessTables tables(database, global_process, opening.names, visitors,
                       summary);
  FeedHost(tables);
  FeedMpi(tables);
  FeedGpu(tables);
  FeedProbes(tables);
  tables.Play(opening.progress);
  // The session may be far longer: an export can hold a slice of it.
  if (tables.first_ns <= tables.last_ns) {
    summary.recorded_ns = tables.last_ns - tables.first_ns;
    summary.stretches = {{tables.first_ns, summary.recorded_ns}};
  }
  summary.damage = database.failure();
  summary.finished = summary.damage.ok();
  return summary;
}

}  // namespace

bool IsReport(const std::string& path, absl::string_view start) {
  return absl::StartsWith(start, "NVIDIA Tegra Profiler Report") ||
         (absl::EndsWith(path, ".nsys-rep") && !start.empty());
}

ProcessSources RefuseReport(const Opening& opening) {
  return absl::InvalidArgumentError(
      absl::StrCat("it is an Nsight Systems report; convert it with: nsys "
                   "export -t sqlite ",
                   PathForShell(opening.path)));
}

bool IsExport(const Database& database) { return database.Has("StringIds"); }

ProcessSources Open(const std::shared_ptr<Database>& database,
                    const Opening& opening) {
  const auto session_ns = database->Table("TARGET_INFO_SESSION_START_TIME")
                              .Get<int64_t>("utcEpochNs");
  const format::ClockPair clock = {
      .unix_ns = session_ns > 0 && session_ns < INT64_MAX / 2 ? session_ns : 0};
  // Some versions make every table, whatever was traced.
  const bool gpu = !database->Table(kCalls).done() ||
                   absl::c_any_of(kGpuTables, [&](const char* table) {
                     return !database->Table(table).done();
                   });
  ProcessSummary summary = {.file = opening.path,
                            .windows = 1,
                            .counts_drops = false,
                            .gpu_recorded = gpu};
  ReadDiagnostics(*database, summary);
  std::vector<ProcessSource> sources;
  for (const int64_t id : GlobalProcesses(*database)) {
    summary.process = Describe(*database, id);
    sources.push_back(
        {summary.process, clock, [=](const VisitorList& visitors) {
           return Read(*database, id, summary, opening, visitors);
         }});
  }
  if (!database->failure().ok()) return database->failure();
  if (sources.empty()) {
    std::string why = "it has no CUDA, NVTX, MPI or OS events, and no samples";
    for (const format::SourceStatus& source : summary.sources) {
      absl::StrAppend(&why, "; ", source.detail);
    }
    for (const std::string& caveat : summary.caveats) {
      absl::StrAppend(&why, "; ", caveat);
    }
    return absl::NotFoundError(why);
  }
  return sources;
}

}  // namespace gpuprof::reader::nsys

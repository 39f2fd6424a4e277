// Tells the user why a trace imported from Nsight Systems may be incomplete. It
// reports the errors in the export's table DIAGNOSTIC_EVENT, and tables with
// events that gpuprof does not read.
#include "reader/import/nsys/diagnostics.h"

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/import/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using format::SourceState;

// The values of DIAGNOSTIC_EVENT.severity.
enum Severity : uint32_t { kWarning = 2, kError = 3 };

// Copies Nsight Systems' own error messages to `summary`, and those of its
// warnings that mean missing events. An error about CUDA marks GPU tracing as
// failed.
void ReadMessages(sqlite::Database& database, ProcessSummary& summary) {
  constexpr size_t kMaxMessages = 3;
  for (sqlite::Cursor row = database.Select(
           "DIAGNOSTIC_EVENT",
           "WHERE severity IN (2, 3) GROUP BY text ORDER BY severity DESC");
       !row.done() &&
       summary.sources.size() + summary.warnings.size() < kMaxMessages;
       row.Next()) {
    const absl::string_view text = row.Text("text");
    const std::string message = absl::StrCat("Nsight Systems reported: ", text);
    const bool is_about_cuda =
        absl::StrContains(text, "CUDA") || absl::StrContains(text, "CUPTI");
    if (row.Get("severity") == kError && is_about_cuda) {
      summary.sources.push_back(
          {format::kCuptiSource, SourceState::kFailed, message});
    } else if (row.Get("severity") == kError ||
               absl::StartsWith(text, "Not all ") ||
               absl::StrContains(text, "not been started correctly")) {
      summary.warnings.push_back(message);
    }
  }
}

int64_t CountRows(sqlite::Database& database, absl::string_view table) {
  if (!database.HasTable(table)) return 0;
  return database.Query(absl::StrCat("SELECT count(*) AS n FROM ", table))
      .Get<int64_t>("n");
}

// Warns of unread tables that could change the results: any GPU work of other
// APIs, and other events if they number at least 10% of those that are read.
void WarnOfUnreadTables(sqlite::Database& database, ProcessSummary& summary) {
  std::vector<std::string> gpu_tables;
  for (const char* table : {"VULKAN_WORKLOAD", "OPENGL_WORKLOAD",
                            "DX12_WORKLOAD", "OPENCL_WORKLOAD"}) {
    if (!database.Select(table).done()) gpu_tables.emplace_back(table);
  }
  if (!gpu_tables.empty()) {
    summary.sources.push_back(
        {format::kCuptiSource, SourceState::kFailed,
         absl::StrCat("the GPU work in ", absl::StrJoin(gpu_tables, ", "),
                      " is not read")});
  }
  std::vector<std::string> other_tables;
  int64_t unread = 0;
  for (const char* table :
       {"GPU_METRICS", "CUBLAS_EVENTS", "CUDNN_EVENTS", "VULKAN_API",
        "OPENGL_API", "DX12_API", "OPENCL_API", "OPENMP_EVENT_KIND_PARALLEL",
        "CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", "UCP_SUBMIT_EVENTS"}) {
    if (const int64_t rows = CountRows(database, table); rows > 0) {
      other_tables.emplace_back(table);
      unread += rows;
    }
  }
  if (unread == 0) return;
  int64_t read = 0;
  for (const char* table : {kCalls, kKernels, kNvtx, kOsCalls}) {
    read += CountRows(database, table);
  }
  if (unread * 10 < read) return;
  summary.warnings.push_back(absl::StrCat("the ", unread, " rows of ",
                                          absl::StrJoin(other_tables, ", "),
                                          " are not read"));
}

}  // namespace

void ReadDiagnostics(sqlite::Database& database, ProcessSummary& summary) {
  ReadMessages(database, summary);
  WarnOfUnreadTables(database, summary);
}

}  // namespace gpuprof::reader::nsys

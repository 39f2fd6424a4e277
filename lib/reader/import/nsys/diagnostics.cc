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

enum Severity : uint32_t { kWarning = 2, kError = 3 };

void ReadMessages(sqlite::Database& database, ProcessSummary& summary) {
  constexpr size_t kMaxMessages = 3;
  for (sqlite::Rows row = database.Table(
           "DIAGNOSTIC_EVENT",
           "WHERE severity IN (2, 3) GROUP BY text ORDER BY severity DESC");
       !row.done() &&
       summary.sources.size() + summary.caveats.size() < kMaxMessages;
       row.Next()) {
    const absl::string_view text = row.Text("text");
    const std::string said = absl::StrCat("Nsight Systems reported: ", text);
    const bool of_cuda =
        absl::StrContains(text, "CUDA") || absl::StrContains(text, "CUPTI");
    if (row.Get("severity") == kError && of_cuda) {
      summary.sources.push_back(
          {format::kCuptiSource, SourceState::kFailed, said});
    } else if (row.Get("severity") == kError ||
               absl::StartsWith(text, "Not all ") ||
               absl::StrContains(text, "not been started correctly")) {
      summary.caveats.push_back(said);
    }
  }
}

int64_t CountOfRows(sqlite::Database& database, absl::string_view table) {
  if (!database.Has(table)) return 0;
  return database.Query(absl::StrCat("SELECT count(*) AS n FROM ", table))
      .Get<int64_t>("n");
}

// Tables of events that would have changed the picture.
void NoteUnreadTables(sqlite::Database& database, ProcessSummary& summary) {
  std::vector<std::string> work;
  for (const char* table : {"VULKAN_WORKLOAD", "OPENGL_WORKLOAD",
                            "DX12_WORKLOAD", "OPENCL_WORKLOAD"}) {
    if (!database.Table(table).done()) work.emplace_back(table);
  }
  if (!work.empty()) {
    summary.sources.push_back(
        {format::kCuptiSource, SourceState::kFailed,
         absl::StrCat("the GPU work in ", absl::StrJoin(work, ", "),
                      " is not read")});
  }
  std::vector<std::string> others;
  int64_t unread = 0;
  for (const char* table :
       {"GPU_METRICS", "CUBLAS_EVENTS", "CUDNN_EVENTS", "VULKAN_API",
        "OPENGL_API", "DX12_API", "OPENCL_API", "OPENMP_EVENT_KIND_PARALLEL",
        "CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", "UCP_SUBMIT_EVENTS"}) {
    if (const int64_t rows = CountOfRows(database, table); rows > 0) {
      others.emplace_back(table);
      unread += rows;
    }
  }
  if (unread == 0) return;
  int64_t read = 0;
  for (const char* table : {kCalls, kKernels, kNvtx, kOsCalls}) {
    read += CountOfRows(database, table);
  }
  if (unread * 10 < read) return;
  summary.caveats.push_back(absl::StrCat("the ", unread, " rows of ",
                                         absl::StrJoin(others, ", "),
                                         " are not read"));
}

}  // namespace

void ReadDiagnostics(sqlite::Database& database, ProcessSummary& summary) {
  ReadMessages(database, summary);
  NoteUnreadTables(database, summary);
}

}  // namespace gpuprof::reader::nsys

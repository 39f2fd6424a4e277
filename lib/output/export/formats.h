// The formats of `gpuprof export`. To add a format, write its Export function
// in a file of this folder, and add a row to kExportFormats.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_FORMATS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_FORMATS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "analysis/framework/selection.h"
#include "output/files/staging.h"
#include "reader/job/job.h"

namespace gpuprof::output {

struct ExportRequest {
  reader::JobRequest job;
  analysis::Filter filter;
  bool by_gpu_time = false;        // Folded stacks: GPU time, not CPU time.
  std::vector<std::string> kinds;  // Flat events: their kinds; empty for all.
};

// On success, holds the warnings to show to the user.
using ExportResult = absl::StatusOr<std::vector<std::string>>;

// Each of these reads the requested job, and writes it to out.path(). That path
// is in a temporary folder, from which the caller moves the result into place
// with Staging::Commit.
ExportResult ExportPerfetto(const ExportRequest& request, const Staging& out);
ExportResult ExportChromeJson(const ExportRequest& request, const Staging& out);
ExportResult ExportJsonLines(const ExportRequest& request, const Staging& out);
ExportResult ExportBatches(const ExportRequest& request, const Staging& out);
ExportResult ExportSqlite(const ExportRequest& request, const Staging& out);
ExportResult ExportOtf2(const ExportRequest& request, const Staging& out);
ExportResult ExportFolded(const ExportRequest& request, const Staging& out);
ExportResult ExportNative(const ExportRequest& request, const Staging& out);

struct ExportFormat {
  absl::string_view name;     // Also the file extension, without the dot.
  absl::string_view summary;  // For --help.
  ExportResult (*write)(const ExportRequest& request, const Staging& out);
  bool may_be_gzipped = false;
};

inline constexpr ExportFormat kExportFormats[] = {
    {"pftrace", "for Perfetto's viewer", ExportPerfetto, true},
    {"json", "Chrome's format as PyTorch writes it, one file per process",
     ExportChromeJson, true},
    {"jsonl", "a JSON object for each event, for jq and data frames",
     ExportJsonLines, true},
    {"sqlite", "a database, for your own queries", ExportSqlite},
    {"otf2", "for Vampir and Scalasca", ExportOtf2},
    {"folded", "stacks of scopes, for flame graph tools", ExportFolded, true},
    {"batches", "binary columns, only for the Python package", ExportBatches},
    {"gpuprof", "native format, to merge, trim or convert", ExportNative}};

// Returns the format that the extension of `path` names, ignoring a final .gz.
// Returns null if there is no such format.
inline const ExportFormat* ExportFormatOf(const std::filesystem::path& path) {
  const bool gzipped = path.extension() == ".gz";
  const std::string extension = (gzipped ? path.stem() : path).extension();
  for (const ExportFormat& format : kExportFormats) {
    if (extension == "." + std::string(format.name)) return &format;
  }
  return nullptr;
}

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_FORMATS_H_

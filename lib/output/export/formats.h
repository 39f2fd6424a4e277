// The formats of `gpuprof export`. Each is written by the file of its name.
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
  bool by_gpu_time = false;        // For folded stacks.
  std::vector<std::string> kinds;  // For JSON Lines; empty for all.
};

// It holds the warnings.
using Exported = absl::StatusOr<std::vector<std::string>>;

Exported ExportPerfetto(const ExportRequest& request, const Staging& out);
Exported ExportChromeJson(const ExportRequest& request, const Staging& out);
Exported ExportJsonLines(const ExportRequest& request, const Staging& out);
Exported ExportSqlite(const ExportRequest& request, const Staging& out);
Exported ExportOtf2(const ExportRequest& request, const Staging& out);
Exported ExportFolded(const ExportRequest& request, const Staging& out);
Exported ExportNative(const ExportRequest& request, const Staging& out);

struct ExportFormat {
  absl::string_view name;  // It is the ending of its files too.
  absl::string_view summary;
  Exported (*write)(const ExportRequest& request, const Staging& out);
  bool may_be_gzipped = false;
};

inline constexpr ExportFormat kExportFormats[] = {
    {"pftrace", "for Perfetto's viewer", ExportPerfetto, true},
    {"json", "Chrome's format as PyTorch writes it, one file a process",
     ExportChromeJson, true},
    {"jsonl", "a JSON object for each event, for jq and data frames",
     ExportJsonLines, true},
    {"sqlite", "a database, for your own queries", ExportSqlite},
    {"otf2", "for Vampir and Scalasca", ExportOtf2},
    {"folded", "stacks of scopes, for flame graph tools", ExportFolded, true},
    {"gpuprof", "gpuprof's own: merges, cuts or converts", ExportNative}};

// Null if its ending names none.
inline const ExportFormat* ExportFormatOf(const std::filesystem::path& path) {
  const bool gzipped = path.extension() == ".gz";
  const std::string ending = (gzipped ? path.stem() : path).extension();
  for (const ExportFormat& format : kExportFormats) {
    if (ending == "." + std::string(format.name)) return &format;
  }
  return nullptr;
}

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_FORMATS_H_

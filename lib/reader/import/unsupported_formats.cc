// The table of profiler formats that gpuprof recognizes but cannot read, each
// with advice on how to get a readable file.
#include "reader/import/unsupported_formats.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/io/decompressing_input.h"

namespace gpuprof::reader {
namespace {

struct UnsupportedFormat {
  // A file has this format if its name ends with `suffix` and its first bytes
  // contain all the `markers`. An empty string always matches.
  absl::string_view suffix;
  std::array<absl::string_view, 2> markers;
  absl::string_view label;
  absl::string_view remedy;
};

constexpr absl::string_view kLogAsCsv =
    "log with: nvidia-smi --query-gpu=timestamp,index,utilization.gpu,"
    "memory.used,power.draw --format=csv -l 1";
constexpr absl::string_view kExportFromNsys =
    "read the database made by: nsys export -t sqlite REPORT.nsys-rep";
constexpr absl::string_view kConvertPerfetto =
    "convert it with Perfetto's tool: traceconv json TRACE trace.json";

constexpr UnsupportedFormat kUnsupportedFormats[] = {
    {"",
     {"| NVIDIA-SMI ", "+------"},
     "the table that nvidia-smi prints",
     kLogAsCsv},
    {"", {"==============NVSMI LOG"}, "the output of nvidia-smi -q", kLogAsCsv},
    {"",
     {"# Idx", " C/G "},
     "a per-process log from nvidia-smi pmon",
     "log the GPUs with: nvidia-smi dmon -o DT"},
    {"",
     {"Start (ns)", "Duration (ns)"},
     "a table from nsys stats",
     kExportFromNsys},
    {"",
     {"Time (%)", "Total Time (ns)"},
     "a table from nsys stats",
     kExportFromNsys},
    {".otf2",
     {},
     "an OTF2 archive, which gpuprof writes but does not read",
     "record the program with: gpuprof run"},
    {"",
     {"__rec=", ",id="},
     "a Caliper file",
     "record a trace, and convert it with Caliper's cali2traceevent.py"},
    {".hatchet",
     {},
     "a profile from Triton's Proton, which has no timeline",
     "record with proton.start(data=\"trace\"), and read its .chrome_trace"},
    {".pftrace", {}, "a Perfetto trace", kConvertPerfetto},
    {".perfetto-trace", {}, "a Perfetto trace", kConvertPerfetto}};

}  // namespace

absl::Status RejectUnsupportedFormat(const std::string& path) {
  constexpr size_t kStartBytes = 4096;
  DecompressingInput input(path);
  const absl::string_view start = input.Read(kStartBytes);
  for (const auto& [suffix, markers, label, remedy] : kUnsupportedFormats) {
    if (!start.empty() && absl::EndsWith(path, suffix) &&
        absl::c_all_of(markers, [start](absl::string_view marker) {
          return absl::StrContains(start, marker);
        })) {
      return absl::InvalidArgumentError(
          absl::StrCat("the file is ", label, "; ", remedy));
    }
  }
  return absl::OkStatus();
}

}  // namespace gpuprof::reader

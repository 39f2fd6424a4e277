#include "reader/import/unread_formats.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "reader/io/unpacking_input.h"

namespace gpuprof::reader {
namespace {

struct UnreadFormat {
  // A file has this format if its name has the ending, and its first bytes hold
  // all the marks.
  absl::string_view ending;
  std::array<absl::string_view, 2> marks;
  absl::string_view what;
  absl::string_view remedy;
};

constexpr absl::string_view kLogAsCsv =
    "log with: nvidia-smi --query-gpu=timestamp,index,utilization.gpu,"
    "memory.used,power.draw --format=csv -l 1";
constexpr absl::string_view kExportFromNsys =
    "give the database of: nsys export -t sqlite REPORT.nsys-rep";
constexpr absl::string_view kConvertPerfetto =
    "convert it with Perfetto's: traceconv json TRACE trace.json";

constexpr UnreadFormat kUnreadFormats[] = {
    {"",
     {"| NVIDIA-SMI ", "+------"},
     "the table that nvidia-smi prints",
     kLogAsCsv},
    {"", {"==============NVSMI LOG"}, "the output of nvidia-smi -q", kLogAsCsv},
    {"",
     {"# Idx", " C/G "},
     "a log of nvidia-smi pmon, by process",
     "log the GPUs with: nvidia-smi dmon -o DT"},
    {"",
     {"Start (ns)", "Duration (ns)"},
     "a table of nsys stats",
     kExportFromNsys},
    {"",
     {"Time (%)", "Total Time (ns)"},
     "a table of nsys stats",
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
     "a profile of Triton's Proton, which has no timeline",
     "record with proton.start(data=\"trace\"), and give its .chrome_trace"},
    {".pftrace", {}, "a Perfetto trace", kConvertPerfetto},
    {".perfetto-trace", {}, "a Perfetto trace", kConvertPerfetto}};

}  // namespace

absl::Status RefuseUnreadFormat(const std::string& path) {
  constexpr size_t kStartBytes = 4096;
  UnpackingInput input(path);
  const absl::string_view start = input.Read(kStartBytes);
  for (const auto& [ending, marks, what, remedy] : kUnreadFormats) {
    if (!start.empty() && absl::EndsWith(path, ending) &&
        absl::c_all_of(marks, [start](absl::string_view mark) {
          return absl::StrContains(start, mark);
        })) {
      return absl::InvalidArgumentError(
          absl::StrCat("it is ", what, "; ", remedy));
    }
  }
  return absl::OkStatus();
}

}  // namespace gpuprof::reader

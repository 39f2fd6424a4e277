// The table of importers for other tools' file formats, and the detection of a
// file's format from its name and its first bytes.
#include "reader/import/formats.h"

#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "reader/import/chrome/json_trace.h"
#include "reader/import/flight_recorder/dump.h"
#include "reader/import/memory_snapshot/snapshot.h"
#include "reader/import/mlperf/result_log.h"
#include "reader/import/ncu/table.h"
#include "reader/import/nsys/export.h"
#include "reader/import/nvprof/database.h"
#include "reader/import/nvprof/gpu_trace.h"
#include "reader/import/rocprof/formats.h"
#include "reader/import/smi/log.h"
#include "reader/import/sqlite/database.h"
#include "reader/import/xplane/xspace.h"
#include "reader/io/decompressing_input.h"
#include "reader/io/read_ahead.h"
#include "reader/native/scan.h"

namespace gpuprof::reader {
namespace {

bool IsDatabase(const std::string& /*path*/, absl::string_view start) {
  return sqlite::Database::MayBe(start);
}

ProcessSources OpenDatabase(const OpenContext& context) {
  absl::StatusOr<std::unique_ptr<sqlite::Database>> database =
      sqlite::Database::Open(context.path);
  if (!database.ok()) return database.status();
  if (nsys::IsExport(**database)) {
    return nsys::Open(*std::move(database), context);
  }
  if (nvprof::IsProfile(**database)) return nvprof::Open(**database, context);
  if (rocprof::IsRocpd(**database)) {
    return rocprof::OpenRocpd(**database, context);
  }
  return absl::InvalidArgumentError(
      "the file is an SQLite database, but not from Nsight Systems, nvprof or "
      "rocprofv3");
}

// Whether the file is a supported text format encoded as UTF-16, which is how
// Windows shells save redirected output.
bool IsUtf16Trace(const std::string& path, absl::string_view start) {
  if (!absl::StartsWith(start, "\xFF\xFE") &&
      !absl::StartsWith(start, "\xFE\xFF")) {
    return false;
  }
  // ASCII text in UTF-16 has a zero in every other byte. Of the checks below,
  // only two look at the start of a line, so only they need the
  // byte-order mark removed.
  std::string narrow(start);
  std::erase(narrow, '\0');
  return chrome::MayBeTrace(path, narrow) || rocprof::MayBeJson(path, narrow) ||
         rocprof::MayBeCsv(path, narrow.substr(2)) ||
         nvprof::MayBeOutput(path, narrow) || mlperf::MayBeLog(path, narrow) ||
         ncu::MayBeTable(path, narrow) || smi::MayBeLog(path, narrow.substr(2));
}

ProcessSources RejectUtf16(const OpenContext& /*context*/) {
  return absl::InvalidArgumentError("the file is UTF-16; save it as UTF-8");
}

// The first match wins. Formats with a signature come before those detected by
// heuristics. The nvidia-smi log must be last: DetectForeignFormat returns the
// last entry for `assume_smi_log`.
constexpr ForeignFormat kFormats[] = {
    {IsDatabase, OpenDatabase},
    {nsys::IsReport, nsys::RefuseReport},
    {ncu::IsReport, ncu::RefuseReport},
    {IsUtf16Trace, RejectUtf16},
    {nvprof::IsProject, nvprof::RefuseProject},
    {flight_recorder::MayBeDump, flight_recorder::Open},
    {memory_snapshot::MayBeSnapshot, memory_snapshot::Open},
    {rocprof::MayBeJson, rocprof::OpenJson},
    {rocprof::MayBeCsv, rocprof::OpenCsv},
    {xplane::MayBeXSpace, xplane::Open},
    {ncu::MayBeTable, ncu::Open},
    {chrome::MayBeTrace, chrome::Open},
    {nvprof::MayBeOutput, nvprof::OpenOutput},
    {mlperf::MayBeLog, mlperf::Open},
    {smi::MayBeLog, smi::Open}};

}  // namespace

const ForeignFormat* DetectForeignFormat(const std::string& path,
                                         bool assume_smi_log) {
  if (native::HasSignature(path)) return nullptr;
  // A trace can be preceded by the program's own output, or by the long
  // metadata of a large job. So if a short prefix matches nothing, try a longer
  // prefix.
  for (const size_t bytes : {size_t{64} << 10, size_t{4} << 20}) {
    DecompressingInput input(path);
    const absl::string_view start = input.Read(bytes);
    for (const ForeignFormat& format : kFormats) {
      if (format.matches(path, WithoutByteOrderMark(start))) return &format;
    }
    if (start.size() < bytes) break;
  }
  return assume_smi_log && !native::MayBeTrace(path)
             ? &kFormats[std::size(kFormats) - 1]
             : nullptr;
}

}  // namespace gpuprof::reader

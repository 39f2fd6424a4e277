#include "reader/import/formats.h"

#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "reader/import/chrome/json_trace.h"
#include "reader/import/mlperf/result_log.h"
#include "reader/native/scan.h"
#include "reader/import/ncu/table.h"
#include "reader/import/nsys/export.h"
#include "reader/import/nvprof/database.h"
#include "reader/import/nvprof/gpu_trace.h"
#include "reader/io/read_ahead.h"
#include "reader/import/smi/log.h"
#include "reader/import/sqlite/database.h"
#include "reader/io/unpacking_input.h"
#include "reader/import/xplane/xspace.h"

namespace gpuprof::reader {
namespace {

bool IsDatabase(const std::string& /*path*/, absl::string_view start) {
  return sqlite::Database::MayBe(start);
}

ProcessSources OpenDatabase(const Opening& opening) {
  absl::StatusOr<std::unique_ptr<sqlite::Database>> database =
      sqlite::Database::Open(opening.path);
  if (!database.ok()) return database.status();
  if (nsys::IsExport(**database)) {
    return nsys::Open(*std::move(database), opening);
  }
  if (nvprof::IsProfile(**database)) return nvprof::Open(**database, opening);
  return absl::InvalidArgumentError(
      "it is an SQLite file, but neither of Nsight Systems nor of nvprof");
}

// As Windows' shells save a program's output.
bool IsUtf16Trace(const std::string& path, absl::string_view start) {
  if (!absl::StartsWith(start, "\xFF\xFE") &&
      !absl::StartsWith(start, "\xFE\xFF")) {
    return false;
  }
  std::string narrow(start);
  std::erase(narrow, '\0');
  return chrome::MayBeTrace(path, narrow) ||
         nvprof::MayBeOutput(path, narrow) || mlperf::MayBeLog(path, narrow) ||
         ncu::MayBeTable(path, narrow) || smi::MayBeLog(path, narrow.substr(2));
}

ProcessSources RefuseUtf16(const Opening& /*opening*/) {
  return absl::InvalidArgumentError("it is UTF-16; save it as UTF-8");
}

// Those with a signature come first, and the logs of nvidia-smi last.
constexpr ForeignFormat kFormats[] = {
    {IsDatabase, OpenDatabase},
    {nsys::IsReport, nsys::RefuseReport},
    {ncu::IsReport, ncu::RefuseReport},
    {IsUtf16Trace, RefuseUtf16},
    {nvprof::IsProject, nvprof::RefuseProject},
    {xplane::MayBeSpace, xplane::Open},
    {ncu::MayBeTable, ncu::Open},
    {chrome::MayBeTrace, chrome::Open},
    {nvprof::MayBeOutput, nvprof::OpenOutput},
    {mlperf::MayBeLog, mlperf::Open},
    {smi::MayBeLog, smi::Open}};

}  // namespace

const ForeignFormat* ForeignFormatOf(const std::string& path, bool else_a_log) {
  if (native::HasSignature(path)) return nullptr;
  // A program's output, or a large job's description, can stand before a trace.
  for (const size_t bytes : {size_t{64} << 10, size_t{4} << 20}) {
    UnpackingInput input(path);
    const absl::string_view start = input.Read(bytes);
    for (const ForeignFormat& format : kFormats) {
      if (format.may_be(path, WithoutByteOrderMark(start))) return &format;
    }
    if (start.size() < bytes) break;
  }
  return else_a_log && !native::MayBeTrace(path)
             ? &kFormats[std::size(kFormats) - 1]
             : nullptr;
}

}  // namespace gpuprof::reader

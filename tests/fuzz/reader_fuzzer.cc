// Gives the readers, every report, rule, printer and export an arbitrary trace.
//
// An input of a known format is taken as a file, and so reaches its parser.
// Checksums stop most changes to our own, so any other input is taken as what
// `zstd -dc` makes of such a file, and is given sound frames first.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "absl/strings/match.h"
#include "analysis/advice/advice.h"
#include "analysis/framework/stats.h"
#include "common/format/frame.h"
#include "output/export/formats.h"
#include "output/html/job_page.h"
#include "output/table/machine_readable.h"
#include "output/terminal/findings.h"
#include "output/terminal/table.h"
#include "reader/import/formats.h"
#include "trace.pb.h"

namespace gpuprof {
namespace {

std::string Frame(absl::string_view bytes) {
  static format::FramePacker packer;
  proto::Trace all;
  if (!all.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return "";
  }
  std::string file;
  uint64_t sequence = 0;
  for (const proto::Chunk& chunk : all.chunks()) {
    proto::Trace one;
    *one.add_chunks() = chunk;
    // The header borrows from fields that a sound trace has about right.
    sequence += chunk.losses().names();
    const format::Header header = {
        .content = chunk.has_host()  ? format::Content::kHost
                   : chunk.has_gpu() ? format::Content::kGpu
                                     : format::Content::kSnapshotEnd,
        .trace_id = chunk.process().local_rank(),
        .sequence = sequence++,
        .bounds = {static_cast<int64_t>(chunk.window().start_ns()),
                   static_cast<int64_t>(chunk.clock().trace_ns()),
                   static_cast<int64_t>(chunk.losses().clock_steps())}};
    file += std::string(packer.Pack(header, one.SerializeAsString()).value());
  }
  return file;
}

// SQLite takes no file without a name.
const std::string& Save(absl::string_view bytes) {
  static const std::string kPath = "fuzzed." + std::to_string(getpid());
  std::filesystem::remove(kPath);
  std::ofstream(kPath, std::ios::binary) << bytes;
  return kPath;
}

// Each takes longer than all the reports, so an input gets at most one.
void WriteDocument(const analysis::StatsRequest& request, size_t choice) {
  constexpr size_t kFormats = std::size(output::kExportFormats);
  choice %= 4 * kFormats;
  if (choice > kFormats) return;
  const auto out = output::Staging::For("document.otf2").value();
  if (choice == kFormats) {
    output::WriteJobPage(request.job, request.filter, out->path())
        .IgnoreError();
  } else {
    output::kExportFormats[choice]
        .write({request.job, request.filter}, *out)
        .IgnoreError();
  }
}

void Read(const std::string& path, size_t choice) {
  analysis::StatsRequest request = {.job = {.paths = {path}}};
  if (choice % 4 == 1) request.filter.scope = "round";
  if (choice % 4 == 2) request.filter.step = 1;
  for (const analysis::ReportKind* kind : analysis::AllReports()) {
    request.reports.emplace_back(kind->name);
  }
  const absl::StatusOr<analysis::Stats> stats = analysis::ComputeStats(request);
  if (!stats.ok()) return;
  std::ostringstream out;
  output::WriteJson(stats->tables, out);
  output::WriteCsv(stats->tables, out);
  output::WriteForTerminal(stats->tables, {.width = 60}, out);
  const absl::StatusOr<analysis::Advice> advice =
      analysis::ComputeAdvice(request.job, request.filter);
  if (!advice.ok()) std::abort();
  output::WriteFindings(advice->findings, {.width = 60}, out);
  WriteDocument(request, choice / 4);
}

}  // namespace
}  // namespace gpuprof

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::string& path = gpuprof::Save(bytes);
  if (!absl::StrContains(bytes, gpuprof::format::kSignature) &&
      gpuprof::reader::ForeignFormatOf(path) == nullptr) {
    gpuprof::Save(gpuprof::Frame(bytes));
  }
  gpuprof::Read(path, size);
  return 0;
}

// The libFuzzer target. It passes an arbitrary trace through the readers and
// every report, rule, printer and export.
//
// An input in a recognized format is read as it is, and so reaches that
// format's parser. In gpuprof's own format, checksums reject most mutations. So
// any other input is treated as an uncompressed trace (what `zstd -dc` makes of
// a .gpuprof file) and is first wrapped in valid frames.
//
// A .gpuprof file is a sequence of chunks, which are protobuf messages. A frame
// adds a header, compression and checksums to a chunk.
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
#include "analysis/graph/whatif.h"
#include "analysis/trackers/site.h"
#include "common/format/frame.h"
#include "output/export/formats.h"
#include "output/html/job_page.h"
#include "output/table/machine_readable.h"
#include "output/terminal/findings.h"
#include "output/terminal/table.h"
#include "reader/import/formats.h"
#include "reader/import/pickle/pickle.h"
#include "trace.pb.h"

namespace gpuprof {
namespace {

// Returns a trace file with a valid frame around each chunk in `bytes`, or an
// empty string if `bytes` does not parse.
std::string WrapInFrames(absl::string_view bytes) {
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
    // Take the header's values from fields of the chunk, so that the fuzzer can
    // mutate them and a valid trace gets plausible ones.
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

// Writes the input to a file, because SQLite needs a path, and returns the
// path. The name ends in "_0" because the reader of PyTorch's flight-recorder
// dumps takes the rank from the end of the file name.
const std::string& Save(absl::string_view bytes) {
  static const std::string kPath = "fuzzed." + std::to_string(getpid()) + "_0";
  std::filesystem::remove(kPath);
  std::ofstream(kPath, std::ios::binary) << bytes;
  return kPath;
}

// Writes at most one export or HTML page, because each takes longer than all
// reports together. `choice` selects which, and about three quarters of its
// values select none.
void WriteDocument(const analysis::StatsRequest& request, size_t choice) {
  constexpr size_t kFormats = std::size(output::kExportFormats);
  choice %= 4 * kFormats;
  if (choice > kFormats) return;
  const auto out = output::Staging::For("document.otf2").value();
  if (choice == kFormats) {
    const absl::StatusOr<output::JobPage> page = output::BuildJobPage(
        request.job, request.filter, /*step_scope=*/"", /*served_version=*/1);
    if (!page.ok()) return;
    const size_t first_row = 0;
    page->timeline->EncodeRange({&first_row, 1}, {0, INT64_MAX, 1000})
        .IgnoreError();
  } else {
    output::kExportFormats[choice]
        .write({request.job, request.filter}, *out)
        .IgnoreError();
  }
}

// Runs all reports of `gpuprof stats` and rules of `gpuprof advise` on the
// file, and prints their results. `choice`, the size of the input, selects a
// filter and a document, so that the fuzzer varies these too.
void Analyze(const std::string& path, size_t choice) {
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
  if (choice % 4 == 0) {
    analysis::ComputeStats(
        {.job = request.job,
         .filter = {.by = {"solver", "dt", "requests"},
                    .where = {{.key = "level", .value = "1"}}}})
        .IgnoreError();
  }
  const absl::StatusOr<analysis::Advice> advice =
      analysis::ComputeAdvice(request.job, request.filter);
  // The reports could read this input, so the rules must be able to.
  if (!advice.ok()) std::abort();
  output::WriteFindings(advice->findings, {.width = 60}, out);
  if (choice % 4 == 3) {
    analysis::ComputeWhatIf(request.job, request.filter,
                            {.balanced = {analysis::kOutsideAnyScope}})
        .IgnoreError();
  }
  WriteDocument(request, choice / 4);
}

}  // namespace
}  // namespace gpuprof

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  // Call the pickle parser directly. Format detection passes it only files that
  // contain the keys of a PyTorch flight-recorder dump, which few inputs do.
  gpuprof::reader::pickle::ReadPickle(bytes).IgnoreError();
  const std::string& path = gpuprof::Save(bytes);
  if (!absl::StrContains(bytes, gpuprof::format::kSignature) &&
      gpuprof::reader::DetectForeignFormat(path) == nullptr) {
    gpuprof::Save(gpuprof::WrapInFrames(bytes));
  }
  gpuprof::Analyze(path, size);
  return 0;
}

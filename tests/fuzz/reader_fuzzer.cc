// Gives the reader, every report and every printer an arbitrary trace.
//
// An input with a chunk header or a JSON event is taken as a file. Checksums
// stop most changes to those, so any other is taken as what `zstd -dc` makes of
// a file, and is given sound frames first.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>

#include "absl/strings/match.h"
#include "analysis/stats.h"
#include "format/frame.h"
#include "output/machine.h"
#include "output/terminal.h"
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

void Read(absl::string_view bytes) {
  static const int kFile = memfd_create("trace", 0);
  if (ftruncate(kFile, 0) != 0 ||
      pwrite(kFile, bytes.data(), bytes.size(), 0) < 0) {
    std::abort();
  }
  analysis::StatsRequest request = {
      .job = {.paths = {"/proc/self/fd/" + std::to_string(kFile)}}};
  for (const analysis::ReportKind* kind : analysis::AllReports()) {
    request.reports.emplace_back(kind->name);
  }
  const absl::StatusOr<analysis::Stats> stats = analysis::ComputeStats(request);
  if (!stats.ok()) return;
  std::ostringstream out;
  output::WriteJson(stats->tables, out);
  output::WriteCsv(stats->tables, out);
  output::WriteForTerminal(stats->tables, {.width = 60}, out);
}

}  // namespace
}  // namespace gpuprof

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (absl::StrContains(bytes, gpuprof::format::kSignature) ||
      absl::StrContains(bytes, "\"ph\"")) {
    gpuprof::Read(bytes);
  } else {
    gpuprof::Read(gpuprof::Frame(bytes));
  }
  return 0;
}

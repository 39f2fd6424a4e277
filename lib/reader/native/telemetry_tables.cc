// Decodes the telemetry in one chunk (block) of a .gpuprof file: the
// description of each physical GPU, and the delta-encoded samples of metrics
// such as utilization and power.
#include "reader/native/telemetry_tables.h"

namespace gpuprof::reader::native {
namespace {

using format::Link;

// The limit on samples in a chunk. It bounds memory use: a sample can take two
// bytes in the file, but about fifty once decoded.
constexpr size_t kMaxSamples = size_t{1} << 20;

format::PhysicalGpu DecodeGpu(uint32_t index, const proto::Board& in,
                              ColumnCursor& cursor) {
  format::PhysicalGpu gpu = {
      index,       in.uuid(),   in.name(),
      in.bus_id(), in.driver(), {in.devices().begin(), in.devices().end()}};
  for (cursor.BeginTable(); cursor.Next(in.neighbour());) {
    gpu.neighbours.push_back(
        {cursor.Get(in.neighbour()), cursor.Get(in.distance())});
  }
  for (const proto::Link& link : in.links()) {
    const auto kind = link.kind();
    if (kind != proto::Link::PCIE && kind != proto::Link::NVLINK) continue;
    gpu.links.push_back({static_cast<Link::Kind>(kind), link.number(),
                         link.up(), link.peer(), link.peak_bytes_per_s(),
                         link.generation(), link.width(), link.max_generation(),
                         link.max_width()});
  }
  return gpu;
}

// Sets one metric in the samples for which the series has a value. Rows and
// values are delta-encoded, and values are fixed-point. A metric from a later
// format version is skipped.
void AddSeries(const proto::Series& in, ColumnCursor& cursor,
               absl::Span<format::Sample> samples) {
  const auto number = static_cast<uint32_t>(in.metric());
  if (number == 0 || number > format::AllMetrics().size()) return;
  const format::MetricInfo& info = format::AllMetrics()[number - 1];
  uint64_t row = 0;
  uint64_t value = 0;
  for (cursor.BeginTable(); cursor.Next(in.row_delta());) {
    row += cursor.Get(in.row_delta());
    value += cursor.Get(in.value_delta());
    if (!cursor.Require(row < samples.size())) return;
    samples[row].Set(
        info.metric,
        static_cast<double>(static_cast<int64_t>(value)) / info.scale(),
        in.has_link() ? in.link() : format::kNoId);
  }
}

}  // namespace

void DecodeTelemetry(const proto::GpuEvents& in, ColumnCursor& cursor,
                     ChunkRecords& out) {
  for (const proto::Telemetry& track : in.telemetry()) {
    if (track.index() != format::kHostIndex) {
      out.gpus.push_back(DecodeGpu(track.index(), track.board(), cursor));
    }
    const size_t first = out.samples.size();
    if (!cursor.Require(first + track.pause_size() <= kMaxSamples)) return;
    // `pause` is the time from the end of one sample to the start of the next.
    int64_t end_ns = 0;
    for (cursor.BeginTable(); cursor.Next(track.pause());) {
      const int64_t start_ns =
          cursor.CheckedAdd(end_ns, cursor.Get(track.pause()));
      end_ns = std::max(
          cursor.CheckedAdd(start_ns, cursor.Get(track.duration())), start_ns);
      out.samples.push_back({{start_ns, end_ns - start_ns}, track.index()});
    }
    for (const proto::Series& series : track.series()) {
      AddSeries(series, cursor, absl::MakeSpan(out.samples).subspan(first));
    }
  }
}

}  // namespace gpuprof::reader::native

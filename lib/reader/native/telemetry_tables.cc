#include "reader/native/telemetry_tables.h"

namespace gpuprof::reader::native {
namespace {

using format::Link;

// Two bytes of a chunk become fifty here.
constexpr size_t kMaxSamples = size_t{1} << 20;

format::PhysicalGpu BoardOf(uint32_t index, const proto::Board& in,
                            ColumnCursor& at) {
  format::PhysicalGpu board = {
      index,       in.uuid(),   in.name(),
      in.bus_id(), in.driver(), {in.devices().begin(), in.devices().end()}};
  for (at.BeginTable(); at.Next(in.neighbour());) {
    board.neighbours.push_back({at.Get(in.neighbour()), at.Get(in.distance())});
  }
  for (const proto::Link& link : in.links()) {
    if (link.kind() != proto::Link::PCIE &&
        link.kind() != proto::Link::NVLINK) {
      continue;
    }
    board.links.push_back({static_cast<Link::Kind>(link.kind()), link.number(),
                           link.up(), link.peer(), link.peak_bytes_per_s(),
                           link.generation(), link.width(),
                           link.max_generation(), link.max_width()});
  }
  return board;
}

void AddSeries(const proto::Series& in, ColumnCursor& at,
               absl::Span<format::Sample> samples) {
  const auto number = static_cast<uint32_t>(in.metric());
  if (number == 0 || number > format::AllMetrics().size()) return;
  const format::MetricInfo& info = format::AllMetrics()[number - 1];
  uint64_t row = 0;
  uint64_t steps = 0;
  for (at.BeginTable(); at.Next(in.row_delta());) {
    row += at.Get(in.row_delta());
    steps += at.Get(in.value_delta());
    if (!at.Require(row < samples.size())) return;
    samples[row].Set(
        info.metric,
        static_cast<double>(static_cast<int64_t>(steps)) / info.steps(),
        in.has_link() ? in.link() : format::kNoId);
  }
}

}  // namespace

void DecodeTelemetry(const proto::GpuEvents& in, ColumnCursor& at,
                     GpuEvents& out) {
  for (const proto::Telemetry& track : in.telemetry()) {
    if (track.index() != format::kHostIndex) {
      out.boards.push_back(BoardOf(track.index(), track.board(), at));
    }
    const size_t first = out.samples.size();
    if (!at.Require(first + track.pause_size() <= kMaxSamples)) return;
    int64_t end_ns = 0;
    for (at.BeginTable(); at.Next(track.pause());) {
      const int64_t start_ns = at.Advance(end_ns, at.Get(track.pause()));
      end_ns =
          std::max(at.Advance(start_ns, at.Get(track.duration())), start_ns);
      out.samples.push_back({{start_ns, end_ns - start_ns}, track.index()});
    }
    for (const proto::Series& series : track.series()) {
      AddSeries(series, at, absl::MakeSpan(out.samples).subspan(first));
    }
  }
}

}  // namespace gpuprof::reader::native

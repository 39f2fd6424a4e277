#include "reader/native/gpu_events.h"

#include <cmath>

#include "reader/native/column_cursor.h"
#include "reader/native/exchange_tables.h"
#include "reader/native/frame_table.h"
#include "reader/native/telemetry_tables.h"

namespace gpuprof::reader::native {
namespace {

using format::MemoryKind;

constexpr MemoryKind kLastMemoryKind = MemoryKind::kManagedStatic;

// One overload for each table: the row under the cursor, without its span and
// place.

format::ApiCall Row(const proto::Calls& in, ColumnCursor& at) {
  return {.name = at.Name(at.Get(in.name())),
          .tid = at.Get(in.tid()),
          .result = at.Get(in.result()),
          .frame = at.GetOrZero(in.frame_plus_one()) - 1};
}

format::Kernel Row(const proto::Kernels& in, ColumnCursor& at) {
  return {
      .name = at.Name(at.Get(in.name())),
      .grid = {at.Get(in.grid_x()), at.Get(in.grid_y()), at.Get(in.grid_z())},
      .block = {at.Get(in.block_x()), at.Get(in.block_y()),
                at.Get(in.block_z())},
      .registers_per_thread = at.Get(in.registers_per_thread()),
      .static_shared_bytes = at.Get(in.static_shared_bytes()),
      .dynamic_shared_bytes = at.Get(in.dynamic_shared_bytes()),
      .local_bytes_per_thread = at.Get(in.local_bytes_per_thread()),
      .graph = at.Get(in.graph()),
      .graph_node = at.Get(in.graph_node())};
}

format::Copy Row(const proto::Copies& in, ColumnCursor& at) {
  const uint32_t doubts = at.GetOrZero(in.doubts());
  return {.kind = at.GetEnum(in.kind(), format::CopyKind::kUnmap),
          .bytes = at.Get(in.bytes()),
          .source_memory = at.GetEnum(in.source_memory(), kLastMemoryKind),
          .destination_memory =
              at.GetEnum(in.destination_memory(), kLastMemoryKind),
          .source_device = at.Get(in.source_device()),
          .destination_device = at.Get(in.destination_device()),
          .asynchronous = at.Get(in.asynchronous()),
          .graph = at.Get(in.graph()),
          .graph_node = at.Get(in.graph_node()),
          .address = at.Get(in.address()),
          .cause = at.Get(in.cause()),
          .bytes_known = (doubts & format::Copy::kBytesUnknown) == 0,
          .ends_stated = (doubts & format::Copy::kEndsInferred) == 0};
}

format::GraphLaunch Row(const proto::Graphs& in, ColumnCursor& at) {
  return {.graph = at.Get(in.graph())};
}

format::OpenWork Row(const proto::OpenWork& in, ColumnCursor& at) {
  const uint32_t kernel_plus_one = at.Get(in.kernel_plus_one());
  const auto state = static_cast<format::OpenWork::State>(at.Get(in.state()));
  const bool is_known = state >= format::OpenWork::State::kUnrecorded &&
                        state <= format::OpenWork::State::kQueued;
  return {.state = is_known ? state : format::OpenWork::State::kUnrecorded,
          .kernel = kernel_plus_one == 0 ? format::kNoId
                                         : at.NameAs(&NameTable::InternKernel,
                                                     kernel_plus_one - 1),
          .scope = at.NameIfAny(at.Get(in.scope_plus_one())),
          .provisional = at.Get(in.provisional())};
}

format::Sync Row(const proto::Syncs& in, ColumnCursor& at) {
  return {.kind = at.GetEnum(in.kind(), format::SyncKind::kEventRecord),
          .event = at.Get(in.event())};
}

format::Allocation Row(const proto::Allocations& in, ColumnCursor& at) {
  const uint64_t in_use = at.GetOrZero(in.in_use_plus_one());
  return {.is_free = at.Get(in.is_free()),
          .memory = at.GetEnum(in.memory(), kLastMemoryKind),
          .address = at.Get(in.address()),
          .bytes = at.Get(in.bytes()),
          .tid = at.GetOrZero(in.tid()),
          .in_use = in_use == 0 ? std::nullopt : std::optional(in_use - 1)};
}

NcclKernel Row(const proto::NcclKernels& in, ColumnCursor& at) {
  return {.device = at.Get(in.device())};
}

format::PageEvent Row(const proto::PageEvents& in, ColumnCursor& at) {
  return {.kind = at.GetEnum(in.kind(), format::PageEventKind::kRemoteMap),
          .device = at.Get(in.device()),
          .address = at.Get(in.address()),
          .value = at.Get(in.value()),
          .access = at.Get(in.access()),
          .frame = at.GetOrZero(in.frame_plus_one()) - 1};
}

format::Overhead Row(const proto::Overheads& in, ColumnCursor& at) {
  return {.name = at.Name(at.Get(in.name())),
          .tid = at.Get(in.tid()),
          .from_profiling = at.Get(in.from_profiling())};
}

format::StackSample Row(const proto::StackSamples& in, ColumnCursor& at) {
  return {.tid = at.Get(in.tid()),
          .thread_name = at.NameIfAny(at.Get(in.thread_name_plus_one())),
          .frame = at.Get(in.frame_plus_one()) - 1,
          .cut = at.Get(in.cut()),
          .count = at.Get(in.count()),
          .cpu_ns = at.Advance(0, at.Get(in.cpu_ns()))};
}

format::OsCall Row(const proto::OsCalls& in, ColumnCursor& at) {
  return {.name = at.Name(at.Get(in.name())), .tid = at.Get(in.tid())};
}

format::HwCounterSample Row(const proto::Measurements& in, ColumnCursor& at) {
  return {.device = at.Get(in.device()),
          .kernel = at.NameIfAny(at.Get(in.kernel_plus_one()))};
}

format::Stall Row(const proto::Stalls& in, ColumnCursor& at) {
  return {.device = at.Get(in.device()),
          .kernel = at.NameAs(&NameTable::InternKernel, at.Get(in.kernel())),
          .line = at.NameIfAny(at.Get(in.line_plus_one())),
          .reason = at.Name(at.Get(in.reason())),
          .samples = at.Get(in.samples())};
}

template <typename Table>
auto TimedRows(const Table& in, ColumnCursor& at,
               ColumnCursor::Intern intern = &NameTable::Intern) {
  std::vector<decltype(Row(in, at))> rows;
  const proto::Spans& spans = in.spans();
  format::Span span;
  for (at.BeginTable(intern); at.Next(spans.start_delta());) {
    span = {at.Advance(span.start_ns, at.Get(spans.start_delta())),
            at.Advance(0, at.Get(spans.duration())),
            at.Advance(span.correlation, at.Get(spans.correlation_delta()))};
    auto& row = rows.emplace_back(Row(in, at));
    row.span = span;
    if constexpr (requires { in.places(); }) {
      row.place = {at.Get(in.places().device()), at.Get(in.places().context()),
                   at.Get(in.places().stream())};
    }
  }
  return rows;
}

std::vector<format::HwCounterSample> MeasurementsOf(
    const proto::Measurements& in, ColumnCursor& at) {
  auto rows = TimedRows(in, at, &NameTable::InternKernel);
  if (!at.Require(std::cmp_equal(in.count_size(), rows.size()))) return {};
  at.BeginTable();
  for (int row = 0; row < in.count_size(); ++row) {
    for (uint32_t i = 0; i < in.count(row) && at.Require(at.Next(in.metric()));
         ++i) {
      const double value = at.Get(in.value());
      if (!std::isfinite(value)) continue;
      rows[row].values.emplace_back(at.Name(at.Get(in.metric())), value);
    }
  }
  return rows;
}

format::Device DeviceOf(const proto::Device& in) {
  return {in.id(),
          in.uuid(),
          in.name(),
          in.cuda_visible(),
          in.compute_major(),
          in.compute_minor(),
          in.memory_bytes(),
          in.memory_kb_per_s(),
          in.multiprocessors(),
          in.warps_per_multiprocessor(),
          in.blocks_per_multiprocessor(),
          in.registers_per_multiprocessor(),
          in.shared_bytes_per_multiprocessor()};
}

}  // namespace

std::vector<format::OpenWork> DecodeProvisionalWork(const proto::Chunk& chunk,
                                                    NameTable& names) {
  ColumnCursor at(chunk, names);
  std::vector<format::OpenWork> rows = TimedRows(chunk.gpu().open_work(), at);
  std::erase_if(rows, [&](const format::OpenWork& work) {
    return !work.provisional || !at.ok();
  });
  return rows;
}

std::optional<GpuEvents> DecodeGpuEvents(const proto::Chunk& chunk,
                                         NameTable& names) {
  const proto::GpuEvents& in = chunk.gpu();
  ColumnCursor at(chunk, names);
  GpuEvents out = {
      .calls = TimedRows(in.calls(), at, &NameTable::InternCall),
      .kernels = TimedRows(in.kernels(), at, &NameTable::InternKernel),
      .copies = TimedRows(in.copies(), at),
      .graphs = TimedRows(in.graphs(), at),
      .open_work = TimedRows(in.open_work(), at),
      .syncs = TimedRows(in.syncs(), at),
      .allocations = TimedRows(in.allocations(), at),
      .page_events = TimedRows(in.page_events(), at),
      .overheads = TimedRows(in.overheads(), at)};
  for (const proto::Device& device : in.devices()) {
    out.devices.push_back(DeviceOf(device));
  }
  const proto::Contexts& contexts = in.contexts();
  for (at.BeginTable(); at.Next(contexts.context());) {
    out.contexts.push_back({at.Get(contexts.context()),
                            at.Get(contexts.device()),
                            at.Get(contexts.default_stream())});
  }
  const proto::Streams& streams = in.streams();
  for (at.BeginTable(); at.Next(streams.context());) {
    out.streams.push_back({at.Get(streams.context()), at.Get(streams.stream()),
                           at.Get(streams.non_blocking()),
                           at.Get(streams.priority())});
  }
  const proto::StreamNames& named = in.stream_names();
  for (at.BeginTable(); at.Next(named.stream());) {
    out.stream_names.push_back(
        {at.Get(named.stream()), at.Name(at.Get(named.name()))});
  }
  std::erase_if(out.open_work,
                [](const format::OpenWork& work) { return work.provisional; });
  DecodeTelemetry(in, at, out);
  out.stack_samples = TimedRows(in.stack_samples(), at);
  out.os_calls = TimedRows(in.os_calls(), at);
  out.measurements = MeasurementsOf(in.measurements(), at);
  out.stalls = TimedRows(in.stalls(), at);
  ResolveFrames(in.frames(), at, names, out);
  out.totals = DecodeTotals(in.totals(), at);
  out.nccl_kernels = TimedRows(in.nccl_kernels(), at);
  const std::vector<format::CommEvent> exchanges =
      DecodeExchanges(in.nccl_kernels().exchanges(), at);
  if (exchanges.size() != out.nccl_kernels.size()) return std::nullopt;
  for (size_t i = 0; i < exchanges.size(); ++i) {
    out.nccl_kernels[i].exchange = exchanges[i];
  }
  if (!at.ok()) return std::nullopt;
  return out;
}

}  // namespace gpuprof::reader::native

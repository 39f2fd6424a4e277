#include "common/format/record_chunk.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

namespace gpuprof::format {
namespace {

// Of a row's span and place. Its other columns take about a byte each.
constexpr size_t kTypicalSharedBytes = 12;

Message EncodeDevice(const Device& device) {
  return Message()
      .Number(1, device.id)
      .Bytes(2, device.uuid)
      .Bytes(3, device.name)
      .Flag(4, device.cuda_visible)
      .Number(5, device.compute_major)
      .Number(6, device.compute_minor)
      .Number(7, device.memory_bytes)
      .Number(8, device.memory_kb_per_s)
      .Number(9, device.multiprocessors)
      .Number(10, device.warps_per_multiprocessor)
      .Number(11, device.blocks_per_multiprocessor)
      .Number(12, device.registers_per_multiprocessor)
      .Number(13, device.shared_bytes_per_multiprocessor);
}

}  // namespace

template <size_t kCount>
Message RecordChunk::Table<kCount>::Encode() const {
  // CUPTI promises no order, and in time order the differences are smallest.
  std::vector<std::pair<int64_t, const Row*>> in_order;
  in_order.reserve(rows.size());
  for (const Row& row : rows) in_order.emplace_back(row.span.start_ns, &row);
  std::stable_sort(
      in_order.begin(), in_order.end(),
      [](const auto& a, const auto& b) { return a.first < b.first; });

  Columns<3> spans;
  Delta start;
  Delta correlation;
  Columns<3> places;
  Columns<kCount> own;
  for (size_t i = 0; i < in_order.size(); ++i) {
    const auto [start_ns, row] = in_order[i];
    const Row* soon = in_order[std::min(i + 4, in_order.size() - 1)].second;
    __builtin_prefetch(soon);
    __builtin_prefetch(&soon->own.back());
    spans.AddRow(start.Next(start_ns), row->span.duration_ns,
                 correlation.Next(row->span.correlation));
    if (const std::optional<StreamId>& place = row->place) {
      places.AddRow(place->device, place->context, place->stream);
    }
    std::apply([&own](auto... values) { own.AddRow(values...); }, row->own);
  }
  Message shared;
  shared.Bytes(1, spans.Encode().bytes()).Bytes(2, places.Encode().bytes());
  return own.Encode(3, std::move(shared));
}

void RecordChunk::Cover(const Span& span) {
  bounds_.first_ns = std::min(bounds_.first_ns, span.start_ns);
  bounds_.last_ns = std::max(bounds_.last_ns, span.end_ns());
}

void RecordChunk::AddToTotals(const ApiCall& call) {
  totals_[totals_.RowOf(Total::Kind::kCall, call.name)].Add(
      call.span.duration_ns);
}

void RecordChunk::AddToTotals(const Kernel& kernel) {
  totals_[totals_.RowOf(Total::Kind::kKernel, kernel.name)].Add(
      kernel.span.duration_ns);
}

void RecordChunk::AddToTotals(const Copy& copy) {
  totals_[totals_.RowOf(Total::Kind::kCopy, static_cast<NameId>(copy.kind))]
      .Add(copy.span.duration_ns, copy.bytes);
}

template <typename Record, size_t kCount, typename... Values>
void RecordChunk::AddRow(Table<kCount>& table, const Record& record,
                      Values... values) {
  const Span& span = record.span;
  if (span.start_ns != 0) Cover(span);
  if constexpr (requires { record.graph; }) {
    if (record.place.device < had_work_.size()) {
      had_work_[record.place.device] = true;
    }
  }
  if (totals_only_) {
    ++records_;
    return AddToTotals(record);
  }
  if (span.correlation != 0) {
    bounds_.first_correlation =
        std::min(bounds_.first_correlation, span.correlation);
  }
  auto& row = table.rows.emplace_back();
  row.span = span;
  if constexpr (requires { record.place; }) row.place = record.place;
  row.own = {static_cast<uint64_t>(values)...};
  bytes_ += kTypicalSharedBytes + kCount;
  ++records_;
}

void RecordChunk::Add(const ApiCall& call) {
  AddRow(calls_, call, call.name, call.tid, call.result, PlusOne(call.frame));
}

void RecordChunk::Add(const Kernel& kernel) {
  AddRow(kernels_, kernel, kernel.name, kernel.grid[0], kernel.grid[1],
         kernel.grid[2], kernel.block[0], kernel.block[1], kernel.block[2],
         kernel.registers_per_thread, kernel.static_shared_bytes,
         kernel.dynamic_shared_bytes, kernel.local_bytes_per_thread,
         kernel.graph, kernel.graph_node);
}

void RecordChunk::Add(const Copy& copy) {
  AddRow(copies_, copy, copy.kind, copy.bytes, copy.source_memory,
         copy.destination_memory, copy.source_device, copy.destination_device,
         copy.asynchronous, copy.graph, copy.graph_node, copy.address,
         copy.cause,
         (copy.bytes_known ? 0U : Copy::kBytesUnknown) |
             (copy.ends_stated ? 0U : Copy::kEndsInferred));
}

void RecordChunk::Add(const GraphLaunch& launch) {
  AddRow(graphs_, launch, launch.graph);
}

// Unlike other timed records, it is kept where only totals are.
void RecordChunk::Add(const OpenWork& work) {
  // A kernel that hangs for a day is repeated in every chunk. If the bounds
  // reached back to its start, a reader would load all those chunks at once.
  Cover(work.provisional ? Span{work.span.end_ns()} : work.span);
  if (work.place.device < had_work_.size()) had_work_[work.place.device] = true;
  open_work_.rows.push_back(
      {work.span,
       work.place,
       {static_cast<uint64_t>(work.state), PlusOne(work.kernel),
        PlusOne(work.scope), work.provisional ? 1U : 0U}});
  if (!work.provisional) ++records_;
}

void RecordChunk::Add(const NamedOpenWork& named) {
  OpenWork work = named.work;
  work.kernel = named.kernel.empty() ? kNoId : Intern(named.kernel);
  work.scope = named.scope.empty() ? kNoId : Intern(named.scope);
  Add(work);
}

void RecordChunk::Add(const Sync& sync) {
  AddRow(syncs_, sync, sync.kind, sync.event);
}

void RecordChunk::Add(const Allocation& allocation) {
  AddRow(allocations_, allocation, allocation.is_free, allocation.memory,
         allocation.address, allocation.bytes, allocation.tid,
         allocation.in_use ? *allocation.in_use + 1 : 0);
}

void RecordChunk::Add(const PageEvent& event) {
  AddRow(page_events_, event, event.kind, event.device, event.address,
         event.value, event.access, PlusOne(event.frame));
}

void RecordChunk::Add(const Overhead& overhead) {
  AddRow(overheads_, overhead, overhead.name, overhead.tid,
         overhead.from_profiling);
}

void RecordChunk::Add(const Context& context) {
  if (context.device < had_context_.size()) had_context_[context.device] = true;
  bytes_ +=
      contexts_.AddRow(context.context, context.device, context.default_stream);
  ++records_;
}

void RecordChunk::Add(const Stream& stream) {
  bytes_ += streams_.AddRow(stream.context, stream.stream, stream.non_blocking,
                            int64_t{stream.priority});
  ++records_;
}

void RecordChunk::Add(const StreamName& name) {
  bytes_ += stream_names_.AddRow(name.stream, name.name);
  ++records_;
}

void RecordChunk::Add(const Sample& sample) {
  Cover(sample.span);
  bytes_ += telemetry_.Add(sample);
  ++records_;
}

void RecordChunk::Clear() {
  const auto clear = [](auto&... tables) { (tables.rows.clear(), ...); };
  clear(calls_, kernels_, copies_, graphs_, open_work_, syncs_, allocations_,
        page_events_, overheads_);
  names_ = {};
  totals_ = {};
  probes_ = {};
  telemetry_.ClearSamples();
  bounds_ = {};
  records_ = 0;
  bytes_ = 0;
  contexts_ = {};
  streams_ = {};
  stream_names_ = {};
}

ChunkBody RecordChunk::Finish(absl::Span<const Device> devices) const {
  Message events;
  for (const Device& device : devices) {
    events.PresentBytes(1, EncodeDevice(device).bytes());
  }
  events.Bytes(2, calls_.Encode().bytes())
      .Bytes(3, kernels_.Encode().bytes())
      .Bytes(4, copies_.Encode().bytes())
      .Bytes(5, graphs_.Encode().bytes())
      .Bytes(6, syncs_.Encode().bytes())
      .Bytes(7, allocations_.Encode().bytes())
      .Bytes(8, page_events_.Encode().bytes())
      .Bytes(9, overheads_.Encode().bytes())
      .Bytes(10, contexts_.Encode().bytes())
      .Bytes(11, streams_.Encode().bytes())
      .Bytes(12, stream_names_.Encode().bytes())
      .Bytes(13, totals_.Encode([](NameId name) { return name; }).bytes());
  events.Append(telemetry_.Encode());
  events.Append(probes_.Encode());
  events.Bytes(21, open_work_.Encode().bytes());
  return {Content::kGpu, bounds_, names_.fields(), std::move(events)};
}

}  // namespace gpuprof::format

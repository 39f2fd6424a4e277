// Encodes the GPU activity, CPU samples and telemetry of one chunk (a
// self-contained block of a trace) as the GpuEvents message of
// proto/trace.proto. Each record type becomes a table with one column for each
// field. Timed records are sorted by start time, which is then delta-encoded.
#include "common/format/record_chunk.h"

#include <array>
#include <bit>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/hash/hash.h"

namespace gpuprof::format {
namespace {

// The fields of GpuEvents that are not in record_kinds.h.
enum {
  kDevicesField = 1,
  kTotalsField = 13,
  kTelemetryField = 15,
  kFramesField = 16
};

// The `map_name` for rows whose names already have this chunk's ids.
NameId SameName(NameId name) { return name; }

// Each row with its start time, in the order in which they are encoded.
template <typename Record>
using SortedRows = std::vector<std::pair<int64_t, const Record*>>;

// These overloads append the columns that GPUPROF_FIELD cannot declare, because
// a row has a list or a nested message in them.
void AppendListColumns(const auto& /*rows*/, Message& /*table*/) {}

void AppendListColumns(const SortedRows<HwCounterSample>& rows,
                       Message& table) {
  VarintColumn counts;
  VarintColumn metrics;
  std::string values;
  for (const auto& [start_ns, row] : rows) {
    counts.Add(row->values.size());
    for (const auto& [metric, value] : row->values) {
      metrics.Add(metric.index());
      AppendFixed(std::bit_cast<uint64_t>(value), values);
    }
  }
  table.Bytes(5, counts.bytes()).Bytes(6, metrics.bytes()).Bytes(7, values);
}

void AppendListColumns(const SortedRows<NcclKernel>& rows, Message& table) {
  std::vector<CommEvent> events;
  events.reserve(rows.size());
  for (const auto& [start_ns, row] : rows) events.push_back(row->comm_event);
  table.Bytes(4, Encode(events, SameName).bytes());
}

template <typename Record>
Message EncodeTable(const std::vector<Record>& rows) {
  TableEncoder columns;
  for (const Record& row : rows) columns.Add(row);
  return columns.Encode();
}

template <Timed Record>
Message EncodeTable(const std::vector<Record>& rows) {
  // CUPTI delivers records in no particular order. Sorting by time makes the
  // deltas small.
  SortedRows<Record> sorted;
  sorted.reserve(rows.size());
  for (const Record& row : rows) sorted.emplace_back(row.span.start_ns, &row);
  absl::c_stable_sort(
      sorted, [](const auto& a, const auto& b) { return a.first < b.first; });

  Columns<3> spans;
  Delta start;
  Delta correlation;
  TableEncoder streams;
  TableEncoder columns;
  for (size_t i = 0; i < sorted.size(); ++i) {
    const auto [start_ns, row] = sorted[i];
    // The sorted order jumps around in `rows`, so fetch a later row early.
    __builtin_prefetch(sorted[std::min(i + 4, sorted.size() - 1)].second);
    spans.AddRow(start.Next(start_ns), row->span.duration_ns,
                 correlation.Next(row->span.correlation));
    if constexpr (InStream<Record>) streams.Add(row->stream_id);
    columns.Add(*row);
  }
  // In a table of timed records, fields 1 and 2 are its nested tables of spans
  // and streams.
  Message table = columns.Encode(Message()
                                     .Bytes(1, spans.Encode().bytes())
                                     .Bytes(2, streams.Encode().bytes()));
  AppendListColumns(sorted, table);
  return table;
}

}  // namespace

void RecordChunk::Add(const OpenWork& work) {
  // A kernel that hangs for a day is repeated in every chunk. If the time
  // bounds in each chunk's header reached back to the kernel's start, a reader
  // would load all those chunks at once. So provisional work, for which the
  // recorder is still waiting, extends the bounds only by the end of its span.
  ExtendBounds(work.provisional ? Span{work.span.end_ns()} : work.span);
  Mark(had_work_, work.stream_id.device);
  tables_.open_work.push_back(work);
  if (!work.provisional) ++records_;
}

void RecordChunk::Add(const NamedOpenWork& named) {
  OpenWork work = named.work;
  work.kernel = named.kernel.empty() ? kNoId : Intern(named.kernel);
  work.scope = named.scope.empty() ? kNoId : Intern(named.scope);
  Add(work);
}

void RecordChunk::Add(const Sample& sample) {
  ExtendBounds(sample.span);
  bytes_ += telemetry_.Add(sample);
  samples_.push_back(sample);
  ++records_;
}

uint32_t RecordChunk::AddFrame(const Frame& frame) {
  constexpr size_t kTypicalFrameBytes = 10;
  const auto [entry, added] =
      frame_rows_.try_emplace(frame, frame_rows_.size());
  if (added) {
    frames_.Add(frame);
    bytes_ += kTypicalFrameBytes;
  }
  return entry->second;
}

std::vector<Frame> RecordChunk::Frames() const {
  std::vector<Frame> frames(frame_rows_.size());
  for (const auto& [frame, row] : frame_rows_) frames[row] = frame;
  return frames;
}

void RecordChunk::Clear() {
  samples_.clear();
  ForEachTable(tables_, [](auto& rows) { rows.clear(); });
  names_ = {};
  totals_ = {};
  frame_rows_ = {};
  frames_ = {};
  telemetry_.ClearSamples();
  bounds_ = {};
  records_ = 0;
  bytes_ = 0;
}

bool RecordChunk::HasFirstLaunch() const {
  constexpr size_t kMaxRemembered = size_t{1} << 16;
  if (tables_.kernels.empty()) return false;
  const std::vector<absl::string_view> names = names_.Texts();
  std::vector<DeviceSet> checked(names.size());
  bool has_first = false;
  for (const Kernel& kernel : tables_.kernels) {
    const uint32_t name = kernel.name.index();
    const uint32_t device = kernel.stream_id.device % DeviceSet().size();
    if (name >= names.size() || checked[name][device]) continue;
    checked[name][device] = true;
    if (launched_.size() == kMaxRemembered) launched_.clear();
    has_first |= launched_.insert(absl::HashOf(names[name], device)).second;
  }
  return has_first;
}

uint32_t RecordChunk::Traits() const {
  uint32_t traits = samples_.empty() ? 0 : uint32_t{kHasTelemetry};
  if (!tables_.allocations.empty() || !tables_.graph_nodes.empty()) {
    traits |= kAffectsLaterEvents;
  }
  if (HasFirstLaunch() || !tables_.contexts.empty() ||
      !tables_.streams.empty() || !tables_.stream_names.empty() ||
      absl::c_any_of(tables_.open_work,
                     [](const OpenWork& work) { return !work.provisional; })) {
    traits |= kDescribesGpu;
  }
  return traits;
}

ChunkBody RecordChunk::Finish(absl::Span<const Device> devices) const {
  std::array<Message, kMaxFieldNumber + 1> tables;  // By field number.
  ForEachTable(tables_, [&]<typename Record>(const std::vector<Record>& rows) {
    if (!rows.empty()) tables[RecordKind<Record>::kNumber] = EncodeTable(rows);
  });
  tables[kTotalsField] = totals_.Encode(SameName);
  tables[kFramesField] = frames_.Encode();

  Message events;
  for (const Device& device : devices) {
    events.PresentBytes(kDevicesField, EncodeFields(device).bytes());
  }
  for (int number = 1; number <= kMaxFieldNumber; ++number) {
    if (number == kTelemetryField) events.Append(telemetry_.Encode());
    events.Bytes(number, tables[number].bytes());
  }
  Bounds bounds = bounds_;
  bounds.traits = Traits();
  return {Content::kGpu, bounds, names_.fields(), std::move(events)};
}

}  // namespace gpuprof::format

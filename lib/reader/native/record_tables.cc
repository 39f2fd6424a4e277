// Decodes the columnar tables of a record chunk, a block of a .gpuprof file
// with GPU activity, API calls and samples. One template decodes the table of
// every kind of record, driven by the GPUPROF_FIELD declarations of the
// record's struct (common/format/fields.h).
#include "reader/native/record_tables.h"

#include <cmath>

#include "reader/native/column_cursor.h"
#include "reader/native/comm_event_tables.h"
#include "reader/native/frame_table.h"
#include "reader/native/telemetry_tables.h"

namespace gpuprof::reader::native {
namespace {

// Converts one stored value to the type of its struct field, as the flags of
// that GPUPROF_FIELD direct.
template <typename Value, typename Field>
Value DecodeCell(Field /*field*/, auto stored, ColumnCursor& cursor) {
  if constexpr (Field::Is(format::kPlusOne)) {
    if constexpr (format::Optional<Value>) {
      if (stored == 0) return std::nullopt;
    } else {
      if (stored == 0) return format::kNoId;
    }
    --stored;
  }
  if constexpr (std::is_same_v<Value, NameId>) {
    return cursor.Name(stored,
                       Field::Is(format::kKernelName) ? ColumnCursor::kKernel
                       : Field::Is(format::kApiName)  ? ColumnCursor::kApiCall
                                                      : ColumnCursor::kPlain);
  } else if constexpr (std::is_same_v<Value, int64_t>) {
    return cursor.CheckedAdd(0, stored);  // Checks the range of a duration.
  } else {
    return DecodeNumber<Value>(stored);
  }
}

// Fills the fields of `record` from the cursor's row of `table`. Columns after
// kLastRequiredColumn are absent in older traces, and then read as zero.
template <int kLastRequiredColumn>
[[gnu::flatten]] void DecodeRow(const auto& table, ColumnCursor& cursor,
                                auto& record) {
  ForEachField(record, [&]<typename Value>(auto field, Value& value, auto get,
                                           auto /*has*/) {
    value = DecodeCell<Value>(field,
                              field.kNumber <= kLastRequiredColumn
                                  ? cursor.Get(get(table))
                                  : cursor.GetOrZero(get(table)),
                              cursor);
  });
}

// Appends the rows of the table for `Record` to `rows`.
template <typename Record>
void DecodeTable(const proto::GpuEvents& events, ColumnCursor& cursor,
                 std::vector<Record>& rows) {
  using Entry = format::RecordKind<Record>;
  const auto& table = Entry::MessageIn(events);
  int count = 0;  // The first column's length.
  if constexpr (format::Timed<Record>) {
    count = table.spans().start_delta_size();
  } else {
    count =
        table.GetReflection()->FieldSize(table, table.descriptor()->field(0));
  }
  format::Span span;
  for (cursor.BeginTable(); cursor.Next(count);) {
    Record& row = rows.emplace_back();
    DecodeRow<Entry::kLastRequiredColumn>(table, cursor, row);
    if constexpr (format::Timed<Record>) {
      const proto::Spans& spans = table.spans();
      row.span = span = {
          cursor.CheckedAdd(span.start_ns, cursor.Get(spans.start_delta())),
          cursor.CheckedAdd(0, cursor.Get(spans.duration())),
          cursor.CheckedAdd(span.correlation,
                            cursor.Get(spans.correlation_delta()))};
    }
    if constexpr (format::InStream<Record>) {
      // `places` is the schema's name for the nested table of StreamIds.
      DecodeRow<proto::Places::kStreamFieldNumber>(table.places(), cursor,
                                                   row.stream_id);
    }
  }
}

// Fills in the metrics and values of each hardware counter sample. Row i owns
// the next count[i] entries of the columns `metric` and `value`.
void DecodeCounterValues(const proto::Measurements& table, ColumnCursor& cursor,
                         std::vector<format::HwCounterSample>& rows) {
  if (!cursor.Require(std::cmp_equal(table.count_size(), rows.size()))) return;
  cursor.BeginTable();
  for (int row = 0; row < table.count_size(); ++row) {
    for (uint32_t i = 0;
         i < table.count(row) && cursor.Require(cursor.Next(table.metric()));
         ++i) {
      const double value = cursor.Get(table.value());
      if (!std::isfinite(value)) continue;
      rows[row].values.emplace_back(cursor.Name(cursor.Get(table.metric())),
                                    value);
    }
  }
}

}  // namespace

std::vector<format::OpenWork> DecodeProvisionalWork(const proto::Chunk& chunk,
                                                    NameTable& names) {
  ColumnCursor cursor(chunk, names);
  std::vector<format::OpenWork> rows;
  DecodeTable(chunk.gpu(), cursor, rows);
  std::erase_if(rows, [&](const format::OpenWork& work) {
    return !work.provisional || !cursor.ok();
  });
  return rows;
}

std::optional<ChunkRecords> DecodeRecords(const proto::Chunk& chunk,
                                          NameTable& names) {
  const proto::GpuEvents& in = chunk.gpu();
  ColumnCursor cursor(chunk, names);
  ChunkRecords out;
  ForEachTable(out, [&](auto& rows) { DecodeTable(in, cursor, rows); });
  for (const proto::Device& device : in.devices()) {
    out.devices.push_back(DecodeMessage<format::Device>(device));
  }
  std::erase_if(out.open_work,
                [](const format::OpenWork& work) { return work.provisional; });
  DecodeTelemetry(in, cursor, out);
  DecodeCounterValues(in.measurements(), cursor, out.measurements);
  ResolveFrames(in.frames(), cursor, names, out);
  out.totals = DecodeTotals(in.totals(), cursor);
  const std::vector<format::CommEvent> comm_events =
      DecodeCommEvents(in.nccl_kernels().exchanges(), cursor);
  if (comm_events.size() != out.nccl_kernels.size()) return std::nullopt;
  for (size_t i = 0; i < comm_events.size(); ++i) {
    out.nccl_kernels[i].comm_event = comm_events[i];
  }
  if (!cursor.ok()) return std::nullopt;
  return out;
}

}  // namespace gpuprof::reader::native

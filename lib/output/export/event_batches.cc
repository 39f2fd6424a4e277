// Exports the events of the JSON Lines format as binary columns, which the
// Python package wraps as Arrow arrays without parsing them. Its _arrow.py is
// the only reader, so the layout may change in any release.
//
// The file is a sequence of batches, each of one process. A batch is a sequence
// of buffers, each preceded by its size as 8 bytes and padded to 8 bytes:
//
//   - the row count, process, rank and pid, as int64; the last two may be -1
//   - the names that are new in this batch, as a JSON array of [domain, name]
//   - each row's kind as uint8, and the number of its name as uint32
//   - for each Column, Arrow's validity bitmap and its values; both are empty
//     if the column has no value in this batch
//   - the text of all arguments
#include <array>
#include <bit>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "analysis/timeline/job_axis.h"
#include "output/export/flat_events.h"
#include "output/export/formats.h"
#include "output/export/slice_args.h"
#include "output/files/byte_file.h"
#include "output/text/json.h"

namespace gpuprof::output {
namespace {

class BatchWriter final : public analysis::SliceSink {
 public:
  BatchWriter(const std::vector<std::string>& kinds, ByteFile& out)
      : out_(out), is_selected_(SelectKinds(kinds)) {}

  void BeginProcess(const analysis::SlicedProcess& process) override {
    process_ = &process;
    flattener_.BeginProcess();
  }

  void Add(const analysis::Slice& slice,
           analysis::CommEvents comm_events) override {
    const FlatEvent event = flattener_.Flatten(slice, comm_events);
    if (!is_selected_[slice.kind]) return;
    Set(kId, static_cast<int64_t>(event.id));
    Set(kStart, slice.start_ns);
    Set(kDuration, event.duration_ns);
    Set(kLastSeen, event.last_seen_ns);
    Set(kTid, event.tid);
    Set(kParent, event.parent);
    Set(kDevice, event.device);
    Set(kStream, event.stream);
    Set(kCorrelation, event.correlation);
    Set(kBytes, event.comm_bytes);
    ForEachArg<ArgFormat::kFlat>(
        slice, [this](auto key, auto value) { SetArgument(key, value); });
    if (const auto* integer = std::get_if<int64_t>(&slice.detail)) {
      Set(kInteger, *integer);
    }
    if (!slice.arguments.empty()) {
      arguments_ += NamedArgsAsJson(slice, process_->names).text;
      Set(kArgumentsEnd, static_cast<int64_t>(arguments_.size()));
    }
    kinds_.push_back(slice.kind);
    names_.push_back(NumberOf(slice.name));
    if (kinds_.size() == kMaxRows || arguments_.size() > kMaxTextBytes) Flush();
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    Flush();
  }

 private:
  static constexpr size_t kMaxRows = size_t{1} << 16;
  static constexpr size_t kMaxTextBytes = size_t{16} << 20;

  // kValue holds the bits of a double. kGrid and kBlock take three columns
  // each.
  enum Column {  // NOLINT(*-enum-initial-value)
    kId,
    kStart,
    kDuration,
    kLastSeen,
    kTid,
    kParent,
    kDevice,
    kStream,
    kCorrelation,
    kValue,
    kInteger,
    kBytes,
    kRegisters,
    kGrid,
    kBlock = kGrid + 3,
    kArgumentsEnd = kBlock + 3,  // Where the row's text ends in `arguments_`.
    kColumnCount
  };
  struct Values {
    std::vector<uint8_t> is_valid;  // Empty until the batch has a value.
    std::vector<int64_t> values;
  };

  void Set(int column, std::optional<int64_t> value) {
    if (!value) return;
    Values& target = columns_[column];
    if (target.is_valid.empty()) {
      target.is_valid.resize(kMaxRows / 8);
      target.values.resize(kMaxRows);
    }
    const size_t row = kinds_.size();
    target.is_valid[row / 8] |= 1U << (row % 8);
    target.values[row] = *value;
  }

  template <typename T>
  void SetArgument(absl::string_view key, T value) {
    if constexpr (std::is_same_v<T, Dim3>) {
      for (int i = 0; i < 3; ++i) {
        Set((key == "grid" ? kGrid : kBlock) + i, value[i]);
      }
    } else if (key != "value") {
      Set(key == "bytes" ? kBytes : kRegisters, static_cast<int64_t>(value));
    } else if (std::isfinite(static_cast<double>(value))) {
      Set(kValue, std::bit_cast<int64_t>(static_cast<double>(value)));
    }
  }

  // Numbers the names in the order of their first use.
  uint32_t NumberOf(format::NameId name) {
    if (name.index() >= numbers_.size()) {
      numbers_.resize(name.index() + 1, format::kNoId);
    }
    uint32_t& number = numbers_[name.index()];
    if (number == format::kNoId) {
      number = name_count_++;
      new_names_.push_back(
          {process_->names.DomainOf(name), process_->names[name]});
    }
    return number;
  }

  template <typename T>
  void WriteBuffer(const T* data, size_t count) {
    const uint64_t bytes = count * sizeof(T);
    out_.Write({reinterpret_cast<const char*>(&bytes), sizeof(bytes)});
    if (bytes == 0) return;
    out_.Write({reinterpret_cast<const char*>(data), bytes});
    out_.Write(std::string((8 - bytes % 8) % 8, '\0'));
  }

  void Flush() {
    const size_t rows = kinds_.size();
    if (rows == 0) return;
    const format::Process& process = process_->process;
    const std::array<int64_t, 4> head = {
        static_cast<int64_t>(rows), static_cast<int64_t>(process_->index),
        process.rank ? int64_t{*process.rank} : -1,
        process.pid != 0 ? int64_t{process.pid} : -1};
    WriteBuffer(head.data(), head.size());
    const std::string names = json::Writer().Write(new_names_).Take().text;
    WriteBuffer(names.data(), names.size());
    WriteBuffer(kinds_.data(), rows);
    WriteBuffer(names_.data(), rows);
    for (Values& column : columns_) {
      const size_t used = column.is_valid.empty() ? 0 : rows;
      WriteBuffer(column.is_valid.data(), (used + 7) / 8);
      WriteBuffer(column.values.data(), used);
      column.is_valid.clear();
    }
    WriteBuffer(arguments_.data(), arguments_.size());
    kinds_.clear();
    names_.clear();
    new_names_.clear();
    arguments_.clear();
  }

  ByteFile& out_;
  std::vector<bool> is_selected_;  // Indexed by Slice::Kind.
  const analysis::SlicedProcess* process_ = nullptr;
  EventFlattener flattener_;
  std::vector<uint32_t> numbers_;  // By NameId.
  uint32_t name_count_ = 0;
  // The current batch.
  std::vector<std::array<std::string, 2>> new_names_;
  std::vector<uint8_t> kinds_;
  std::vector<uint32_t> names_;
  std::array<Values, kColumnCount> columns_;
  std::string arguments_;
};

}  // namespace

ExportResult ExportBatches(const ExportRequest& request, const Staging& out) {
  return ExportFlatEvents<BatchWriter>(request, out);
}

}  // namespace gpuprof::output

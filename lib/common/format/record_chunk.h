// Encodes the GpuEvents of one chunk.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RECORD_CHUNK_H_
#define GPUPROF_LIB_COMMON_FORMAT_RECORD_CHUNK_H_

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/chunk.h"
#include "common/format/probe_tables.h"
#include "common/format/telemetry_table.h"
#include "common/format/totals.h"

namespace gpuprof::format {

class RecordChunk {
 public:
  // From now on it sums calls, kernels and copies, and drops other timed
  // records.
  void KeepOnlyTotals() { totals_only_ = true; }

  // The id holds until the end of this chunk.
  NameId Intern(absl::string_view name) { return names_.Intern(name); }

  void Add(const ApiCall& call);
  void Add(const Kernel& kernel);
  void Add(const Copy& copy);
  void Add(const GraphLaunch& launch);
  void Add(const OpenWork& work);
  void Add(const NamedOpenWork& named);
  void Add(const Sync& sync);
  void Add(const Allocation& allocation);
  void Add(const PageEvent& event);
  void Add(const Overhead& overhead);
  void Add(const Context& context);
  void Add(const Stream& stream);
  void Add(const StreamName& name);
  void Add(const Sample& sample);
  void Add(const StackSample& sample) { AddProbe(sample); }
  void Add(const OsCall& call) { AddProbe(call); }
  void Add(const HwCounterSample& measurement) { AddProbe(measurement); }
  void Add(const Stall& stall) { AddProbe(stall); }
  // The row holds until the end of this chunk.
  uint32_t AddFrame(const Frame& frame) { return probes_.Add(frame); }
  void Describe(const PhysicalGpu& board) { telemetry_.Describe(board); }

  // Both go by this chunk and all earlier ones.
  [[nodiscard]] bool HasHadContext(uint32_t device) const {
    return device < had_context_.size() && had_context_[device];
  }
  [[nodiscard]] bool HasHadWork(uint32_t device) const {
    return device < had_work_.size() && had_work_[device];
  }

  [[nodiscard]] uint64_t records() const { return records_; }
  // Roughly what has been added so far.
  [[nodiscard]] size_t size() const {
    return bytes_ + totals_.size() + probes_.size() +
           names_.fields().bytes().size();
  }

  [[nodiscard]] ChunkBody Finish(absl::Span<const Device> devices) const;
  // Keeps the tables' memory for the next chunk.
  void Clear();

 private:
  // A message of Spans, Places and kCount columns of its own.
  template <size_t kCount>
  struct Table {
    struct Row {
      Span span;
      std::optional<StreamId> place;
      std::array<uint64_t, kCount> own;
    };

    [[nodiscard]] Message Encode() const;

    std::vector<Row> rows;
  };

  template <typename Record, size_t kCount, typename... Values>
  void AddRow(Table<kCount>& table, const Record& record, Values... values);

  void Cover(const Span& span);
  void AddProbe(const auto& record) {
    Cover(record.span);
    probes_.Add(record);
    ++records_;
  }

  void AddToTotals(const ApiCall& call);
  void AddToTotals(const Kernel& kernel);
  void AddToTotals(const Copy& copy);
  void AddToTotals(const auto& /*record*/) {}

  ChunkNames names_;
  Bounds bounds_;
  uint64_t records_ = 0;
  size_t bytes_ = 0;
  Table<4> calls_;
  Table<13> kernels_;
  Table<12> copies_;
  Table<1> graphs_;
  Table<4> open_work_;
  Table<2> syncs_;
  Table<6> allocations_;
  Table<6> page_events_;
  Table<3> overheads_;
  Columns<3> contexts_;
  Columns<4> streams_;
  Columns<2> stream_names_;
  bool totals_only_ = false;
  TotalsTable totals_;
  TelemetryTable telemetry_;
  ProbeTables probes_;
  std::bitset<256> had_context_;
  std::bitset<256> had_work_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RECORD_CHUNK_H_

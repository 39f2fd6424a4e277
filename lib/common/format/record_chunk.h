// Builds one chunk of the records that do not come from the threads' queues:
// GPU activity, CPU samples, hardware counters and telemetry. The schema calls
// its message GpuEvents. Scopes and other per-thread events go into a
// HostChunk.
//
// A chunk is a compressed block of a trace file that can be decoded on its own.
// The recorder owns a RecordChunk, and the sources in lib/record/sources add
// their records to it.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RECORD_CHUNK_H_
#define GPUPROF_LIB_COMMON_FORMAT_RECORD_CHUNK_H_

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/chunk.h"
#include "common/format/record_kinds.h"
#include "common/format/telemetry_table.h"
#include "common/format/totals.h"

namespace gpuprof::format {

// Collects records, encodes them in Finish(), and is reused after Clear(). Not
// thread-safe.
class RecordChunk {
 public:
  // Returns the chunk's id for `name`, which is valid until Clear().
  NameId Intern(absl::string_view name) { return names_.Intern(name); }

  // Adds a name that has attributes, and returns its id. See ChunkNames::Add.
  NameId AddName(absl::string_view name, const Label& label) {
    return names_.Add(name, label);
  }

  // Takes any kind of record that record_kinds.h lists.
  template <typename Record>
  void Add(const Record& record) {
    ++records_;
    if constexpr (IsGpuWork<Record>) Mark(had_work_, record.stream_id.device);
    if constexpr (std::is_same_v<Record, Context>) {
      Mark(had_context_, record.device);
    }
    if constexpr (Timed<Record>) {
      const Span& span = record.span;
      if (span.start_ns != 0) ExtendBounds(span);
      if (span.correlation != 0) {
        bounds_.first_correlation =
            std::min(bounds_.first_correlation, span.correlation);
        bounds_.last_correlation =
            std::max(bounds_.last_correlation, span.correlation);
      }
      bytes_ += kTypicalSpanBytes;
    }
    // Most columns take one byte in each row.
    ForEachField(record, [this](const auto&... /*field*/) { ++bytes_; });
    if constexpr (requires { record.values; }) {
      bytes_ += record.values.size() * (1 + sizeof(double));
    }
    RecordKind<Record>::RowsIn(tables_).push_back(record);
  }
  // These two add open work: GPU work that was launched but not seen to end.
  void Add(const OpenWork& work);
  void Add(const NamedOpenWork& named);
  // Adds a telemetry sample, such as a GPU's power and utilization.
  void Add(const Sample& sample);
  // Returns the stack frame's row in the chunk's table of frames, which is
  // valid until Clear(). Equal frames share a row.
  uint32_t AddFrame(const Frame& frame);
  // Sets the description that accompanies the telemetry samples of a GPU.
  void Describe(const PhysicalGpu& gpu) { telemetry_.Describe(gpu); }

  // The chunk's Totals. Their names are ids from Intern().
  TotalsTable& totals() { return totals_; }

  // What has been added, for the code that summarizes the chunk.
  [[nodiscard]] const RecordTables<std::vector>& tables() const {
    return tables_;
  }
  [[nodiscard]] const std::vector<Sample>& samples() const { return samples_; }
  [[nodiscard]] const std::map<uint32_t, PhysicalGpu>& physical_gpus() const {
    return telemetry_.gpus();
  }
  // Both are indexed by id. A frame's caller precedes the frame.
  [[nodiscard]] std::vector<Frame> Frames() const;
  [[nodiscard]] std::vector<absl::string_view> Names() const {
    return names_.Texts();
  }
  [[nodiscard]] const Bounds& bounds() const { return bounds_; }

  // Whether this chunk or an earlier one has a CUDA context, or GPU work, on
  // `device`.
  [[nodiscard]] bool HasHadContext(uint32_t device) const {
    return device < had_context_.size() && had_context_[device];
  }
  [[nodiscard]] bool HasHadWork(uint32_t device) const {
    return device < had_work_.size() && had_work_[device];
  }

  // The number of records that have been added since Clear().
  [[nodiscard]] uint64_t records() const { return records_; }
  // Estimates the encoded size of what has been added, in bytes.
  [[nodiscard]] size_t size() const {
    return bytes_ + totals_.size() + names_.fields().bytes().size();
  }

  // Encodes the chunk. `devices` lists all devices that are known so far.
  [[nodiscard]] ChunkBody Finish(absl::Span<const Device> devices) const;
  // Starts the next chunk, and keeps the tables' memory for it.
  void Clear();

 private:
  using DeviceSet = std::bitset<256>;

  // The approximate encoded size of a row's Span and StreamId.
  static constexpr size_t kTypicalSpanBytes = 12;

  static void Mark(DeviceSet& devices, uint32_t device) {
    if (device < devices.size()) devices[device] = true;
  }
  // Returns the bits of Trait for what has been added.
  [[nodiscard]] uint32_t Traits() const;
  // Whether the chunk has a kernel that no finished chunk had on the same GPU.
  [[nodiscard]] bool HasFirstLaunch() const;
  void ExtendBounds(const Span& span) {
    bounds_.first_ns = std::min(bounds_.first_ns, span.start_ns);
    bounds_.last_ns = std::max(bounds_.last_ns, span.end_ns());
  }

  ChunkNames names_;
  Bounds bounds_;
  uint64_t records_ = 0;
  size_t bytes_ = 0;  // The estimated encoded size of the records.
  RecordTables<std::vector> tables_;
  absl::flat_hash_map<Frame, uint32_t> frame_rows_;
  TableEncoder frames_;
  std::vector<Sample> samples_;
  TotalsTable totals_;
  TelemetryTable telemetry_;
  DeviceSet had_context_;
  DeviceSet had_work_;
  // Hashes of the device and the name of each kernel in the finished chunks.
  mutable absl::flat_hash_set<size_t> launched_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RECORD_CHUNK_H_

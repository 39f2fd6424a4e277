// Turns the records of CUPTI and the other sources into those of a summary.
// Kernels, copies and API calls become sums and histograms by name, GPU time by
// scope, and each GPU's busy and idle times. CPU samples, hardware counters,
// telemetry and unfinished GPU work are kept as they are, and the rest is
// dropped.
#ifndef GPUPROF_LIB_RECORD_ENCODER_RECORD_SUMMARIZER_H_
#define GPUPROF_LIB_RECORD_ENCODER_RECORD_SUMMARIZER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "common/format/record_chunk.h"
#include "record/encoder/gpu_busy_times.h"
#include "record/encoder/name_lookup.h"
#include "record/encoder/scope_paths.h"

namespace gpuprof::recorder {

// Serves one window, the period from start() to stop().
class RecordSummarizer {
 public:
  // One chunk of the summary, which can take several batches of records.
  class Chunk {
   public:
    // Whether a batch has been added since the last Finish.
    [[nodiscard]] bool has_batches() const { return has_batches_; }
    // The number of records in those batches.
    [[nodiscard]] uint64_t records() const { return records_; }
    [[nodiscard]] size_t size() const { return chunk_.size(); }

    // Encodes the chunk, which ends at `last_ns`, and starts the next.
    // `open_work` is the GPU work that has not finished yet.
    format::ChunkBody Finish(absl::Span<const format::Device> devices,
                             absl::Span<const format::NamedOpenWork> open_work,
                             int64_t last_ns);

   private:
    friend RecordSummarizer;

    format::RecordChunk chunk_;
    // The ids of the scopes' names in the chunk, by their ids in the process.
    absl::flat_hash_map<uint32_t, format::NameId> scope_names_;
    bool has_batches_ = false;
    uint64_t records_ = 0;
    int64_t first_ns_ = format::Bounds::kNone;
  };

  // Both arguments must outlive the summarizer.
  RecordSummarizer(const NameLookup& names, const ScopePaths& paths)
      : names_(names), paths_(paths) {}

  // Adds the records of `batch` to each of `chunks`. `paths` must be up to date
  // for the batch's API calls.
  void Add(const format::RecordChunk& batch, absl::Span<Chunk* const> chunks);
  // Makes Add also add each scope's GPU work to `sums`, with the process's name
  // ids.
  void AlsoSumInto(format::TotalsTable& sums) { all_sums_ = &sums; }

 private:
  using Names = absl::Span<const absl::string_view>;
  // GPU work whose launch call has not arrived yet.
  struct Unmatched {
    int64_t correlation;
    int64_t duration_ns;
    int64_t end_ns;
  };
  // The sums of one batch.
  struct Sums {
    format::TotalsTable by_name;  // With the batch's name ids.
    // The work launched directly in each path. Only `gpu_ops` and `gpu_ns` are
    // used.
    absl::flat_hash_map<uint32_t, format::Total> by_path;
    std::map<uint32_t, std::vector<GpuBusyTimes::Work>> work_by_device;
  };

  void AddCalls(absl::Span<const format::ApiCall> calls, Names names,
                Sums& sums);
  void AddWork(const format::RecordTables<std::vector>& tables, Names names,
               Sums& sums);
  // Returns false if the work's launch call is not known.
  bool Attribute(const Unmatched& work, Sums& sums) const;
  format::WorkKind KindOfKernel(absl::string_view name);
  // Returns the row of `path` in `totals`, whose names are rename(process's
  // id).
  uint32_t RowOfPath(uint32_t path, format::TotalsTable& totals,
                     format::TotalsTable::NameMap rename) const;
  // Adds the work of each path to its row, and to those of the enclosing
  // scopes.
  void AddPaths(const Sums& sums, format::TotalsTable& totals,
                format::TotalsTable::NameMap rename) const;

  const NameLookup& names_;
  const ScopePaths& paths_;
  format::TotalsTable* all_sums_ = nullptr;
  // The path in which each recent launch was made, by correlation id.
  absl::btree_map<int64_t, uint32_t> launches_;
  std::vector<Unmatched> unmatched_;
  std::map<uint32_t, GpuBusyTimes> devices_;
  absl::flat_hash_map<std::string, format::WorkKind> kernel_kinds_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_RECORD_SUMMARIZER_H_

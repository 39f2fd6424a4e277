// Detects pages of unified memory that migrate to a processor to which they
// have migrated before, which is a sign of thrashing.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_MIGRATIONS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_MIGRATIONS_H_

#include <bitset>
#include <cstdint>
#include <utility>

#include "absl/container/btree_map.h"
#include "analysis/framework/process_context.h"

namespace gpuprof::analysis {

// Get the process's instance with context.Use<Migrations>(), and call
// repeated_bytes() from your own OnGpuWork().
class Migrations final : public reader::Visitor {
 public:
  explicit Migrations(const ProcessContext& /*context*/) {}

  // For the GPU work that is being dispatched, the bytes that had migrated to
  // the same destination before. Zero for a prefetch that the program
  // requested, and for work that is not a migration.
  [[nodiscard]] uint64_t repeated_bytes() const { return repeated_bytes_; }

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnAllocation(const format::Allocation& allocation) override;

 private:
  static constexpr uint64_t kPageBytes = 4096;
  static constexpr uint64_t kBlockPages = 512;

  // For each 2 MiB block of addresses and each destination device, the pages
  // that have migrated there.
  absl::btree_map<std::pair<uint64_t, uint32_t>, std::bitset<kBlockPages>>
      migrated_;
  uint64_t repeated_bytes_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_MIGRATIONS_H_

// Notices unified memory that moves to where it has been moved before.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_MIGRATIONS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_MIGRATIONS_H_

#include <bitset>
#include <cstdint>
#include <utility>

#include "absl/container/btree_map.h"
#include "analysis/framework/process_context.h"

namespace gpuprof::analysis {

class Migrations final : public reader::Visitor {
 public:
  explicit Migrations(const ProcessContext& /*reading*/) {}

  // Of the work that is being told. A prefetch that the program asked for has
  // none.
  [[nodiscard]] uint64_t repeated_bytes() const { return repeated_bytes_; }

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnAllocation(const format::Allocation& allocation) override;

 private:
  static constexpr uint64_t kPageBytes = 4096;
  static constexpr uint64_t kBlockPages = 512;

  // By block and destination, the pages that went there.
  absl::btree_map<std::pair<uint64_t, uint32_t>, std::bitset<kBlockPages>>
      moved_;
  uint64_t repeated_bytes_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_MIGRATIONS_H_

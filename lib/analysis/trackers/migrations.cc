// Detects unified-memory pages that migrate to the same processor again, a sign
// of thrashing. For each 2 MiB block of addresses and each destination, a
// bitmap records the pages that have migrated there.
#include "analysis/trackers/migrations.h"

#include <algorithm>

namespace gpuprof::analysis {
namespace {

// Bounds the work for one record. The driver migrates 2 MiB at a time.
constexpr uint64_t kMaxMigrationBytes = uint64_t{64} << 20;

}  // namespace

void Migrations::OnGpuWork(const reader::GpuWork& work) {
  repeated_bytes_ = 0;
  if (work.kind != format::kMigration || work.copy->address == 0) {
    return;
  }
  const format::Copy& copy = *work.copy;
  uint64_t page = copy.address / kPageBytes;
  const uint64_t end =
      page + std::min(copy.bytes, kMaxMigrationBytes) / kPageBytes;
  while (page < end) {
    const uint64_t first = page % kBlockPages;
    const uint64_t count = std::min(end - page, kBlockPages - first);
    // A mask of `count` bits, starting at bit `first`.
    const auto pages = ~std::bitset<kBlockPages>() >> (kBlockPages - count)
                                                          << first;
    auto& migrated = migrated_[{page / kBlockPages, copy.destination_device}];
    if (copy.cause != format::kCauseUser) {
      repeated_bytes_ += (migrated & pages).count() * kPageBytes;
    }
    migrated |= pages;
    page += count;
  }
}

// Forgets the pages of freed managed memory, whose addresses may be reused.
void Migrations::OnAllocation(const format::Allocation& allocation) {
  if (!allocation.is_free ||
      allocation.memory != format::MemoryKind::kManaged) {
    return;
  }
  constexpr uint64_t kBlockBytes = kPageBytes * kBlockPages;
  const uint64_t first = allocation.address / kBlockBytes;
  const uint64_t blocks =
      (std::max<uint64_t>(allocation.bytes, 1) - 1) / kBlockBytes + 1;
  migrated_.erase(migrated_.lower_bound({first, 0}),
                  migrated_.lower_bound({first + blocks, 0}));
}

}  // namespace gpuprof::analysis

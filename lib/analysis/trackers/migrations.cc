#include "analysis/trackers/migrations.h"

#include <algorithm>

namespace gpuprof::analysis {
namespace {

// The driver moves 2 MiB at a time.
constexpr uint64_t kMaxBytesAMigration = uint64_t{64} << 20;

}  // namespace

void Migrations::OnGpuWork(const reader::GpuWork& work) {
  repeated_bytes_ = 0;
  if (work.kind != reader::GpuWork::kMigration || work.copy->address == 0) {
    return;
  }
  const format::Copy& copy = *work.copy;
  uint64_t page = copy.address / kPageBytes;
  const uint64_t end =
      page + std::min(copy.bytes, kMaxBytesAMigration) / kPageBytes;
  while (page < end) {
    const uint64_t first = page % kBlockPages;
    const uint64_t count = std::min(end - page, kBlockPages - first);
    const auto pages = ~std::bitset<kBlockPages>() >> (kBlockPages - count)
                                                          << first;
    auto& moved = moved_[{page / kBlockPages, copy.destination_device}];
    if (copy.cause != format::kMovedForTheUser) {
      repeated_bytes_ += (moved & pages).count() * kPageBytes;
    }
    moved |= pages;
    page += count;
  }
}

// The addresses may be handed out again.
void Migrations::OnAllocation(const format::Allocation& allocation) {
  if (!allocation.is_free ||
      allocation.memory != format::MemoryKind::kManaged) {
    return;
  }
  constexpr uint64_t kBlockBytes = kPageBytes * kBlockPages;
  const uint64_t first = allocation.address / kBlockBytes;
  const uint64_t blocks =
      (std::max<uint64_t>(allocation.bytes, 1) - 1) / kBlockBytes + 1;
  moved_.erase(moved_.lower_bound({first, 0}),
               moved_.lower_bound({first + blocks, 0}));
}

}  // namespace gpuprof::analysis

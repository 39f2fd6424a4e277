#include "analysis/trackers/memory_pools.h"

#include <algorithm>

namespace gpuprof::analysis {
namespace {

using format::MemoryKind;

MemoryPools::Key KeyOf(const format::Allocation& allocation) {
  const uint32_t device = allocation.place.device;
  if (allocation.tid != 0) return {device, "pytorch"};
  switch (allocation.memory) {
    case MemoryKind::kPinned:
      return {format::kNoId, "pinned"};
    case MemoryKind::kPageable:
      return {format::kNoId, "pageable"};
    case MemoryKind::kManaged:
    case MemoryKind::kManagedStatic:
      return {format::kNoId, "managed"};
    default:
      return {device, "device"};
  }
}

}  // namespace

MemoryPool::Holder& MemoryPool::BeforeChange(Holder& holder) const {
  holder.peak_bytes = HeldAtPeak(holder);
  holder.peak_number = peaks_;
  return holder;
}

bool MemoryPool::Release(uint64_t address) {
  const auto block = blocks_.extract(address);
  if (block.empty()) return false;
  Holder& holder = BeforeChange(*block.mapped().holder);
  --holder.live_blocks;
  holder.live_bytes -= block.mapped().bytes;
  live_bytes_ -= block.mapped().bytes;
  return true;
}

void MemoryPool::HoldUntil(int64_t time_ns) {
  if (time_ns < last_ns_) return;
  levels.Spread(last_ns_, time_ns,
                [this](Highest& bin, int64_t /*ns*/) { bin += {level_bytes}; });
  if (level_bytes > peak_bytes || peaks_ == 0) {
    ++peaks_;
    peak_bytes = level_bytes;
    peak_ns = last_ns_;
  }
  last_ns_ = time_ns;
}

void MemoryPool::Add(const format::Allocation& allocation, int64_t time_ns,
                     const Site& site) {
  const bool wanted = time_ns >= last_ns_;
  if (!std::exchange(begun_, true) && allocation.in_use) {
    const uint64_t after = *allocation.in_use;
    level_bytes = allocation.is_free
                      ? after + allocation.bytes
                      : after - std::min(after, allocation.bytes);
  }
  HoldUntil(time_ns);
  // An address that is handed out again was freed, on record or not.
  const bool known = Release(allocation.address);
  if (!allocation.is_free) {
    Holder& holder = BeforeChange(holders[site]);
    blocks_[allocation.address] = {&holder, allocation.bytes};
    ++holder.live_blocks;
    holder.live_bytes += allocation.bytes;
    live_bytes_ += allocation.bytes;
    holder.allocations += wanted ? 1 : 0;
    holder.allocated_bytes += wanted ? allocation.bytes : 0;
  } else if (wanted) {
    ++frees;
    if (!known && !allocation.in_use) ++earlier_frees;
  }
  level_bytes = allocation.in_use.value_or(live_bytes_);
  HoldUntil(time_ns);
}

void MemoryPools::OnAllocation(const format::Allocation& allocation) {
  Cover(allocation.span);
  const int64_t time_ns = allocation.span.start_ns - selection_.start_ns;
  if (!selection_.WantsDevice(allocation.place.device) ||
      time_ns >= selection_.filter.to_ns.value_or(INT64_MAX)) {
    return;
  }
  Site site;
  if (host_ != nullptr && !allocation.is_free) {
    site = allocation.tid != 0 ? host_->SiteOf(allocation.tid)
                               : host_->SiteOfCause(allocation.span);
  }
  const int64_t from_ns =
      std::max(first_ns_, selection_.filter.from_ns.value_or(INT64_MIN));
  auto& [key, pool] =
      *pools_.try_emplace(KeyOf(allocation), selection_.filter.bin_ns, from_ns)
           .first;
  pool.Add(allocation, time_ns, site);
  for (const OnChange& subscriber : subscribers_) {
    subscriber(key, allocation.span.start_ns, pool.level_bytes);
  }
}

void MemoryPools::EndProcess(const reader::ProcessSummary& /*summary*/) {
  for (auto& [key, pool] : pools_) {
    pool.HoldUntil(
        std::min(last_ns_, selection_.filter.to_ns.value_or(INT64_MAX)));
  }
}

}  // namespace gpuprof::analysis

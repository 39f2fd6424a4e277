// Applies a process's allocations and frees to its pools, one for each GPU and
// kind of memory. A pool tracks its "level" (the bytes in use) over time, its
// peak, and how much each allocating site (scope and operator) held at the
// peak.
#include "analysis/trackers/memory_pools.h"

namespace gpuprof::analysis {
namespace {

using format::MemoryKind;

MemoryPools::Key KeyOf(const format::Allocation& allocation) {
  const uint32_t device = allocation.stream_id.device;
  // Only the records of PyTorch's caching allocator have a thread id.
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

MemoryPool::SiteUsage& MemoryPool::SavePeakUsage(SiteUsage& usage) const {
  usage.peak_bytes = BytesAtPeak(usage);
  usage.peak_number = peak_count_;
  return usage;
}

bool MemoryPool::Release(uint64_t address) {
  const auto block = blocks_.extract(address);
  if (block.empty()) return false;
  SiteUsage& usage = SavePeakUsage(*block.mapped().usage);
  --usage.live_blocks;
  usage.live_bytes -= block.mapped().bytes;
  live_bytes_ -= block.mapped().bytes;
  return true;
}

void MemoryPool::AdvanceTo(int64_t time_ns) {
  if (time_ns < last_ns_) return;
  levels.Spread(last_ns_, time_ns, [this](MaxBytes& bin, int64_t /*ns*/) {
    bin += {level_bytes};
  });
  if (level_bytes > peak_bytes || peak_count_ == 0) {
    ++peak_count_;
    peak_bytes = level_bytes;
    peak_ns = last_ns_;
  }
  last_ns_ = time_ns;
}

void MemoryPool::Add(const format::Allocation& allocation, int64_t time_ns,
                     const Site& site) {
  // `last_ns_` starts at the beginning of the selected time range (--from), and
  // records arrive in time order.
  const bool is_selected = time_ns >= last_ns_;
  // PyTorch reports the total in use after each record. Derive the level before
  // the first record from it.
  if (!std::exchange(has_records_, true) && allocation.in_use) {
    const uint64_t after = *allocation.in_use;
    level_bytes = allocation.is_free
                      ? after + allocation.bytes
                      : after - std::min(after, allocation.bytes);
  }
  AdvanceTo(time_ns);
  // If an address is allocated again, its previous block was freed, whether or
  // not that was recorded.
  const bool was_live = Release(allocation.address);
  if (!allocation.is_free) {
    SiteUsage& usage = SavePeakUsage(by_site[site]);
    blocks_[allocation.address] = {&usage, allocation.bytes};
    ++usage.live_blocks;
    usage.live_bytes += allocation.bytes;
    live_bytes_ += allocation.bytes;
    usage.allocations += is_selected ? 1 : 0;
    usage.allocated_bytes += is_selected ? allocation.bytes : 0;
  } else if (is_selected) {
    ++frees;
    if (!was_live && !allocation.in_use) ++unmatched_frees;
  }
  // Prefer the allocator's own total, which includes blocks from before the
  // recording. Advancing again enters the new level in the bins and the peak,
  // even if it lasts no time.
  level_bytes = allocation.in_use.value_or(live_bytes_);
  if (is_selected) {
    peak_reserved_bytes = std::max(peak_reserved_bytes, allocation.reserved);
  }
  AdvanceTo(time_ns);
}

void MemoryPools::OnAllocation(const format::Allocation& allocation) {
  Extend(allocation.span);
  const int64_t time_ns = allocation.span.start_ns - selection_.start_ns;
  if (!selection_.WantsDevice(allocation.stream_id.device) ||
      time_ns >= selection_.filter.to_ns.value_or(INT64_MAX)) {
    return;
  }
  Site site;
  if (host_ != nullptr && !allocation.is_free) {
    site = allocation.tid != 0 ? host_->SiteOf(allocation.tid)
                               : host_->SiteOfCause(allocation.span);
    site.line = allocation.line;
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
    pool.AdvanceTo(
        std::min(last_ns_, selection_.filter.to_ns.value_or(INT64_MAX)));
  }
}

}  // namespace gpuprof::analysis

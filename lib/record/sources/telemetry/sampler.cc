#include "record/sources/telemetry/sampler.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "common/clock/ticks.h"

namespace gpuprof::sources {
namespace {

using telemetry::Depth;

constexpr int64_t kHoldNs = 5'000'000'000;
// A little under a second, so that an interval of 1 s never misses it.
constexpr int64_t kFullIntervalNs = 950'000'000;

bool TakeIfDue(int64_t& due_ns, int64_t now_ns) {
  if (now_ns < due_ns) return false;
  due_ns = now_ns + kFullIntervalNs;
  return true;
}

void Release(std::vector<format::Sample>& held, Sampled& out) {
  absl::c_move(held, std::back_inserter(out.samples));
  held.clear();
}

}  // namespace

Sampler::Sampler(std::unique_ptr<telemetry::Gpus> gpus, bool all)
    : gpus_(std::move(gpus)), all_(all) {
  if (gpus_ == nullptr) return;
  for (const uint32_t index : gpus_->indices()) boards_[index];
}

Sampler::Use Sampler::UseOf(uint32_t index,
                            const std::vector<CudaDevice>& devices) {
  Use use = {.has_had_work = all_};
  for (const CudaDevice& device : devices) {
    const auto [entry, added] = indices_.try_emplace(device.uuid);
    if (added) entry->second = gpus_->IndexOf(device.uuid);
    if (entry->second != index) continue;
    use.ids.push_back(device.id);
    use.has_context |= device.has_context;
    use.has_had_work |= device.has_had_work;
  }
  return use;
}

void Sampler::DescribeIfChanged(uint32_t index, std::vector<uint32_t> ids,
                                Sampled& out) {
  std::optional<format::PhysicalGpu>& told = boards_.at(index).told;
  if (told && told->devices == ids) return;
  if (!told) told = gpus_->Describe(index);
  told->devices = std::move(ids);
  out.boards.push_back(*told);
}

void Sampler::Round(const std::vector<CudaDevice>& devices, bool last,
                    Sampled& out) {
  const int64_t now_ns = common::NowNs();
  bool any_used = all_;
  bool any_holds = false;
  for (auto& [index, board] : boards_) {
    auto [ids, has_context, used] = UseOf(index, devices);
    if (has_context && !board.hold_until_ns) {
      board.hold_until_ns = now_ns + kHoldNs;
    }
    const bool holds = now_ns < board.hold_until_ns.value_or(0) && !last;
    any_holds |= holds;
    if (!used && !holds) {
      board.held = {};
      gpus_->Pause(index);
      continue;
    }
    const bool full = TakeIfDue(board.full_at_ns, now_ns) || last;
    const Depth deep = used && !last ? Depth::kThorough : Depth::kFull;
    board.held.push_back(gpus_->Take(index, full ? deep : Depth::kQuick));
    if (!used) continue;
    any_used = true;
    DescribeIfChanged(index, std::move(ids), out);
    Release(board.held, out);
  }
  if (!any_used && !any_holds) {
    held_of_host_ = {};
    host_ = telemetry::Host();
    return;
  }
  if (TakeIfDue(host_at_ns_, now_ns) || last) {
    held_of_host_.push_back(host_.Take(common::NowNs()));
  }
  if (any_used) Release(held_of_host_, out);
}

}  // namespace gpuprof::sources

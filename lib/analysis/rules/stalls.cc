// The findings on calls that block the host, so that it cannot queue work ahead
// of the GPU: pageable-copy, blocking-copy, blocking-memset and explicit-sync.
// They count the same calls as the Nsight Systems rules cuda_memcpy_async,
// cuda_memcpy_sync, cuda_memset_sync and cuda_api_sync.
//
// A finding's cost is GPU time: the duration of the copy or memset, plus the
// idle time that followed because the host had been blocked. It is attributed
// to a site, the scope and PyTorch operator around the call. The time for which
// the host was blocked is not part of the cost, and appears only in the
// finding's evidence. Like the rules of Nsight Systems, these findings are
// shown however little they cost (`always_shown`).
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/gap_causes.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::MemoryKind;

// The driver puts a host-to-device copy of up to this size into a staging
// buffer of its own, and returns without waiting for the GPU.
constexpr uint64_t kMaxStagedBytes = 64'000;

enum StallKind : uint8_t {
  kPageableCopy,
  kBlockingCopy,
  kBlockingMemset,
  kSync,
  kStallKinds
};

bool IsOnOneGpu(const format::Copy& copy) {
  return copy.kind == format::CopyKind::kDtoD &&
         copy.source_device == copy.destination_device;
}

// Returns how a copy or memset blocked the host, or nullopt if it did not.
// `call` is the kind of call that launched it. By CUDA's rules, an asynchronous
// copy can block if its host memory is pageable, and cudaMemset blocks only for
// pinned or unified memory.
std::optional<StallKind> ClassifyCopy(CallKind call, const format::Copy& copy) {
  const MemoryKind to = copy.destination_memory;
  if (call == CallKind::kAsyncCopy &&
      (copy.source_memory == MemoryKind::kPageable ||
       to == MemoryKind::kPageable)) {
    return kPageableCopy;
  }
  if (call == CallKind::kBlockingMemset &&
      (to == MemoryKind::kPinned || to == MemoryKind::kManaged)) {
    return kBlockingMemset;
  }
  if (call == CallKind::kOpenClCopy && !copy.asynchronous) return kBlockingCopy;
  const bool is_staged =
      copy.kind == format::CopyKind::kHtoD && copy.bytes <= kMaxStagedBytes;
  // A copy within one GPU does not block. But like Nsight Systems, count it as
  // blocking unless the trace names both devices.
  const bool on_one_gpu = IsOnOneGpu(copy) && copy.devices_known();
  if (call == CallKind::kBlockingCopy && !is_staged && !on_one_gpu) {
    return kBlockingCopy;
  }
  return std::nullopt;
}

class StallsRule final : public Rule {
 public:
  explicit StallsRule(ProcessContext& context)
      : Rule(context),
        call_kinds_(context.names(), KindOfCall),
        host_(context.Use<HostTracker>()) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) { OnGap(gap); });
  }

  // Counts synchronizations. Their cost is added by OnGap().
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    if (call_kinds_[call.name] != CallKind::kSync ||
        !WantsTime(call.span.start_ns)) {
      return;
    }
    Site site = host_.SiteOf(call.tid);
    site.line = call.line;
    tallies_[kSync].Add(site, 0);
    blocked_ns_[kSync] += call.span.duration_ns;
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy == nullptr || work.launch == nullptr || !Wants(work)) return;
    const std::optional<StallKind> stall =
        ClassifyCopy(call_kinds_[work.launch->name], *work.copy);
    if (!stall) return;
    // A copy within one GPU does not block, so it costs nothing even where
    // Nsight Systems counts it.
    tallies_[*stall].Add(host_.launch_site(),
                         IsOnOneGpu(*work.copy) ? 0 : work.span.duration_ns);
    tallies_[*stall].bytes += work.copy->bytes;
    // Count a call's duration only once. One call may make several copies, such
    // as from one GPU through the host to another.
    const std::pair call(work.span.correlation, *stall);
    if (std::exchange(last_copies_[work.launch->tid], call) != call) {
      blocked_ns_[*stall] += work.launch->span.duration_ns;
    }
  }

  void Merge(StallsRule& later) {
    for (size_t i = 0; i < kStallKinds; ++i) {
      tallies_[i] += later.tallies_[i];
      blocked_ns_[i] += later.blocked_ns_[i];
    }
  }

  std::vector<Finding> Finish() override {
    const auto finding = [this](absl::string_view rule, StallKind stall,
                                absl::string_view singular,
                                absl::string_view plural,
                                absl::string_view remedy) {
      const Tally& tally = tallies_[stall];
      return Finding{
          rule, tally,
          absl::StrCat(Counted(tally.count, singular, plural),
                       tally.bytes == 0 ? "" : " (" + Size(tally.bytes) + ")",
                       " blocked the host for ", Time(blocked_ns_[stall]),
                       stall == kSync ? ". The GPU idle time that followed was "
                                      : ". The GPU time, including the idle "
                                        "time that followed, was ",
                       Time(tally.cost_ns), "."),
          remedy, true};
    };
    return {
        finding("pageable-copy", kPageableCopy,
                "asynchronous copy of pageable memory",
                "asynchronous copies of pageable memory",
                "Pin the host memory with cudaMallocHost or cudaHostRegister. "
                "In PyTorch, use pin_memory=True and non_blocking=True."),
        finding("blocking-copy", kBlockingCopy, "blocking copy",
                "blocking copies",
                "Use cudaMemcpyAsync with pinned memory, and synchronize only "
                "where the result is needed."),
        finding("blocking-memset", kBlockingMemset,
                "blocking memset of pinned or unified memory",
                "blocking memsets of pinned or unified memory",
                "Use cudaMemsetAsync."),
        finding("explicit-sync", kSync, "device or stream synchronization",
                "device or stream synchronizations",
                "Order the work with streams and events, and synchronize only "
                "to read a result. In PyTorch, .item(), .cpu() and a plain "
                ".to(device) all synchronize.")};
  }

 private:
  // Charges a gap, an interval in which a GPU was idle, to the call that the
  // host was in when it began, if that call was a synchronization or the
  // thread's last blocking copy. The charge is `serialized_ns`: the host work
  // in the gap that could have been done while the host was blocked.
  void OnGap(const Gap& gap) {
    if (!gap.call_at_start) return;
    const int64_t serialized_ns = GapCauses(gap, call_kinds_).serialized_ns;
    Site site = gap.call_at_start->site;
    // std::exchange() also clears the site's call, because OnApiCall() and
    // OnGpuWork() counted these calls under sites without one.
    const bool is_sync =
        call_kinds_[std::exchange(site.call, format::kNoId)] == CallKind::kSync;
    const auto& [correlation, stall] = last_copies_[gap.call_at_start->tid];
    if (is_sync || (correlation != 0 &&
                    correlation == gap.call_at_start->call.correlation)) {
      // The call is counted already, so add the time with a count of 0.
      tallies_[is_sync ? kSync : stall].Add(site, serialized_ns, 0);
    }
  }

  NameCache<CallKind> call_kinds_;
  const HostTracker& host_;
  // The cost in GPU time, and the time for which the host was blocked.
  std::array<Tally, kStallKinds> tallies_;
  std::array<int64_t, kStallKinds> blocked_ns_ = {};
  // For each thread, the correlation id and kind of its last blocking copy.
  absl::flat_hash_map<uint32_t, std::pair<int64_t, StallKind>> last_copies_;
};

}  // namespace

const RuleKind kStallsRule = {FactoryOf<StallsRule>(),
                              /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis

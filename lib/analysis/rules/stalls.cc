// Calls that keep the host from running ahead. They are counted as the four
// rules of Nsight Systems count them.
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

// The driver takes this much from the host without waiting.
constexpr uint64_t kStagedBytes = 64'000;

enum Stall : uint8_t {
  kPageableCopy,
  kBlockingCopy,
  kBlockingMemset,
  kSync,
  kStalls
};

bool IsOnOneGpu(const format::Copy& copy) {
  return copy.kind == format::CopyKind::kDtoD &&
         copy.source_device == copy.destination_device;
}

std::optional<Stall> StallOf(CallKind call, const format::Copy& copy) {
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
  const bool staged =
      copy.kind == format::CopyKind::kHtoD && copy.bytes <= kStagedBytes;
  const bool on_one_gpu = IsOnOneGpu(copy) && copy.ends_stated();
  if (call == CallKind::kBlockingCopy && !staged && !on_one_gpu) {
    return kBlockingCopy;
  }
  return std::nullopt;
}

class StallsRule final : public Rule {
 public:
  explicit StallsRule(ProcessContext& context)
      : Rule(context),
        kinds_(context.names(), KindOfCall),
        host_(context.Use<HostTracker>()) {
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) { Note(gap); });
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> /*launched*/) override {
    if (kinds_[call.name] != CallKind::kSync ||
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
    const std::optional<Stall> stall =
        StallOf(kinds_[work.launch->name], *work.copy);
    if (!stall) return;
    // Such a copy does not block, even where Nsight Systems counts it.
    tallies_[*stall].Add(host_.launch_site(),
                         IsOnOneGpu(*work.copy) ? 0 : work.span.duration_ns);
    tallies_[*stall].bytes += work.copy->bytes;
    // One call may make several copies, as from a GPU through the host to
    // another.
    const std::pair call(work.span.correlation, *stall);
    if (std::exchange(latest_[work.launch->tid], call) != call) {
      blocked_ns_[*stall] += work.launch->span.duration_ns;
    }
  }

  void Merge(StallsRule& later) {
    for (size_t i = 0; i < kStalls; ++i) {
      tallies_[i] += later.tallies_[i];
      blocked_ns_[i] += later.blocked_ns_[i];
    }
  }

  std::vector<Finding> Finish() override {
    const auto finding = [this](absl::string_view rule, Stall stall,
                                absl::string_view one, absl::string_view many,
                                absl::string_view remedy) {
      const Tally& tally = tallies_[stall];
      return Finding{
          rule, tally,
          absl::StrCat(
              Counted(tally.count, one, many),
              tally.bytes == 0 ? ""
                               : absl::StrCat(" (", Size(tally.bytes), ")"),
              " held the host up for ", Time(blocked_ns_[stall]), ". ",
              stall == kSync ? "That left the GPU idle for "
                             : "With the idle time after, the GPU spent ",
              Time(tally.cost_ns),
              stall == kSync ? " afterwards." : " on that."),
          remedy, true};
    };
    return {
        finding(
            "pageable-copy", kPageableCopy,
            "asynchronous copy of pageable memory",
            "asynchronous copies of pageable memory",
            "Pin the host's memory, with cudaMallocHost or cudaHostRegister. "
            "In PyTorch, use pin_memory=True and non_blocking=True."),
        finding("blocking-copy", kBlockingCopy, "blocking copy",
                "blocking copies",
                "Use cudaMemcpyAsync with pinned memory, and wait only where "
                "the result is needed."),
        finding("blocking-memset", kBlockingMemset,
                "blocking memset of pinned or unified memory",
                "blocking memsets of pinned or unified memory",
                "Use cudaMemsetAsync."),
        finding("explicit-sync", kSync, "wait for a device or stream",
                "waits for a device or stream",
                "Order the work with streams and events, and wait only to read "
                "a result. In PyTorch, .item(), .cpu() and a plain .to(device) "
                "all wait.")};
  }

 private:
  void Note(const Gap& gap) {
    if (!gap.waited_in) return;
    const int64_t drained_ns = GapCauses(gap, kinds_).drained_ns;
    Site site = gap.waited_in->site;
    const bool syncs =
        kinds_[std::exchange(site.call, format::kNoId)] == CallKind::kSync;
    const auto& [correlation, stall] = latest_[gap.waited_in->tid];
    if (syncs ||
        (correlation != 0 && correlation == gap.waited_in->call.correlation)) {
      tallies_[syncs ? kSync : stall].Add(site, drained_ns, 0);
    }
  }

  NameCache<CallKind> kinds_;
  const HostTracker& host_;
  std::array<Tally, kStalls> tallies_;
  std::array<int64_t, kStalls> blocked_ns_ = {};
  // Each thread's latest copy that was counted, by its correlation id.
  absl::flat_hash_map<uint32_t, std::pair<int64_t, Stall>> latest_;
};

}  // namespace

const RuleKind kStallsRule = {FactoryOf<StallsRule>(),
                              /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis

// The findings on the pauses of a Python program: garbage-collection,
// compilation, recompilation and gil-contention. In a process with GPU work, a
// pause counts only while a GPU waits for it. If pauses make a rank late,
// late_ranks.cc gives the finding instead, with the saving for the whole job.
#include "analysis/names/pauses.h"

#include <algorithm>
#include <array>
#include <deque>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/gap_causes.h"
#include "analysis/trackers/step_tracker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class PausesRule final : public Rule {
 public:
  explicit PausesRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        call_kinds_(context.names(), KindOfCall),
        pauses_(
            [this](format::NameId scope) { return PauseOf(names(), scope); }),
        from_ns_(context.selection().FirstTime()),
        to_ns_(context.selection().EndTime()),
        main_tid_(context.process().pid) {
    host_.Subscribe([this](const HostInterval& interval) {
      if (interval.site.is_paused) OnPaused(interval);
    });
    context.Use<IdleGaps>().Subscribe([this](const Gap& gap) { OnGap(gap); });
    context.Use<StepTracker>().Subscribe([this](const Step& step) {
      if (first_step_ns_ == INT64_MIN) ForgetSetUp(step.begin_ns);
      main_tid_ = step.tid;
      role_ = std::max(role_, kHasSteps);
    });
  }

  void OnGpuWork(const reader::GpuWork& /*work*/) override { role_ = kUsesGpu; }

  void OnPythonSample(const format::PythonSample& sample) override {
    if (!WantsTime(sample.span.start_ns) || process().totals_only) return;
    const Site site = host_.SiteOf(sample.tid);
    if (site.is_paused) {
      if (IsSetUp(PauseAt(site), sample.span.start_ns)) return;
      on_host_[PauseAt(site)].python.Add(sample, names(), sample.wall_ns);
    } else if (sample.waits_for_gil && sample.tid == main_tid_) {
      on_host_[kGilWait].Add({}, sample.wall_ns);
      on_host_[kGilWait].python.AddGilHolder(sample, sample.wall_ns);
    }
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    int64_t run_ns = 0;
    for (const format::Span& span : summary.intervals) {
      run_ns += Selected(span.start_ns, span.end_ns());
    }
    for (size_t pause = 0; pause < kPauseKinds; ++pause) {
      const Tally& tally = (role_ == kUsesGpu ? in_gaps_ : on_host_)[pause];
      totals_[pause] = {tally, static_cast<int64_t>(tally.cost_ns), run_ns,
                        run_ns, process().rank};
    }
    processes_ = 1;
  }

  // Helper processes, such as a data loader's workers, do not count.
  void Merge(PausesRule& later) {
    if (later.role_ < role_) return;
    if (later.role_ > role_) {
      totals_ = {};
      processes_ = 0;
    }
    role_ = later.role_;
    processes_ += later.processes_;
    for (size_t pause = 0; pause < kPauseKinds; ++pause) {
      Total& total = totals_[pause];
      const Total& other = later.totals_[pause];
      total.tally += other.tally;
      total.whole_ns += other.whole_ns;
      if (other.worst_ns <= total.worst_ns) continue;
      total.worst_ns = other.worst_ns;
      total.run_ns = other.run_ns;
      total.rank = other.rank;
    }
  }

  std::vector<Finding> Finish() override {
    std::vector<Finding> findings;
    for (size_t pause = 0; pause < kPauseKinds; ++pause) {
      const Total& total = totals_[pause];
      const bool is_one_rank =
          processes_ > 1 && total.rank &&
          2 * WideInt{total.worst_ns} > total.tally.cost_ns;
      const std::string who =
          is_one_rank       ? absl::StrCat("Rank ", total.rank.value_or(0))
          : processes_ == 1 ? "The program"
                            : "One of the processes";
      findings.push_back(
          {.rule = kPauseNames[pause].rule,
           .tally = total.tally,
           .evidence = absl::StrCat(
               who, " spent ", pause == kGilWait ? "about " : "",
               Time(total.worst_ns), " ", kPauseNames[pause].activity,
               role_ == kUsesGpu ? " while its GPU was idle." : ".",
               processes_ == 1 ? ""
                               : absl::StrCat(" All processes together spent ",
                                              Time(total.tally.cost_ns), "."),
               pause == kGilWait ? kGilHolderSentence : ""),
           .remedy = kPauseNames[pause].remedy,
           .rank = is_one_rank ? total.rank : std::nullopt,
           .whole_ns = total.whole_ns,
           .saving_ns = total.worst_ns,
           .run_ns = total.run_ns,
           .yields_to_same_rule = true});
    }
    return findings;
  }

 private:
  enum Role : uint8_t { kHelper, kHasSteps, kUsesGpu };
  struct Collection {
    int64_t from_ns;
    int64_t ns;
    bool is_new;
  };
  // One kind of pause in all processes.
  struct Total {
    Tally tally;
    int64_t worst_ns = 0;  // In the process that paused longest.
    WideInt whole_ns = 0;  // The recorded time of all processes.
    // The recorded time and the rank of the process that paused longest.
    int64_t run_ns = 0;
    std::optional<uint32_t> rank;
  };

  [[nodiscard]] int64_t Selected(int64_t from_ns, int64_t to_ns) const {
    from_ns = std::max(from_ns, from_ns_);
    to_ns = std::min(to_ns, to_ns_);
    return from_ns < to_ns ? to_ns - from_ns : 0;
  }

  Pause PauseAt(const Site& site) { return pauses_[site.scope].value(); }

  void OnPaused(const HostInterval& interval) {
    const int64_t ns = Selected(interval.from_ns, interval.to_ns);
    if (ns == 0) return;
    // HostTracker may divide a pause into several intervals.
    const bool is_new =
        std::exchange(paused_until_ns_, interval.to_ns) != interval.from_ns;
    const Pause pause = PauseAt(interval.site);
    if (IsSetUp(pause, interval.from_ns)) return;
    on_host_[pause].Add({}, ns, is_new ? 1 : 0);
    if (pause != kGarbageCollection || first_step_ns_ != INT64_MIN) return;
    constexpr size_t kMaxRecent = 1 << 16;
    if (recent_collections_.size() == kMaxRecent) {
      recent_collections_.pop_front();
    }
    recent_collections_.push_back({interval.from_ns, ns, is_new});
  }

  // Imports collect garbage for about a second, which no remedy for the loop
  // saves.
  [[nodiscard]] bool IsSetUp(Pause pause, int64_t time_ns) const {
    return pause == kGarbageCollection && time_ns < first_step_ns_;
  }

  // Trackers get events in batches, so collections after the first step's begin
  // may have been counted already.
  void ForgetSetUp(int64_t first_step_ns) {
    first_step_ns_ = first_step_ns;
    on_host_[kGarbageCollection] = in_gaps_[kGarbageCollection] = {};
    for (const auto& [from_ns, ns, is_new] :
         std::exchange(recent_collections_, {})) {
      if (from_ns < first_step_ns) continue;
      on_host_[kGarbageCollection].Add({}, ns, is_new ? 1 : 0);
    }
  }

  void OnGap(const Gap& gap) {
    const GapCauses causes(gap, call_kinds_);
    for (const auto& [site, ns] : causes.paused) {
      if (IsSetUp(PauseAt(site), gap.from_ns)) continue;
      Tally& tally = in_gaps_[PauseAt(site)];
      tally.Add({}, ns);
      gap.AddPythonLines(site, tally.python);
    }
    if (causes.gil_wait_ns == 0) return;
    in_gaps_[kGilWait].Add({}, causes.gil_wait_ns);
    in_gaps_[kGilWait].python.Add(gap.python->gil_holders);
  }

  HostTracker& host_;
  NameCache<CallKind> call_kinds_;
  NameCache<std::optional<Pause>> pauses_;
  int64_t from_ns_;
  int64_t to_ns_;
  uint32_t main_tid_;  // The thread that marks steps, or else the main thread.
  int64_t paused_until_ns_ = INT64_MIN;
  int64_t first_step_ns_ = INT64_MIN;
  std::deque<Collection> recent_collections_;  // Until the first step.
  std::array<Tally, kPauseKinds> on_host_;
  std::array<Tally, kPauseKinds> in_gaps_;

  Role role_ = kHelper;
  size_t processes_ = 0;
  std::array<Total, kPauseKinds> totals_;
};

}  // namespace

const RuleKind kPausesRule = {FactoryOf<PausesRule>(),
                              /*explains_idle_time=*/true};

}  // namespace gpuprof::analysis

// The chain of host time, launches, GPU work and waits that a step, a scope or
// the whole trace had to wait for.
#include <algorithm>
#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/path_history.h"
#include "analysis/trackers/step_cutter.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// A longer stretch is followed in pieces.
constexpr size_t kMaxRecords = size_t{1} << 20;
constexpr size_t kRecordsBetweenTidyings = 4096;

struct PartName {
  const char* kind;
  const char* without_a_name;
};
// In the order of PathPart.
constexpr PartName kParts[] = {
    {"host", kOutsideAnyScope},
    {"data-loading", ""},
    {"launch", "(from a launch to its work)"},
    {"compute", ""},
    {"communication", ""},
    {"copy", ""},
    {"graph", ""},
    {"backlog", "(GPU work that was launched before)"},
    {"gpu-gap", "(from one piece of work to the next)"},
    {"wake-up", "(from one thread to another)"},
    {"unknown", "(no launch on record)"}};

class CriticalPath final : public Report {
 public:
  explicit CriticalPath(ProcessContext& context)
      : Report(context),
        host_(context.Use<HostTracker>()),
        history_(context.names()),
        whole_(filter().scope.empty() && !filter().step) {
    host_.Subscribe([this](const HostInterval& stay) { history_.Add(stay); });
    if (whole_) {
      history_.FollowBacklog();
      return;
    }
    auto& cutter = context.Use<StepCutter>();
    cutter.Subscribe([this](const Step& step) { Note(step); });
    cutter.SubscribeToOverlapping([this](const Step& step) {
      if (filter().step.value_or(step.number) == step.number) ++overlapping_;
    });
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    if (!launched_any_ || tid == last_tid_) {
      Cover(events.front().time_ns, events.back().time_ns);
    }
    if (!launched_any_ && events.back().time_ns >= host_end_ns_) {
      last_tid_ = tid;
      host_end_ns_ = events.back().time_ns;
    }
    if (!launched_any_) now_ns_ = std::max(now_ns_, events.back().time_ns);
    WalkWhatIsDue();
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override {
    now_ns_ = call.span.start_ns;
    if (!launched_any_ || call.tid == last_tid_ || !launched.empty()) {
      last_tid_ = call.tid;
      Cover(call.span.start_ns, call.span.end_ns());
    }
    for (const reader::LaunchedWork& work : launched) {
      launched_any_ = true;
      if (!open_ || whole_ || !WantsDevice(work.device)) continue;
      open_->end_ns = std::max(open_->end_ns, work.start_ns + work.duration_ns);
    }
    WalkWhatIsDue();
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    now_ns_ = work.span.start_ns;
    if (work.kind == reader::GpuWork::kMigration ||
        !WantsDevice(work.place.device)) {
      return;
    }
    Cover(work.span.start_ns, work.span.end_ns());
    history_.Add(work, NameOf(work));
    WalkWhatIsDue();
  }

  void OnSync(const format::Sync& sync) override { history_.Add(sync); }

  void OnBreak() override {
    if (whole_ && open_) closed_.push_back(*open_);
    open_.reset();
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    OnBreak();
    for (; !closed_.empty(); closed_.pop_front()) {
      Walk(closed_.front(), closed_.front().end_ns);
    }
    // It has only the few scopes that were open when a chunk ended.
    if (process().totals_only) times_.clear();
    for (const auto& [key, ns] : times_) length_ns_ += ns;
    owner_ = NameOfGpu(process(), format::kNoId);
    history_.Forget(INT64_MAX);  // It may wait long for its merging.
  }

  // Processes run side by side, so a job's path is the longest of theirs.
  void Merge(CriticalPath& later) {
    ++processes_;
    if (later.length_ns_ <= length_ns_) return;
    times_ = std::move(later.times_);
    length_ns_ = later.length_ns_;
    owner_ = later.owner_;
    instances_ = later.instances_;
    overlapping_ = later.overlapping_;
    cut_ = later.cut_;
    launched_any_ = later.launched_any_;
  }

  void Serialize(reader::Archive& archive) override {
    archive(times_, length_ns_, owner_, instances_, overlapping_, cut_,
            launched_any_);
  }

  Table Finish() override {
    Table table = {.title = absl::StrCat("Critical path of ", Subject()),
                   .columns = {{"kind", Unit::kText, "Kind"},
                               {"name", Unit::kKernelName, "Name"},
                               {"total_ns", Unit::kNs, "On the path"}}};
    std::map<std::string, int64_t> by_kind;
    for (const auto& [key, ns] : times_) {
      const PartName& part = kParts[static_cast<size_t>(key.first)];
      table.rows.push_back({std::string(part.kind),
                            key.second == Site() ? part.without_a_name
                                                 : key.second.Describe(names()),
                            ns});
      by_kind[part.kind] += ns;
    }
    table.SortBy("total_ns");
    table.PrependShareOf("total_ns");
    if (overlapping_ > 0) {
      table.notes.push_back(absl::StrCat(
          "Left out: ", Counted(overlapping_, "instance", "instances"),
          " that began during another; --report steps has them."));
    } else if (!whole_ && instances_ == 0) {
      table.notes.push_back(
          filter().step
              ? absl::StrCat("There is no step ", *filter().step,
                             " in the chosen time; --report steps lists them.")
              : "No scope of exactly that name ended; --report "
                "scopes lists them.");
    }
    if (length_ns_ == 0) return table;
    std::vector<std::pair<std::string, int64_t>> kinds(by_kind.begin(),
                                                       by_kind.end());
    absl::c_stable_sort(kinds, [](const auto& a, const auto& b) {
      return a.second > b.second;
    });
    table.notes.push_back(absl::StrCat(
        Time(length_ns_), " in all: ",
        absl::StrJoin(kinds, ", ",
                      [&](std::string* out, const auto& kind) {
                        absl::StrAppend(out, kind.first, " ",
                                        Percent(kind.second, length_ns_));
                      }),
        "."));
    if (whole_ && launched_any_) {
      table.notes.emplace_back(
          "It ends with the last GPU work, or the thread that launched it.");
    }
    if (processes_ > 1) {
      table.notes.push_back(absl::StrCat("This is the path of ", owner_,
                                         ", the longest of ", processes_,
                                         " processes; --rank shows another."));
    }
    if (cut_) {
      table.notes.emplace_back(
          "The path was followed in pieces of a million records.");
    }
    return table;
  }

 private:
  struct Window {
    int64_t begin_ns;
    // Of the host's part, and of all the work that it launched.
    int64_t end_ns;
    uint32_t tid;
  };

  [[nodiscard]] format::NameId NameOf(const reader::GpuWork& work) const {
    if (work.kernel != nullptr) return work.kernel->name;
    return context().names().Intern(
        work.copy == nullptr
            ? "whole graph"
            : format::kCopyKindNames[static_cast<size_t>(work.copy->kind)]);
  }

  [[nodiscard]] std::string Subject() const {
    if (whole_) return "the whole trace";
    const std::string scope = absl::StrCat("\"", filter().scope, "\"");
    if (!filter().step) {
      return absl::StrCat(Counted(instances_, "instance", "instances"), " of ",
                          scope);
    }
    return absl::StrCat("step ", *filter().step,
                        filter().scope.empty() ? "" : " of " + scope);
  }

  // The whole trace is one window, which grows.
  void Cover(int64_t from_ns, int64_t to_ns) {
    if (!whole_) return;
    const Window known = open_.value_or(Window{from_ns, to_ns, last_tid_});
    open_ = {std::max(std::min(known.begin_ns, from_ns), walked_ns_),
             std::max(known.end_ns, to_ns), last_tid_};
  }

  void Note(const Step& step) {
    if (!step.end_ns) open_.reset();  // The last one never ended.
    if (filter().step.value_or(step.number) != step.number) return;
    if (!step.end_ns) {
      open_ = {step.begin_ns, step.begin_ns, step.tid};
    } else if (open_) {
      open_->end_ns = std::max(open_->end_ns, *step.end_ns);
      closed_.push_back(*open_);
      open_.reset();
      ++instances_;
    }
  }

  void Walk(Window window, int64_t until_ns) {
    if (whole_) {
      const int64_t start_ns = process().start_ns;
      const auto clamp = [&](std::optional<int64_t> limit_ns, int64_t time_ns) {
        return start_ns +
               std::clamp(limit_ns.value_or(time_ns - start_ns),
                          window.begin_ns - start_ns,
                          std::max(until_ns, window.begin_ns) - start_ns);
      };
      const int64_t end_ns = clamp(filter().to_ns, until_ns);
      window.begin_ns = clamp(filter().from_ns, window.begin_ns);
      until_ns = end_ns;
      window.tid = last_tid_;
    }
    host_.CatchUpAll(until_ns);
    history_.Walk(window.begin_ns, until_ns, window.tid, times_);
  }

  void WalkWhatIsDue() {
    const bool full = history_.size() >= most_records_;
    for (; !closed_.empty() && (closed_.front().end_ns < now_ns_ || full);
         closed_.pop_front()) {
      Walk(closed_.front(), std::min(closed_.front().end_ns, now_ns_));
    }
    if (full && open_) {
      const Window piece = *open_;
      open_->begin_ns = walked_ns_ = now_ns_;
      Walk(piece, now_ns_);
      history_.FollowBacklog();
      cut_ = true;
    }
    if (!full && history_.size() < tidy_at_) return;
    history_.Forget(!closed_.empty() ? closed_.front().begin_ns
                    : open_          ? open_->begin_ns
                                     : now_ns_);
    tidy_at_ = history_.size() + kRecordsBetweenTidyings;
    if (full) most_records_ = history_.size() + kMaxRecords;
  }

  HostTracker& host_;
  PathHistory history_;
  bool whole_;
  std::optional<Window> open_;
  std::deque<Window> closed_;
  int64_t now_ns_ = INT64_MIN;     // All that starts earlier has been told.
  int64_t walked_ns_ = INT64_MIN;  // Where the last piece ended.
  // The thread that launched last; before any launch, the one that ran last.
  uint32_t last_tid_ = 0;
  int64_t host_end_ns_ = INT64_MIN;
  bool launched_any_ = false;
  size_t tidy_at_ = kRecordsBetweenTidyings;
  size_t most_records_ = kMaxRecords;
  PathTimes times_;
  int64_t length_ns_ = 0;
  std::string owner_;  // The process that the path is of.
  uint64_t instances_ = 0;
  uint64_t overlapping_ = 0;
  uint64_t processes_ = 1;
  bool cut_ = false;
};

}  // namespace

const ReportKind kCriticalPath = {
    "critical-path", "what the trace, a --step or a --scope had to wait for",
    FactoryOf<CriticalPath>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

// The report `critical-path`: the chain of host time, launches, GPU work and
// waits that determined the length of a step (an iteration of the main loop), a
// scope or the whole trace. A row is one kind of time, for one kernel or one
// site (the scope, PyTorch operator and CUDA call that a host thread was in).
//
// PathHistory keeps the recent records. Given an interval, it "walks" back from
// the end along whatever each record waited for last. This file decides which
// intervals to walk, and calls them windows (not the recording windows from
// start() to stop()):
//
// With --step or --scope, a window is one selected step. It opens and closes
// with the step on the host, and extends to the end of the GPU work launched
// meanwhile. Records arrive in time order, so that work may arrive after the
// step has closed. A closed window is therefore walked only once a record later
// than its end has arrived.
//
// Otherwise one window covers the whole trace, and grows as records arrive. It
// ends with the last GPU work, or with the thread that launched last.
//
// If the ranks of a job communicate, the path crosses from rank to rank, and
// comes from the job's dependency graph instead (job_path_table.h). Otherwise,
// and with --scope, the longest path of any process is shown.
#include <algorithm>
#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"
#include "analysis/reports/job_path_table.h"
#include "analysis/trackers/path_history.h"
#include "analysis/trackers/step_tracker.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// To bound memory, a window with more records than this is walked in pieces.
constexpr size_t kMaxRecords = size_t{1} << 20;
// The history is pruned each time it has grown by this many records.
constexpr size_t kPruneInterval = 4096;

// How the table names a PathPart, one kind of time on the path. `kind` fills
// the column `kind`. `default_name` fills the column `name` for time that has
// no kernel or site.
struct PartName {
  const char* kind;
  const char* default_name;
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
        job_(context.Use<JobAnalysis>()),
        history_(context.names()),
        is_whole_trace_(filter().scope.empty() && !filter().step) {
    host_.PublishAll();
    host_.Subscribe(
        [this](const HostInterval& interval) { history_.Add(interval); });
    if (is_whole_trace_) {
      // By default, a walk lumps GPU work that was launched before the window
      // together as "backlog". For the whole trace, follow that work too.
      history_.IncludeBacklog();
      return;
    }
    // With --scope, StepTracker reports each instance of that scope as a step.
    auto& step_tracker = context.Use<StepTracker>();
    step_tracker.Subscribe([this](const Step& step) { OnStep(step); });
    step_tracker.SubscribeToOverlapping([this](const Step& step) {
      if (filter().step.value_or(step.number) == step.number) ++overlapping_;
    });
  }

  // Until something is launched, the trace looks like a CPU-only program: any
  // thread extends the whole-trace window, and the walk will start on the
  // thread that ran last. After a launch, only the thread that launched last
  // extends it, so that a background thread cannot become the end of the path.
  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override {
    if (!launched_any_ || tid == last_tid_) {
      ExtendWindow(events.front().time_ns, events.back().time_ns);
    }
    if (!launched_any_ && events.back().time_ns >= host_end_ns_) {
      last_tid_ = tid;
      host_end_ns_ = events.back().time_ns;
    }
    if (!launched_any_) now_ns_ = std::max(now_ns_, events.back().time_ns);
    WalkReadyWindows();
  }

  // Extends the whole-trace window by the rule of OnThreadEvents(), or an open
  // step's window to the end of the work that this call launched.
  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override {
    now_ns_ = call.span.start_ns;
    if (!launched_any_ || call.tid == last_tid_ || !launched.empty()) {
      last_tid_ = call.tid;
      ExtendWindow(call.span.start_ns, call.span.end_ns());
    }
    for (const reader::LaunchedWork& work : launched) {
      launched_any_ = true;
      if (!open_ || is_whole_trace_ || !WantsDevice(work.device)) continue;
      open_->end_ns = std::max(open_->end_ns, work.start_ns + work.duration_ns);
    }
    WalkReadyWindows();
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    now_ns_ = work.span.start_ns;
    if (work.kind == format::kMigration ||
        !WantsDevice(work.stream_id.device)) {
      return;
    }
    ExtendWindow(work.span.start_ns, work.span.end_ns());
    history_.Add(work, NameOfWork(work, context().names()));
    WalkReadyWindows();
  }

  void OnSync(const format::Sync& sync) override { history_.Add(sync); }

  // A break means that recording was stopped or that part of the trace is
  // missing. No path can cross it. So the whole-trace window ends here and a
  // new one follows, and a step in progress is dropped.
  void OnBreak() override {
    if (is_whole_trace_ && open_) closed_.push_back(*open_);
    open_.reset();
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    OnBreak();
    for (; !closed_.empty(); closed_.pop_front()) {
      Walk(closed_.front(), closed_.front().end_ns);
    }
    // A rank that --detail-ranks excludes stores sums instead of individual
    // events. Its only scopes are the few that were open when a block of the
    // file was written, which would give a wrong path.
    if (process().totals_only) times_.clear();
    for (const auto& [key, ns] : times_) length_ns_ += ns;
    rank_ = process().rank;
    process_name_ = NameOfGpu(process(), format::kNoId);
    // Free the history, since this object may wait a long time to be merged.
    history_.DropBefore(INT64_MAX);
  }

  // Processes run in parallel, so the job's path is the longest of their paths.
  void Merge(CriticalPath& later) {
    ++processes_;
    if (later.length_ns_ <= length_ns_) return;
    times_ = std::move(later.times_);
    length_ns_ = later.length_ns_;
    rank_ = later.rank_;
    process_name_ = later.process_name_;
    instances_ = later.instances_;
    overlapping_ = later.overlapping_;
    was_split_ = later.was_split_;
    launched_any_ = later.launched_any_;
  }

  void Serialize(reader::Archive& archive) override {
    archive(times_, length_ns_, process_name_, rank_, instances_, overlapping_,
            was_split_, launched_any_);
  }

  Table Finish() override {
    if (filter().scope.empty() && job_.graph().has_links() &&
        (!filter().step || job_.graph().has_steps())) {
      return JobPathTable(job_, filter().step);
    }
    Table table = {.title = absl::StrCat("Critical path of ", Subject()),
                   .columns = {{"kind", Unit::kText, "Kind"},
                               {"name", Unit::kKernelName, "Name"},
                               {"total_ns", Unit::kNs, "On the path"},
                               {"rank", Unit::kId}}};
    std::map<std::string, int64_t> by_kind;
    for (const auto& [key, ns] : times_) {
      const PartName& part = kParts[static_cast<size_t>(key.first)];
      table.rows.push_back({std::string(part.kind),
                            key.second == Site() ? part.default_name
                                                 : key.second.Describe(names()),
                            ns, Number(rank_)});
      by_kind[part.kind] += ns;
    }
    table.SortBy("total_ns");
    table.PrependShareOf("total_ns");
    if (overlapping_ > 0) {
      table.notes.push_back(absl::StrCat(
          "Left out: ", Counted(overlapping_, "instance", "instances"),
          " that began during another instance; --report steps lists them."));
    } else if (!is_whole_trace_ && instances_ == 0) {
      table.notes.push_back(
          filter().step
              ? absl::StrCat("There is no step ", *filter().step,
                             " in the chosen time; --report steps lists them.")
              : "No finished scope has exactly that name; --report scopes "
                "lists the names.");
    }
    if (length_ns_ == 0) return table;
    std::vector<std::pair<std::string, int64_t>> kinds(by_kind.begin(),
                                                       by_kind.end());
    absl::c_stable_sort(kinds, [](const auto& a, const auto& b) {
      return a.second > b.second;
    });
    const auto add_share = [this](std::string* out, const auto& kind) {
      absl::StrAppend(out, kind.first, " ", Percent(kind.second, length_ns_));
    };
    table.notes.push_back(absl::StrCat(
        Time(length_ns_), " in total: ", absl::StrJoin(kinds, ", ", add_share),
        "."));
    if (is_whole_trace_ && launched_any_) {
      table.notes.emplace_back(
          "The path ends with the last GPU work, or with the thread that "
          "launched it.");
    }
    if (processes_ > 1) {
      table.notes.push_back(absl::StrCat("This is the path of ", process_name_,
                                         ", the longest of ", processes_,
                                         " processes; --rank shows another."));
    }
    if (was_split_) {
      table.notes.emplace_back(
          "The path was followed in pieces of a million records.");
    }
    return table;
  }

 private:
  // An interval whose critical path is wanted: a step, or the whole trace.
  struct Window {
    int64_t begin_ns;
    // The end of the host's part or of the work it launched, whichever is
    // later.
    int64_t end_ns;
    uint32_t tid;  // The thread at which the walk starts.
  };

  // Returns what the path covers, such as "step 7", for the title.
  [[nodiscard]] std::string Subject() const {
    if (is_whole_trace_) return "the whole trace";
    const std::string scope = absl::StrCat("\"", filter().scope, "\"");
    if (!filter().step) {
      return absl::StrCat(Counted(instances_, "instance", "instances"), " of ",
                          scope);
    }
    return absl::StrCat("step ", *filter().step,
                        filter().scope.empty() ? "" : " of " + scope);
  }

  // For the whole trace, extends the single window to include this interval,
  // but never back into a piece that has been walked already.
  void ExtendWindow(int64_t from_ns, int64_t to_ns) {
    if (!is_whole_trace_) return;
    const Window current = open_.value_or(Window{from_ns, to_ns, last_tid_});
    open_ = {std::max(std::min(current.begin_ns, from_ns), walked_ns_),
             std::max(current.end_ns, to_ns), last_tid_};
  }

  // Called when a step begins, without `end_ns`, and again when it ends. Opens
  // and closes a window for each step that --step selects, or for every step if
  // only --scope was given.
  void OnStep(const Step& step) {
    if (!step.end_ns) open_.reset();  // Drop a step that never ended.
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

  // Adds the path from the window's begin to `until_ns` to `times_`. The whole
  // trace's window is first clipped to --from and --to.
  void Walk(Window window, int64_t until_ns) {
    if (is_whole_trace_) {
      const int64_t start_ns = process().start_ns;
      // Returns the limit, which counts from the start of the process, as a
      // trace time inside the window. Returns `time_ns` if there is no limit.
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
    // Make HostTracker pass each thread's unfinished interval to the history.
    host_.AdvanceAllTo(until_ns);
    history_.Walk(window.begin_ns, until_ns, window.tid, times_);
  }

  // Walks each closed window once all its records have arrived, and prunes the
  // history. If the history is full, walks all windows up to now.
  void WalkReadyWindows() {
    const bool is_full = history_.size() >= max_records_;
    for (; !closed_.empty() && (closed_.front().end_ns < now_ns_ || is_full);
         closed_.pop_front()) {
      Walk(closed_.front(), std::min(closed_.front().end_ns, now_ns_));
    }
    // Walk the open window up to now as one piece, so that its records can be
    // dropped. Work that this piece launched still belongs to the window, so
    // the next piece must follow it instead of counting it as "backlog", GPU
    // work that was launched before the window.
    if (is_full && open_) {
      const Window piece = *open_;
      open_->begin_ns = walked_ns_ = now_ns_;
      Walk(piece, now_ns_);
      history_.IncludeBacklog();
      was_split_ = true;
    }
    if (!is_full && history_.size() < prune_at_) return;
    history_.DropBefore(!closed_.empty() ? closed_.front().begin_ns
                        : open_          ? open_->begin_ns
                                         : now_ns_);
    prune_at_ = history_.size() + kPruneInterval;
    // Pruning may have freed little, so count the next limit from what is left.
    if (is_full) max_records_ = history_.size() + kMaxRecords;
  }

  HostTracker& host_;
  JobAnalysis& job_;
  PathHistory history_;
  bool is_whole_trace_;  // Neither --step nor --scope was given.
  std::optional<Window> open_;
  std::deque<Window> closed_;  // Ended on the host, but not walked yet.
  // All records that start earlier have arrived.
  int64_t now_ns_ = INT64_MIN;
  int64_t walked_ns_ = INT64_MIN;  // The end of the last piece.
  // The thread that launched last or, before any launch, that ran last.
  uint32_t last_tid_ = 0;
  int64_t host_end_ns_ = INT64_MIN;  // The latest event before any launch.
  bool launched_any_ = false;
  size_t prune_at_ = kPruneInterval;
  size_t max_records_ = kMaxRecords;
  // The result: time on the path by kind and site, summed over the windows.
  PathTimes times_;
  int64_t length_ns_ = 0;
  std::string process_name_;  // The process whose path `times_` holds.
  std::optional<uint32_t> rank_;
  uint64_t instances_ = 0;    // The selected steps that ended.
  uint64_t overlapping_ = 0;  // Instances skipped for overlapping another.
  uint64_t processes_ = 1;
  bool was_split_ = false;  // Whether a window was walked in pieces.
};

}  // namespace

const ReportKind kCriticalPath = {
    "critical-path", "the critical path of the trace, a --step or a --scope",
    FactoryOf<CriticalPath>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

// Turns an imported trace, whose records are in memory in any order, into a
// ProcessSource. Reading that source sorts each table of records by time,
// merges the tables, and dispatches the records to the visitors
// (reader/model/model.h).
#include "reader/import/in_memory/trace.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "reader/import/in_memory/graph_captures.h"
#include "reader/import/in_memory/order.h"
#include "reader/import/in_memory/repairs.h"
#include "reader/model/interval_player.h"
#include "reader/model/kway_merge.h"
#include "reader/model/launch_table.h"

namespace gpuprof::reader::in_memory {
namespace {

using HostEvent = Trace::HostEvent;

// Whether GPU work can be attributed to scopes. If the file has GPU work but no
// API call on any thread that has scopes or ranges, a scope's GPU time is
// unknown and must not be reported as zero.
bool CanAttributeGpuWork(const Trace& trace) {
  if (!trace.summary.gpu_recorded) return false;
  if (trace.kernels.empty() && trace.copies.empty()) return true;
  absl::flat_hash_set<uint32_t> callers;
  for (const format::ApiCall& call : trace.calls) callers.insert(call.tid);
  return absl::c_any_of(trace.host, [&](const HostEvent& event) {
    return event.kind <= HostEvent::kRange && callers.contains(event.tid);
  });
}

// Dispatches the events of a Trace in the order that Visitor guarantees, by a
// k-way merge of its tables.
class Replayer {
 public:
  Replayer(const Trace& trace, const NameTable& names,
           const VisitorList& visitors)
      : trace_(trace),
        visitors_(visitors),
        intervals_(visitors, CanAttributeGpuWork(trace)),
        launches_(names, visitors, [this](int64_t correlation) {
          for (const auto& load : loaders_) load(correlation);
        }) {}

  void Run(Progress& progress) {
    AddTable(trace_.devices);
    AddTable(trace_.gpus);
    for (const auto& [tid, name] : trace_.thread_names) {
      visitors_.Dispatch(&Visitor::OnThreadName, tid, name);
    }
    AddInput(trace_.host, KWayMerge::kScopes, HostSortKey,
             [this](const HostEvent& event) { Dispatch(event); });
    AddInput(trace_.counters, KWayMerge::kScopes, kByStart,
             [this](const Trace::CounterSample& sample) {
               intervals_.Counter(sample.counter, sample.tid,
                                  sample.span.start_ns, sample.value);
             });
    AddTable(trace_.telemetry);
    ForEachTable(trace_, [this](const auto& records) { AddTable(records); });
    for (; merge_.next_ns() != KWayMerge::kEnd; merge_.DispatchNext()) {
      progress.Set(merge_.next_ns() - trace_.first_ns,
                   trace_.summary.recorded_ns);
      intervals_.AdvanceTo(merge_.next_ns());
    }
    intervals_.Finish(trace_.last_ns);
  }

 private:
  static constexpr auto kByStart = [](const auto& record) {
    return std::tuple(record.span.start_ns);
  };

  // Adds a table to the merge. key(record) returns a tuple to sort by, whose
  // first element is the time.
  template <typename Record, typename Key, typename Callback>
  void AddInput(const std::deque<Record>& records, KWayMerge::Priority priority,
                Key key, Callback dispatch) {
    if (records.empty()) return;
    std::vector<uint32_t> order = SortedIndices(records, key);
    const int64_t first_ns = std::get<0>(key(records[order.front()]));
    merge_.Add(first_ns, priority,
               [&records, key, dispatch, order = std::move(order),
                next = size_t{0}]() mutable {
                 dispatch(records[order[next++]]);
                 return next < order.size()
                            ? std::get<0>(key(records[order[next]]))
                            : KWayMerge::kEnd;
               });
  }

  template <typename Records,
            typename Record = std::ranges::range_value_t<Records>>
  void AddTable(const Records& records) {
    if constexpr (!format::Timed<Record>) {
      for (const Record& record : records) visitors_.DispatchRecord(record);
    } else if constexpr (std::is_same_v<Record, format::ApiCall>) {
      AddJoined(records, KWayMerge::kCalls);
    } else if constexpr (format::IsGpuWork<Record>) {
      AddJoined(records, KWayMerge::kWork);
    } else {
      AddInput(
          records, KWayMerge::kOthers, kByStart,
          [this](const Record& record) { visitors_.DispatchRecord(record); });
    }
  }

  // Adds a table of API calls or GPU work to the merge. LaunchTable joins each
  // call with the work that it launched, so it needs the records in order of
  // correlation id as well as by time. It requests them through `loaders_`.
  template <typename Record>
  void AddJoined(const std::deque<Record>& records,
                 KWayMerge::Priority priority) {
    AddInput(records, priority, kByStart,
             [this](const Record& record) { launches_.Dispatch(record); });
    const auto id = [](const Record& record) {
      return record.span.correlation;
    };
    loaders_.emplace_back([this, &records, id,
                           order = SortedIndices(records, id),
                           next = size_t{0}](int64_t correlation) mutable {
      while (next < order.size() && id(records[order[next]]) <= correlation) {
        const Record& record = records[order[next++]];
        if constexpr (std::is_same_v<Record, format::ApiCall>) {
          launches_.AddCall(record);
        } else {
          launches_.AddWork(record);
        }
      }
    });
  }

  void Dispatch(const HostEvent& event) {
    if (event.kind == HostEvent::kMark) {
      return intervals_.Mark(event.name, event.tid, event.begin_ns);
    }
    if (event.kind == HostEvent::kStep || event.kind == HostEvent::kStepEnd) {
      return intervals_.Step(event.tid, event.begin_ns,
                             event.kind == HostEvent::kStepEnd);
    }
    if (event.kind == HostEvent::kCall) {
      intervals_.Begin(
          {event.name, event.tid, event.tid, event.begin_ns, event.end_ns});
      for (const format::CommEvent& comm : trace_.comm_events[event.detail]) {
        intervals_.AddCommEvent(comm, event.tid, event.begin_ns);
      }
      return;
    }
    const bool is_scope = event.kind == HostEvent::kScope;
    Interval interval = {.name = event.name,
                         .tid = event.tid,
                         .end_tid = is_scope ? event.tid : event.detail,
                         .begin_ns = event.begin_ns,
                         .nests = is_scope && event.nests,
                         .unfinished = event.unfinished};
    if (event.end_ns != HostEvent::kNever) interval.end_ns = event.end_ns;
    if (is_scope) interval.step = event.detail;
    if (event.arguments != format::kNoId) {
      interval.arguments = (*trace_.argument_lists)[event.arguments];
    }
    intervals_.Begin(interval);
  }

  const Trace& trace_;
  const VisitorList& visitors_;
  IntervalPlayer intervals_;
  LaunchTable launches_;
  KWayMerge merge_;
  // One function for each table of calls or GPU work. It adds the records up to
  // a given correlation id to `launches_`.
  std::vector<std::function<void(int64_t)>> loaders_;
};

}  // namespace

std::optional<format::Span> Trace::Include(int64_t start_ns,
                                           int64_t duration_ns,
                                           int64_t correlation) {
  // Unix times in nanoseconds need 61 bits, and their sums must not overflow.
  constexpr int64_t kMaxNs = int64_t{1} << 61;
  if (start_ns <= -kMaxNs || start_ns >= kMaxNs || duration_ns < 0 ||
      duration_ns >= kMaxNs / 16) {
    return std::nullopt;
  }
  first_ns = std::min(first_ns, start_ns);
  last_ns = std::max(last_ns, start_ns + duration_ns);
  return format::Span{start_ns, duration_ns, correlation};
}

uint32_t Trace::NewThread(uint32_t tid) {
  while (tid == 0 || !thread_names.try_emplace(tid).second) {
    tid = ++last_synthetic_tid;
  }
  return tid;
}

void Trace::AddCall(NameId name, uint32_t tid, int64_t begin_ns, int64_t end_ns,
                    std::vector<format::CommEvent> events) {
  host.push_back({begin_ns, end_ns, name, tid,
                  static_cast<uint32_t>(comm_events.size()), HostEvent::kCall});
  comm_events.push_back(std::move(events));
}

ProcessSource MakeSource(std::unique_ptr<Trace> trace,
                         const OpenContext& context) {
  ProcessSummary& summary = trace->summary;
  DropOutliers(*trace);
  MarkUnrecordedBacklog(*trace, context.names);
  if (trace->empty()) trace->first_ns = trace->last_ns = 0;
  if (summary.file.empty()) summary.file = context.path;
  summary.process.start_ns = trace->first_ns;
  summary.recorded_ns = trace->last_ns - trace->first_ns;
  summary.finished = summary.damage.ok();
  summary.gpu_recorded |= !trace->kernels.empty() || !trace->copies.empty();
  summary.process.communicates =
      !trace->comm_events.empty() ||
      absl::c_any_of(trace->kernels, [&](const format::Kernel& kernel) {
        return context.names.IsNcclKernel(kernel.name);
      });
  // Without a base time (Trace::base_ns), timestamps are taken as Unix times
  // only if they are after the year 2001. Otherwise the wall-clock time is
  // unknown.
  constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;
  ProcessSource source = {summary.process,
                          trace->base_ns != 0 || trace->first_ns > kYear2001Ns
                              ? format::ClockPair{0, trace->base_ns}
                              : format::ClockPair{trace->first_ns, 0}};
  source.read = [context, owned = std::shared_ptr<Trace>(std::move(trace))](
                    const VisitorList& visitors) {
    ResolveOverlaps(owned->host);
    if (context.graph_captures != nullptr) {
      MatchGraphLaunches(*context.graph_captures, context.names, *owned,
                         *visitors.open_scopes());
    }
    Replayer(*owned, context.names, visitors).Run(context.progress);
    return owned->summary;
  };
  return source;
}

}  // namespace gpuprof::reader::in_memory

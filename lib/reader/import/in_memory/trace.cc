#include "reader/import/in_memory/trace.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "reader/import/in_memory/order.h"
#include "reader/import/in_memory/repairs.h"
#include "reader/model/interval_player.h"
#include "reader/model/kway_merge.h"
#include "reader/model/launch_table.h"

namespace gpuprof::reader::loaded {
namespace {

using HostEvent = Trace::HostEvent;

// Where the file has GPU work, but no launch on a lane with scopes, a scope's
// GPU time is unknown and not zero.
bool CanJoinWorkToScopes(const Trace& trace) {
  if (!trace.summary.gpu_recorded) return false;
  if (trace.kernels.empty() && trace.copies.empty()) return true;
  absl::flat_hash_set<uint32_t> callers;
  for (const format::ApiCall& call : trace.calls) callers.insert(call.tid);
  return absl::c_any_of(trace.host, [&](const HostEvent& event) {
    return event.kind <= HostEvent::kRange && callers.contains(event.tid);
  });
}

// Tells a trace in the order that the model promises.
class Player {
 public:
  Player(const Trace& trace, const NameTable& names,
         const VisitorList& visitors)
      : trace_(trace),
        visitors_(visitors),
        intervals_(visitors, CanJoinWorkToScopes(trace)),
        launches_(names, visitors, [this](int64_t correlation) {
          for (const auto& add_up_to : joins_) add_up_to(correlation);
        }) {}

  void Play(Progress& progress) {
    AddTable(trace_.devices);
    AddTable(trace_.boards);
    for (const auto& [tid, name] : trace_.thread_names) {
      visitors_.Dispatch(&Visitor::OnThreadName, tid, name);
    }
    Feed(trace_.host, KWayMerge::kScopes, OrderOfHost,
         [this](const HostEvent& event) { Dispatch(event); });
    Feed(trace_.samples, KWayMerge::kScopes, kByStart,
         [this](const Trace::Sample& sample) {
           intervals_.Count(sample.counter, sample.tid, sample.span.start_ns,
                            sample.value);
         });
    AddTable(trace_.telemetry);
    ForEachTable(trace_, [this](const auto& records) { AddTable(records); });
    for (; feeds_.next_ns() != KWayMerge::kEnd; feeds_.Step()) {
      progress.Set(feeds_.next_ns() - trace_.first_ns,
                   trace_.summary.recorded_ns);
      intervals_.AdvanceTo(feeds_.next_ns());
    }
    intervals_.Finish(trace_.last_ns);
  }

 private:
  static constexpr auto kByStart = [](const auto& record) {
    return std::tuple(record.span.start_ns);
  };

  // `key` gives a tuple that begins with the time.
  template <typename Record, typename Key, typename Teller>
  void Feed(const std::deque<Record>& records, KWayMerge::Turn turn, Key key,
            Teller tell) {
    if (records.empty()) return;
    std::vector<uint32_t> order = OrderOf(records, key);
    const int64_t first_ns = std::get<0>(key(records[order.front()]));
    feeds_.Add(first_ns, turn,
               [&records, key, tell, order = std::move(order),
                next = size_t{0}]() mutable {
                 tell(records[order[next++]]);
                 return next < order.size()
                            ? std::get<0>(key(records[order[next]]))
                            : KWayMerge::kEnd;
               });
  }

  template <typename Records, typename Record = typename Records::value_type>
  void AddTable(const Records& records) {
    if constexpr (!format::Timed<Record>) {
      for (const Record& record : records) visitors_.DispatchRecord(record);
    } else if constexpr (std::is_same_v<Record, format::ApiCall>) {
      FeedJoined(records, KWayMerge::kCalls);
    } else if constexpr (format::IsGpuWork<Record>) {
      FeedJoined(records, KWayMerge::kWork);
    } else {
      Feed(records, KWayMerge::kOthers, kByStart,
           [this](const Record& record) { visitors_.DispatchRecord(record); });
    }
  }

  template <typename Record>
  void FeedJoined(const std::deque<Record>& records, KWayMerge::Turn turn) {
    Feed(records, turn, kByStart,
         [this](const Record& record) { launches_.Dispatch(record); });
    const auto id = [](const Record& record) {
      return record.span.correlation;
    };
    joins_.emplace_back([this, &records, id, order = OrderOf(records, id),
                         next = size_t{0}](int64_t correlation) mutable {
      while (next < order.size() && id(records[order[next]]) <= correlation) {
        const Record& record = records[order[next++]];
        if constexpr (std::is_same_v<Record, format::ApiCall>) {
          launches_.AddCall(record);
        } else {
          launches_.AddWork(record.span, record.place.device);
        }
      }
    });
  }

  void Dispatch(const HostEvent& event) {
    if (event.kind == HostEvent::kMark) {
      intervals_.Mark(event.name, event.tid, event.begin_ns);
      return;
    }
    if (event.kind == HostEvent::kStep) {
      intervals_.Step(event.tid, event.begin_ns);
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
    intervals_.Begin(interval);
  }

  const Trace& trace_;
  const VisitorList& visitors_;
  IntervalPlayer intervals_;
  LaunchTable launches_;
  KWayMerge feeds_;
  std::vector<std::function<void(int64_t)>> joins_;
};

}  // namespace

std::optional<format::Span> Trace::Cover(int64_t start_ns, int64_t duration_ns,
                                         int64_t correlation) {
  // Times since 1970 need 61 bits, and sums of them must not overflow.
  constexpr int64_t kMaxNs = int64_t{1} << 61;
  if (start_ns <= -kMaxNs || start_ns >= kMaxNs || duration_ns < 0 ||
      duration_ns >= kMaxNs / 16) {
    return std::nullopt;
  }
  first_ns = std::min(first_ns, start_ns);
  last_ns = std::max(last_ns, start_ns + duration_ns);
  return format::Span{start_ns, duration_ns, correlation};
}

uint32_t Trace::NewThread(uint32_t wanted) {
  while (wanted == 0 || !thread_names.try_emplace(wanted).second) {
    wanted = ++made_up_tid;
  }
  return wanted;
}

ProcessSource SourceOf(std::unique_ptr<Trace> trace, const Opening& opening) {
  ProcessSummary& summary = trace->summary;
  DropStrays(*trace);
  if (trace->empty()) trace->first_ns = trace->last_ns = 0;
  if (summary.file.empty()) summary.file = opening.path;
  summary.process.start_ns = trace->first_ns;
  summary.recorded_ns = trace->last_ns - trace->first_ns;
  summary.finished = summary.damage.ok();
  summary.gpu_recorded |= !trace->kernels.empty() || !trace->copies.empty();
  summary.process.communicates =
      absl::c_any_of(trace->kernels, [&](const format::Kernel& kernel) {
        return opening.names.IsNcclKernel(kernel.name);
      });
  // Without a base, only times that large count from 1970.
  constexpr int64_t kYear2001Ns = 1'000'000'000'000'000'000;
  ProcessSource source = {summary.process,
                          trace->base_ns != 0 || trace->first_ns > kYear2001Ns
                              ? format::ClockPair{0, trace->base_ns}
                              : format::ClockPair{trace->first_ns, 0}};
  source.read = [opening, kept = std::shared_ptr<Trace>(std::move(trace))](
                    const VisitorList& visitors) {
    LetTheLongerNest(kept->host);
    Player(*kept, opening.names, visitors).Play(opening.progress);
    return kept->summary;
  };
  return source;
}

}  // namespace gpuprof::reader::loaded

// NVTX events and CUDA calls, merged in time order.
#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "reader/interval_player.h"
#include "reader/launch_table.h"
#include "reader/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using sqlite::Rows;

enum NvtxType : uint32_t {
  kMark = 34,
  kThreadName = 39,
  kPushPop = 59,
  kStartEnd = 60,
  kDomainName = 75,
};

class HostReader {
 public:
  explicit HostReader(ProcessTables& tables)
      : tables_(tables),
        player_(tables.audience, tables.summary.gpu_recorded) {}

  void Read() {
    const std::string own = tables_.Where("globalTid");
    for (Rows row = tables_.database.Table(
             kNvtx, absl::StrCat(own, "AND eventType = ", kDomainName));
         !row.done(); row.Next()) {
      domains_[row.Get<int64_t>("domainId")] = TextOf(row);
    }
    work_ = QueryWork();
    Rows calls = QueryCalls();
    Rows events = tables_.database.Table(
        kNvtx, own + "ORDER BY start, end IS NOT NULL, end DESC");
    while (!calls.done() || !events.done()) {
      if (calls.done() ||
          (!events.done() && events.Find("start") <= calls.Find("start"))) {
        AddEvent(events);
        events.Next();
      } else {
        AddCall(calls);
        calls.Next();
      }
    }
    player_.Finish(tables_.last_ns);
    NameThreads();
  }

 private:
  // Classes 0 and 1 are CUPTI's records. Nsight Systems may wrap one of them in
  // a record of its own, which includes the time to take a backtrace.
  Rows QueryCalls() {
    const std::string own = tables_.Where("globalTid");
    return tables_.database.Table(
        kCalls, absl::StrCat(own,
                             "AND (eventClass <= 1 OR ifnull(correlationId, 0) "
                             "NOT IN (SELECT correlationId FROM ",
                             kCalls, " ", own,
                             "AND eventClass <= 1 AND correlationId > 0)) "
                             "ORDER BY start, end DESC"));
  }

  // Calls come in nearly this order, so little work has to wait for its call.
  Rows QueryWork() {
    std::vector<std::string> parts;
    for (const char* table : kGpuTables) {
      if (!tables_.database.Has(table)) continue;
      parts.push_back(
          absl::StrCat("SELECT correlationId, start, end, deviceId FROM ",
                       table, " ", tables_.Where("globalPid")));
    }
    return parts.empty()
               ? Rows()
               : tables_.database.Query(absl::StrJoin(parts, "UNION ALL ") +
                                        "ORDER BY 1");
  }

  std::string TextOf(const Rows& row) {
    const absl::string_view text = row.Text("text");
    return text.empty() ? tables_.String(row, "textId") : std::string(text);
  }

  NameId NameOf(const Rows& row) {
    const auto domain = domains_.find(row.Get<int64_t>("domainId"));
    return tables_.names.InternInDomain(
        domain == domains_.end() ? "nvtx" : domain->second, TextOf(row));
  }

  void AddEvent(const Rows& row) {
    const uint32_t type = row.Get("eventType");
    const uint32_t tid = LowId(row.Get<int64_t>("globalTid"));
    if (type == kThreadName) thread_names_[tid] = TextOf(row);
    if (type != kMark && type != kPushPop && type != kStartEnd) return;
    const auto start_ns = row.Get<int64_t>("start", INT64_MIN);
    const std::optional<int64_t> end_ns =
        type == kMark ? std::nullopt : row.Find("end");
    if (!ProcessTables::IsPossible(start_ns) ||
        (end_ns && !ProcessTables::SpanOf(row))) {
      ++tables_.summary.invalid_host_records;
      return;
    }
    thread_names_.try_emplace(tid);
    tables_.last_ns = std::max(tables_.last_ns, end_ns.value_or(start_ns));
    if (type != kMark) {
      player_.Begin({.name = NameOf(row),
                     .tid = tid,
                     .end_tid = LowId(row.Get<int64_t>("endGlobalTid", tid)),
                     .begin_ns = start_ns,
                     .end_ns = end_ns,
                     .nests = type == kPushPop});
      return;
    }
    player_.Instant(ThreadEvent::Kind::kMark, NameOf(row), tid, start_ns);
  }

  void AddCall(const Rows& row) {
    const std::optional<format::Span> span = ProcessTables::SpanOf(row);
    if (!span) {
      ++tables_.summary.invalid_host_records;
      return;
    }
    const format::Call call = {
        *span, tables_.names.InternCall(tables_.String(row, "nameId")),
        LowId(row.Get<int64_t>("globalTid")), row.Get("returnValue")};
    // A driver call inside a runtime call can share its id.
    format::Span& outer = latest_calls_[call.tid];
    if (span->correlation != 0 && span->correlation == outer.correlation &&
        span->end_ns() <= outer.end_ns()) {
      return;
    }
    outer = *span;
    thread_names_.try_emplace(call.tid);
    tables_.last_ns = std::max(tables_.last_ns, span->end_ns());

    for (; !work_.done() &&
           work_.Get<int64_t>("correlationId") <= span->correlation;
         work_.Next()) {
      if (const std::optional<format::Span> work =
              ProcessTables::SpanOf(work_)) {
        launches_.AddWork(work->correlation,
                          {work->start_ns, work->duration_ns,
                           work_.Get("deviceId", format::kNoId)});
      }
    }
    launches_.AddCall(call);
    const LaunchTable::Work launched =
        launches_.Take(call).value_or(LaunchTable::Work());
    player_.AdvanceTo(span->start_ns);
    tables_.audience.Tell(&Visitor::OnCall, call,
                          absl::MakeConstSpan(launched));
  }

  // Only those that did something; an NVTX name wins over the system's.
  void NameThreads() {
    for (Rows row =
             tables_.database.Table("ThreadNames", tables_.Where("globalTid"));
         !row.done(); row.Next()) {
      const auto known =
          thread_names_.find(LowId(row.Get<int64_t>("globalTid")));
      if (known != thread_names_.end() && known->second.empty()) {
        known->second = tables_.String(row, "nameId");
      }
    }
    for (const auto& [tid, name] : thread_names_) {
      tables_.audience.Tell(&Visitor::OnThreadName, tid, name);
    }
  }

  ProcessTables& tables_;
  IntervalPlayer player_;
  Rows work_;
  LaunchTable launches_;
  absl::flat_hash_map<int64_t, std::string> domains_;
  absl::flat_hash_map<uint32_t, std::string> thread_names_;
  absl::flat_hash_map<uint32_t, format::Span> latest_calls_;
};

}  // namespace

void ReadHost(ProcessTables& tables) { HostReader(tables).Read(); }

}  // namespace gpuprof::reader::nsys

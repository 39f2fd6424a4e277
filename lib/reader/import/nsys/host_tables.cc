// NVTX events, CUDA calls and the profiler's overhead.
#include <algorithm>

#include "reader/import/nsys/process_tables.h"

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

using Domains = absl::flat_hash_map<int64_t, std::string>;

std::string TextOf(ProcessTables& tables, const Rows& row) {
  const absl::string_view text = row.Text("text");
  return text.empty() ? tables.String(row, "textId") : std::string(text);
}

void TellNvtx(ProcessTables& tables, const Domains& domains, const Rows& row) {
  const uint32_t type = row.Get("eventType");
  const uint32_t tid = ThreadOf(row);
  if (type == kThreadName) tables.thread_names[tid] = TextOf(tables, row);
  if (type != kMark && type != kPushPop && type != kStartEnd) return;
  const auto start_ns = row.Get<int64_t>("start", INT64_MIN);
  const std::optional<int64_t> end_ns =
      type == kMark ? std::nullopt : row.Find("end");
  if (!ProcessTables::IsPossible(start_ns) ||
      (end_ns && !ProcessTables::SpanOf(row))) {
    ++tables.summary.invalid_host_records;
    return;
  }
  tables.NoteThread(tid, {start_ns, end_ns.value_or(start_ns) - start_ns});
  const auto domain = domains.find(row.Get<int64_t>("domainId"));
  const std::string text = TextOf(tables, row);
  const NameId name = tables.names.InternNvtx(
      domain == domains.end() ? "nvtx" : domain->second, text);
  if (type == kMark) return tables.intervals.Mark(name, tid, start_ns);
  tables.intervals.Begin(
      {.name = name,
       .tid = tid,
       .end_tid = LowId(row.Get<int64_t>("endGlobalTid", tid)),
       .begin_ns = start_ns,
       .end_ns = end_ns,
       .nests = type == kPushPop,
       .step = StepNumberIn(text)});
}

std::optional<format::ApiCall> CallOf(ProcessTables& tables, const Rows& row) {
  const std::optional<format::Span> span = ProcessTables::SpanOf(row);
  if (!span) return std::nullopt;
  return format::ApiCall{*span,
                         tables.names.InternCall(tables.String(row, "nameId")),
                         ThreadOf(row), row.Get("returnValue")};
}

// Classes 0 and 1 are CUPTI's records. Nsight Systems may wrap one of them in a
// record of its own, which includes the time to take a backtrace.
Rows Calls(ProcessTables& tables, absl::string_view order) {
  const std::string own = tables.Where("globalTid");
  return tables.database.Table(
      kCalls,
      absl::StrCat(own,
                   "AND (eventClass <= 1 OR ifnull(correlationId, 0) "
                   "NOT IN (SELECT correlationId FROM ",
                   kCalls, " ", own,
                   "AND eventClass <= 1 AND correlationId > 0)) ORDER BY ",
                   order));
}

void FeedCalls(ProcessTables& tables) {
  tables.Join(Calls(tables, "correlationId"), [&tables](const Rows& row) {
    if (const auto call = CallOf(tables, row)) tables.launches.AddCall(*call);
  });
  tables.Feed(Calls(tables, "start, end DESC"), KWayMerge::kCalls,
              [&tables](const Rows& row) {
                const std::optional<format::ApiCall> call = CallOf(tables, row);
                if (!call) {
                  ++tables.summary.invalid_host_records;
                  return;
                }
                tables.NoteThread(call->tid, call->span);
                tables.launches.Dispatch(*call);
              });
}

}  // namespace

void FeedHost(ProcessTables& tables) {
  const std::string own = tables.Where("globalTid");
  Domains domains;
  for (Rows row = tables.database.Table(
           kNvtx, absl::StrCat(own, "AND eventType = ", kDomainName));
       !row.done(); row.Next()) {
    domains[row.Get<int64_t>("domainId")] = TextOf(tables, row);
  }
  tables.Feed(tables.database.Table(
                  kNvtx, own + "ORDER BY start, end IS NOT NULL, end DESC"),
              KWayMerge::kScopes, [&tables, domains](const Rows& row) {
                TellNvtx(tables, domains, row);
              });
  FeedCalls(tables);
  tables.Feed(
      tables.database.Table("PROFILER_OVERHEAD", own + "ORDER BY start"),
      KWayMerge::kOthers, [&tables](const Rows& row) {
        if (const auto span = ProcessTables::SpanOf(row)) {
          tables.visitors.Dispatch(
              &Visitor::OnOverhead,
              format::Overhead{
                  *span, tables.names.Intern(tables.String(row, "nameId")),
                  ThreadOf(row), true});
        }
      });
}

}  // namespace gpuprof::reader::nsys

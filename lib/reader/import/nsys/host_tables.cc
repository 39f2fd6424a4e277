// Reads the host tables of an Nsight Systems export: NVTX events, CUDA API
// calls and the profiler's own overhead.
//
// The export is an SQLite file. ProcessTables (process_tables.h) holds the
// state of the process being read. This file registers queries with it. Their
// handlers run later, when ProcessTables merges all rows in time order. A
// push/pop range becomes a scope, which nests on its thread.

#include "reader/import/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using sqlite::Cursor;

// The values of NVTX_EVENTS.eventType.
enum NvtxType : uint32_t {
  kMark = 34,
  kThreadName = 39,
  kPushPop = 59,
  kStartEnd = 60,
  kDomainName = 75,
};

using Domains = absl::flat_hash_map<int64_t, std::string>;  // Names by id.

// An NVTX event's text is either inline or a registered string.
std::string ReadNvtxText(ProcessTables& tables, const Cursor& row) {
  const absl::string_view text = row.Text("text");
  return text.empty() ? tables.String(row, "textId") : std::string(text);
}

void DispatchNvtx(ProcessTables& tables, const Domains& domains,
                  const Cursor& row) {
  const uint32_t type = row.Get("eventType");
  const uint32_t tid = ReadTid(row);
  if (type == kThreadName) tables.thread_names[tid] = ReadNvtxText(tables, row);
  if (type != kMark && type != kPushPop && type != kStartEnd) return;
  const auto start_ns = row.Get<int64_t>("start", INT64_MIN);
  const std::optional<int64_t> end_ns =
      type == kMark ? std::nullopt : row.TryGet("end");
  if (!IsValidTime(start_ns) || (end_ns && !ReadSpan(row))) {
    ++tables.summary.invalid_host_records;
    return;
  }
  tables.CoverThread(tid, {start_ns, end_ns.value_or(start_ns) - start_ns});
  const auto domain = domains.find(row.Get<int64_t>("domainId"));
  const std::string text = ReadNvtxText(tables, row);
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
       .step = ParseStepNumber(text)});
}

std::optional<format::ApiCall> ReadCall(ProcessTables& tables,
                                        const Cursor& row) {
  const std::optional<format::Span> span = ReadSpan(row);
  if (!span) return std::nullopt;
  return format::ApiCall{*span,
                         tables.names.InternCall(tables.String(row, "nameId")),
                         ReadTid(row), row.Get("returnValue")};
}

// Selects the process's CUDA calls. The event classes 0 and 1 are CUPTI's
// records. Nsight Systems may add a second record of the same call, with
// another class and the same correlation id, whose duration includes the time
// to take a backtrace. Such duplicates are left out. `order` is the SQL that
// follows ORDER BY.
Cursor SelectCalls(ProcessTables& tables, absl::string_view order) {
  const std::string where = tables.Where("globalTid");
  return tables.database.Select(
      kCalls,
      absl::StrCat(where,
                   "AND (eventClass <= 1 OR ifnull(correlationId, 0) "
                   "NOT IN (SELECT correlationId FROM ",
                   kCalls, " ", where,
                   "AND eventClass <= 1 AND correlationId > 0)) ORDER BY ",
                   order));
}

// Registers the CUDA calls twice: by correlation id, so that GPU work finds its
// launch call, and by time, to dispatch them.
void AddCalls(ProcessTables& tables) {
  const auto add = [&tables](const Cursor& row) {
    if (const auto call = ReadCall(tables, row)) tables.launches.AddCall(*call);
  };
  tables.AddByCorrelation(SelectCalls(tables, "correlationId"), add);
  const auto dispatch = [&tables](const Cursor& row) {
    if (const auto call = ReadCall(tables, row)) {
      tables.CoverThread(call->tid, call->span);
      tables.launches.Dispatch(*call);
    } else {
      ++tables.summary.invalid_host_records;
    }
  };
  tables.AddByTime(SelectCalls(tables, "start, end DESC"), KWayMerge::kCalls,
                   dispatch);
}

}  // namespace

void AddHostTables(ProcessTables& tables) {
  const std::string where = tables.Where("globalTid");
  Domains domains;
  for (Cursor row = tables.database.Select(
           kNvtx, absl::StrCat(where, "AND eventType = ", kDomainName));
       !row.done(); row.Next()) {
    domains[row.Get<int64_t>("domainId")] = ReadNvtxText(tables, row);
  }
  // Of two ranges that start together, the outer one must come first. A range
  // that never ended is the outermost.
  tables.AddByTime(
      tables.database.Select(
          kNvtx, where + "ORDER BY start, end IS NOT NULL, end DESC"),
      KWayMerge::kScopes, [&tables, domains](const Cursor& row) {
        DispatchNvtx(tables, domains, row);
      });
  AddCalls(tables);
  const auto dispatch_overhead = [&tables](const Cursor& row) {
    const std::optional<format::Span> span = ReadSpan(row);
    if (!span) return;
    const NameId name = tables.names.Intern(tables.String(row, "nameId"));
    tables.visitors.Dispatch(&Visitor::OnOverhead,
                             format::Overhead{*span, name, ReadTid(row), true});
  };
  tables.AddByTime(tables.SelectByTime("PROFILER_OVERHEAD", "globalTid"),
                   KWayMerge::kOthers, dispatch_overhead);
}

}  // namespace gpuprof::reader::nsys

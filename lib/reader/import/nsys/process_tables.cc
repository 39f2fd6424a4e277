// Merges the sorted SQL queries for one process of an Nsight Systems export,
// and calls each query's row handler in order of start time. Queries that are
// sorted by correlation id are advanced on demand, to join API calls with their
// GPU work.
#include "reader/import/nsys/process_tables.h"

#include <memory>
#include <utility>

#include "absl/strings/match.h"

namespace gpuprof::reader::nsys {

using sqlite::Cursor;

ProcessTables::ProcessTables(sqlite::Database& export_file, int64_t process,
                             NameTable& job_names,
                             const VisitorList& visitor_list,
                             ProcessSummary& out)
    : database(export_file),
      global_process(process),
      names(job_names),
      visitors(visitor_list),
      summary(out),
      intervals(visitors, summary.gpu_recorded),
      launches(names, visitors, [this](int64_t correlation) {
        for (const auto& advance_to : joins) advance_to(correlation);
      }) {
  for (Cursor row = database.Select("ThreadNames", Where("globalTid"));
       !row.done(); row.Next()) {
    const std::string& name = String(row, "nameId");
    if (name.empty()) continue;
    system_names.try_emplace(ReadTid(row), names.Intern(name));
  }
}

void ProcessTables::AddByTime(Cursor rows, KWayMerge::Priority turn,
                              RowHandler handler) {
  // A row with an invalid time is handled at once, so that its handler can
  // count it as invalid.
  const auto time_of = [](const Cursor& row) {
    const auto start_ns = row.Get<int64_t>("start", INT64_MIN);
    return row.done()              ? KWayMerge::kEnd
           : IsValidTime(start_ns) ? start_ns
                                   : INT64_MIN;
  };
  const auto row = std::make_shared<Cursor>(std::move(rows));
  merge.Add(time_of(*row), turn, [row, time_of, handler = std::move(handler)] {
    handler(*row);
    row->Next();
    return time_of(*row);
  });
}

void ProcessTables::AddByCorrelation(Cursor rows, RowHandler handler) {
  joins.emplace_back([row = std::make_shared<Cursor>(std::move(rows)),
                      handler = std::move(handler)](int64_t correlation) {
    for (; !row->done() && row->Get<int64_t>("correlationId") <= correlation;
         row->Next()) {
      handler(*row);
    }
  });
}

NameId ProcessTables::ReadFunction(const Cursor& row,
                                   absl::string_view column) {
  const std::string symbol = String(row, column);
  return symbol.empty() || absl::StartsWith(symbol, "0x")
             ? names.Intern(UnknownFunction(String(row, "module")))
             : names.InternKernel(symbol);
}

void ProcessTables::DispatchAll(Progress& progress) {
  const auto duration_ns =
      database.Select("ANALYSIS_DETAILS").Get<int64_t>("duration");
  for (; merge.next_ns() != KWayMerge::kEnd; merge.DispatchNext()) {
    progress.Set(merge.next_ns(), duration_ns);
    intervals.AdvanceTo(merge.next_ns());
  }
  intervals.Finish(last_ns);
  for (const auto& [tid, name] : thread_names) {
    // An NVTX name takes precedence over the OS's name.
    const auto system = system_names.find(tid);
    const bool unnamed = name.empty() && system != system_names.end();
    visitors.Dispatch(&Visitor::OnThreadName, tid,
                      unnamed ? names[system->second] : name);
  }
}

}  // namespace gpuprof::reader::nsys

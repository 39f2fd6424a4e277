#include "reader/import/nsys/process_tables.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"

namespace gpuprof::reader::nsys {

using sqlite::Rows;

ProcessTables::ProcessTables(sqlite::Database& export_file, int64_t process,
                             NameTable& job_names, const VisitorList& listeners,
                             ProcessSummary& out)
    : database(export_file),
      global_process(process),
      names(job_names),
      visitors(listeners),
      summary(out),
      intervals(visitors, summary.gpu_recorded),
      launches(names, visitors, [this](int64_t correlation) {
        for (const auto& add_up_to : joins) add_up_to(correlation);
      }) {
  for (Rows row = database.Table("ThreadNames", Where("globalTid"));
       !row.done(); row.Next()) {
    const std::string& name = String(row, "nameId");
    if (name.empty()) continue;
    system_names.try_emplace(ThreadOf(row), names.Intern(name));
  }
}

void ProcessTables::Feed(Rows rows, KWayMerge::Turn turn,
                         std::function<void(const Rows&)> tell) {
  // A row with an impossible time is told at once, and so counted.
  const auto time_of = [](const Rows& row) {
    const auto start_ns = row.Get<int64_t>("start", INT64_MIN);
    return row.done()             ? KWayMerge::kEnd
           : IsPossible(start_ns) ? start_ns
                                  : INT64_MIN;
  };
  const auto row = std::make_shared<Rows>(std::move(rows));
  feeds.Add(time_of(*row), turn, [row, time_of, tell = std::move(tell)] {
    tell(*row);
    row->Next();
    return time_of(*row);
  });
}

void ProcessTables::Join(Rows rows, std::function<void(const Rows&)> add) {
  joins.emplace_back([row = std::make_shared<Rows>(std::move(rows)),
                      add = std::move(add)](int64_t correlation) {
    for (; !row->done() && row->Get<int64_t>("correlationId") <= correlation;
         row->Next()) {
      add(*row);
    }
  });
}

NameId ProcessTables::FunctionOf(const Rows& row, absl::string_view column) {
  const std::string symbol = String(row, column);
  return symbol.empty() || absl::StartsWith(symbol, "0x")
             ? names.Intern(UnnamedIn(String(row, "module")))
             : names.InternKernel(symbol);
}

void ProcessTables::Play(Progress& progress) {
  const auto duration_ns =
      database.Table("ANALYSIS_DETAILS").Get<int64_t>("duration");
  for (; feeds.next_ns() != KWayMerge::kEnd; feeds.Step()) {
    progress.Set(feeds.next_ns(), duration_ns);
    intervals.AdvanceTo(feeds.next_ns());
  }
  intervals.Finish(last_ns);
  for (const auto& [tid, name] : thread_names) {
    // An NVTX name wins over the system's.
    const auto system = system_names.find(tid);
    const bool unnamed = name.empty() && system != system_names.end();
    visitors.Dispatch(&Visitor::OnThreadName, tid,
                      unnamed ? names[system->second] : name);
  }
}

}  // namespace gpuprof::reader::nsys

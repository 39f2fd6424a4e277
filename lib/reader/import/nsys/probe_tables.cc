// Samples of the CPU, and calls of the C library.
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "common/format/probes.h"
#include "reader/import/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using sqlite::Rows;

// The other rows are notes on what was traced.
constexpr int kOsCallClass = 27;

// The export does not say whether a stack is whole.
bool BeginsAThread(absl::string_view function) {
  return function == "_start" || function == "RtlUserThreadStart" ||
         absl::EndsWith(function, "clone") ||
         absl::EndsWith(function, "clone3") || function == "thread_start";
}

void TellStack(ProcessTables& tables, const Rows& sampled) {
  const auto start_ns = sampled.Get<int64_t>("start", INT64_MIN);
  // Without cycles it only notes that the thread was scheduled.
  if (sampled.Get("cpuCycles", 1U) == 0) return;
  if (!ProcessTables::IsPossible(start_ns)) {
    ++tables.summary.invalid_host_records;
    return;
  }
  tables.Cover({start_ns});
  std::vector<format::Frame> frames;
  for (Rows row = tables.database.Table(
           "SAMPLING_CALLCHAINS",
           absl::StrCat("WHERE id = ", sampled.Get<int64_t>("id"),
                        " AND stackDepth < ", format::kMaxFrames,
                        " ORDER BY stackDepth DESC"));
       !row.done() && frames.size() < format::kMaxFrames; row.Next()) {
    if (row.Get("specialEntry") != 0) continue;
    frames.push_back({.caller = static_cast<uint32_t>(frames.size() - 1),
                      .function = tables.FunctionOf(row, "symbol")});
  }
  if (frames.empty()) {
    frames.push_back({.function = tables.names.Intern(UnnamedIn(""))});
  }
  format::StackSample sample = {
      .span = {start_ns},
      .tid = ThreadOf(sampled),
      .frame = static_cast<uint32_t>(frames.size() - 1),
      .cut = !BeginsAThread(tables.names[frames[0].function])};
  if (const auto named = tables.system_names.find(sample.tid);
      named != tables.system_names.end()) {
    sample.thread_name = named->second;
  }
  sample.frames =
      std::make_shared<std::vector<format::Frame>>(std::move(frames));
  tables.visitors.Dispatch(&Visitor::OnStackSample, sample);
}

}  // namespace

void FeedProbes(ProcessTables& tables) {
  const std::string own = tables.Where("globalTid");
  tables.Feed(tables.database.Table(kSamples, own + "ORDER BY start"),
              KWayMerge::kOthers,
              [&tables](const Rows& row) { TellStack(tables, row); });
  tables.Feed(
      tables.database.Table(kOsCalls,
                            absl::StrCat(own, "AND eventClass = ", kOsCallClass,
                                         " ORDER BY start")),
      KWayMerge::kOthers, [&tables](const Rows& row) {
        const std::optional<format::Span> span = ProcessTables::SpanOf(row);
        if (!span) {
          ++tables.summary.invalid_host_records;
          return;
        }
        tables.Cover(*span);
        tables.visitors.Dispatch(
            &Visitor::OnOsCall,
            format::OsCall{{span->start_ns, span->duration_ns},
                           tables.names.Intern(tables.String(row, "nameId")),
                           ThreadOf(row)});
      });
}

}  // namespace gpuprof::reader::nsys

// Reads the CPU stack samples and the OS runtime calls (calls of the C library)
// of an Nsight Systems export.
//
// The export is an SQLite file. ProcessTables (process_tables.h) holds the
// state of the process being read. This file registers queries with it. Their
// handlers run later, when ProcessTables merges all rows in time order.
#include <memory>
#include <vector>

#include "absl/strings/match.h"
#include "common/format/probes.h"
#include "reader/import/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using sqlite::Cursor;

// The eventClass of a call in OSRT_API. The other rows only describe what was
// traced.
constexpr int kOsCallClass = 27;

// The export does not say whether a stack was truncated, so a stack counts as
// complete if its outermost frame is a thread's entry point.
bool IsThreadEntry(absl::string_view function) {
  return function == "_start" || function == "RtlUserThreadStart" ||
         absl::EndsWith(function, "clone") ||
         absl::EndsWith(function, "clone3") || function == "thread_start";
}

void DispatchSample(ProcessTables& tables, const Cursor& sample_row) {
  const auto start_ns = sample_row.Get<int64_t>("start", INT64_MIN);
  // A row with zero cycles is a scheduling event and not a sample.
  if (sample_row.Get("cpuCycles", 1U) == 0) return;
  if (!IsValidTime(start_ns)) {
    ++tables.summary.invalid_host_records;
    return;
  }
  tables.Cover({start_ns});
  // Outermost first. Each frame's caller is the previous frame; for the first,
  // the index wraps around to kNoId.
  std::vector<format::Frame> frames;
  for (Cursor row = tables.database.Select(
           "SAMPLING_CALLCHAINS",
           absl::StrCat("WHERE id = ", sample_row.Get<int64_t>("id"),
                        " AND stackDepth < ", format::kMaxFrames,
                        " ORDER BY stackDepth DESC"));
       !row.done() && frames.size() < format::kMaxFrames; row.Next()) {
    // A special entry is a placeholder in the stack, and not a function.
    if (row.Get("specialEntry") != 0) continue;
    frames.push_back({.caller = static_cast<uint32_t>(frames.size() - 1),
                      .function = tables.ReadFunction(row, "symbol")});
  }
  if (frames.empty()) {
    frames.push_back({.function = tables.names.Intern(UnknownFunction(""))});
  }
  format::StackSample sample = {
      .span = {start_ns},
      .tid = ReadTid(sample_row),
      .frame = static_cast<uint32_t>(frames.size() - 1),
      .cut = !IsThreadEntry(tables.names[frames[0].function])};
  if (const auto found = tables.system_names.find(sample.tid);
      found != tables.system_names.end()) {
    sample.thread_name = found->second;
  }
  sample.frames =
      std::make_shared<std::vector<format::Frame>>(std::move(frames));
  tables.visitors.Dispatch(&Visitor::OnStackSample, sample);
}

}  // namespace

void AddCpuSampleAndOsCallTables(ProcessTables& tables) {
  tables.AddByTime(
      tables.SelectByTime(kSamples, "globalTid"), KWayMerge::kOthers,
      [&tables](const Cursor& row) { DispatchSample(tables, row); });
  const auto dispatch_call = [&tables](const Cursor& row) {
    const std::optional<format::Span> span = ReadSpan(row);
    if (!span) {
      ++tables.summary.invalid_host_records;
      return;
    }
    tables.Cover(*span);
    const NameId name = tables.names.Intern(tables.String(row, "nameId"));
    const format::OsCall call = {
        {span->start_ns, span->duration_ns}, name, ReadTid(row)};
    tables.visitors.Dispatch(&Visitor::OnOsCall, call);
  };
  const std::string clauses =
      absl::StrCat(tables.Where("globalTid"), "AND eventClass = ", kOsCallClass,
                   " ORDER BY start");
  tables.AddByTime(tables.database.Select(kOsCalls, clauses),
                   KWayMerge::kOthers, dispatch_call);
}

}  // namespace gpuprof::reader::nsys

#include "output/html/job_page.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_join.h"
#include "analysis/advice/advice.h"
#include "analysis/advice/bottleneck.h"
#include "analysis/timeline/job_axis.h"
#include "analysis/util/format_units.h"
#include "analysis/warnings/warnings.h"
#include "output/html/heat_maps.h"
#include "output/html/page.h"
#include "output/html/time_series.h"
#include "output/html/timeline.h"
#include "output/table/visible_cells.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;
using analysis::Table;

constexpr size_t kMaxPageBytes = 9'000'000;
constexpr size_t kMaxProcessesDrawn = 64;
constexpr size_t kMaxOnRoofline = 60;

// Each is halved until the page is small enough.
struct Room {
  size_t rows = 1000;
  size_t nodes = 8000;
  size_t ends = 512;
};

struct Drawings final : analysis::SliceSink {
  explicit Drawings(const analysis::JobAxis& axis)
      : timeline(axis.first_ns), courses(axis.first_ns, axis.last_ns) {}

  void BeginProcess(const analysis::SlicedProcess& begun) override {
    process = &begun;
  }
  void Add(const Slice& slice, analysis::Exchanges exchanges) override {
    if (slice.kind == Slice::kCounter &&
        process->names.SetsStepNumber(slice.name)) {
      return;
    }
    slice.lane.has_values() ? courses.AddValue(*process, slice)
                            : timeline.Add(*process, slice, exchanges);
  }
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    timeline.EndProcess(*process);
    courses.EndProcess(*process);
  }

  const analysis::SlicedProcess* process = nullptr;
  Timeline timeline;
  TimeSeries courses;
};

absl::Status Draw(const analysis::JobAxis& axis, Drawings& drawings) {
  return axis.Play([&drawings](analysis::ProcessContext& context, size_t index,
                               int64_t offset_ns) {
    context.Use<analysis::GpuUse>().Subscribe(
        [&drawings, index, offset_ns](uint32_t device, int64_t from_ns,
                                      int64_t to_ns,
                                      analysis::Running running) {
          drawings.courses.AddUse(index, device, from_ns + offset_ns,
                                  to_ns + offset_ns, running);
        });
    return std::make_unique<analysis::Slicer>(context, index, offset_ns,
                                              drawings);
  });
}

// Returns how many it has left out.
size_t KeepFirstProcesses(analysis::JobAxis& axis) {
  std::vector<analysis::JobAxis::Placement> kept;
  size_t with_events = 0;
  for (const analysis::JobAxis::Placement& placed : axis.processes) {
    if (!placed.process.totals_only && ++with_events <= kMaxProcessesDrawn) {
      kept.push_back(placed);
    }
  }
  if (kept.empty()) return 0;
  return std::exchange(axis.processes, kept).size() - kept.size();
}

std::string JsonOf(const analysis::Bottleneck& bound) {
  return json::Object()
      .Add("whole", PageText(bound.whole))
      .Add("parts", json::Array(bound.parts,
                                [](const analysis::Bottleneck::Part& part) {
                                  return json::Object()
                                      .AddText("kind", part.kind)
                                      .Add("label", PageText(part.label))
                                      .Add("ns", analysis::DecimalText(part.ns))
                                      .str();
                                }))
      .str();
}

// A node is its depth, its name, and then its cells of `keys`.
std::string FlameOf(const Table& tree, size_t most_nodes,
                    std::initializer_list<const char*> keys) {
  const std::string nodes =
      json::Array(RowsToShow(tree, most_nodes), [&](size_t place) {
        const analysis::Row& row = tree.rows[place];
        std::vector cells = {json::Of(tree.CellIn(row, "depth")),
                             PageText(tree.TextIn(row, "name"))};
        for (const char* key : keys) {
          cells.push_back(json::Of(tree.CellIn(row, key)));
        }
        return json::Array(cells);
      });
  return json::Object()
      .Add("nodes", nodes)
      .Add("allNodes", tree.rows.size())
      .str();
}

std::string Narrowing(const reader::JobRequest& job,
                      const analysis::Filter& filter) {
  std::vector<std::string> parts;
  if (!job.ranks.empty()) {
    parts.push_back("rank " + absl::StrJoin(job.ranks, ", "));
  }
  if (!filter.devices.empty()) {
    parts.push_back("GPU " + absl::StrJoin(filter.devices, ", "));
  }
  if (filter.from_ns) {
    parts.push_back("from " + analysis::Time(*filter.from_ns));
  }
  if (filter.to_ns) parts.push_back("until " + analysis::Time(*filter.to_ns));
  return absl::StrJoin(parts, "; ");
}

void AddTables(const analysis::Stats& stats, const Room& room,
               json::Object& data) {
  std::vector<std::string> tables;
  for (const Table& table : stats.tables) {
    if (!table.rows.empty() && !table.redundant && !table.is_tree &&
        table.report != "efficiency" && table.report != "activity") {
      tables.push_back(PageTable(table, room.rows));
    }
  }
  data.Add("tables", json::Array(tables))
      .Add("matrices", json::Array(analysis::Join(
                           {HeatMapsOf(stats["matrix"], room.ends),
                            HeatMapsOf(stats["matrix-nodes"], room.ends)})))
      .Add("flame", FlameOf(stats["tree"], room.nodes,
                            {"count", "total_ns", "self_ns", "gpu_ns"}))
      .Add("sampleFlame", FlameOf(stats["samples-tree"], room.nodes,
                                  {"total_samples", "self_samples"}))
      .Add("roofline", PageRows(stats["roofline"], kMaxOnRoofline))
      .Add("activity", PageRows(stats["activity"], room.nodes))
      .Add("efficiency", PageRows(stats["efficiency"], 0))
      .Add("efficiencyNotes", json::Array(stats["efficiency"].notes, PageText))
      .Add("gpus", PageRows(stats["devices"], 0))
      .Add("loads", PageRows(stats["ranks"], 0))
      .Add("waits", PageRows(stats["waits-ranks"], 0));
}

std::vector<const analysis::ReportKind*> ReportsOfPage() {
  constexpr absl::string_view kAlso[] = {
      "idle-scopes",   "waits-ranks",  "mpi-sizes",     "links",
      "energy-scopes", "samples-tree", "samples-lines", "samples-scopes",
      "os-scopes",     "metrics"};
  std::vector<const analysis::ReportKind*> reports;
  for (const analysis::ReportKind* kind : analysis::AllReports()) {
    const bool also = absl::c_linear_search(kAlso, kind->name);
    if ((kind->by_default || also) && kind->name != "utilization") {
      reports.push_back(kind);
    }
  }
  return reports;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> WriteJobPage(
    const reader::JobRequest& job, const analysis::Filter& filter,
    const std::filesystem::path& path) {
  // The first pass computes all figures, and the extent of the timeline.
  std::optional<analysis::AnalysisPass> pass(std::in_place, job, filter);
  const auto reports = ReportsOfPage();
  const auto finish_reports = AddReports(*pass, reports, reports.size());
  const auto finish_advice = AddAdvice(*pass);
  const auto finish_bottleneck = analysis::Bottleneck::AddTo(*pass);
  const auto finish_axis = analysis::JobAxis::AddTo(*pass);
  if (absl::Status status = pass->Run(); !status.ok()) return status;
  const analysis::Stats stats = finish_reports();
  const analysis::Advice advice = finish_advice();
  const analysis::Bottleneck bound = finish_bottleneck(stats);
  analysis::JobAxis axis = finish_axis();
  pass.reset();  // Frees its memory before the second pass draws the timeline.

  const size_t processes = axis.processes.size();
  const size_t undrawn = KeepFirstProcesses(axis);
  Drawings drawings(axis);
  if (absl::Status status = Draw(axis, drawings); !status.ok()) return status;

  std::vector<std::string> warnings = stats.warnings;
  analysis::AddNewWarnings(advice.warnings, warnings);
  analysis::AddNewWarnings(axis.warnings, warnings);
  json::Object head = PageHead(job.paths, warnings);
  head.Add("headline", PageText(bound.sentence))
      .Add("split", JsonOf(bound))
      .Add("advice", advice.has_verdict || !advice.findings.rows.empty()
                         ? PageRows(advice.findings, 0)
                         : "null")
      .Add("narrowing", PageText(Narrowing(job, filter)))
      .Add("axis", json::Object()
                       .Add("first", axis.first_ns)
                       .Add("span", axis.last_ns - axis.first_ns)
                       .Add("processes", processes)
                       .Add("undrawn", undrawn)
                       .Add("clock", PageText(axis.clock_note))
                       .str());
  if (!drawings.courses.empty()) head.Add("courses", drawings.courses.Json());
  for (Room room;; room = {room.rows / 2, room.nodes / 2, room.ends / 2}) {
    json::Object data = head;
    AddTables(stats, room, data);
    const std::string page =
        PageOf(data.Add("timeline", drawings.timeline.Json()));
    if (page.size() > kMaxPageBytes && room.ends > 16) {
      drawings.timeline.ReduceTo(drawings.timeline.items() / 2);
      continue;
    }
    if (absl::Status status = WritePage(page, path); !status.ok()) {
      return status;
    }
    return warnings;
  }
}

}  // namespace gpuprof::output

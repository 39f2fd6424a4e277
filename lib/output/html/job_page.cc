// Builds the HTML page of `gpuprof report`. It reads the job in several passes
// (for the reports and advice, the heat map of steps, and the timeline),
// encodes the results as JSON, and reduces the detail if the page would exceed
// kMaxPageBytes.
#include "output/html/job_page.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "analysis/advice/advice.h"
#include "analysis/advice/bottleneck.h"
#include "analysis/framework/tree_rows.h"
#include "analysis/timeline/job_axis.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/format_units.h"
#include "analysis/warnings/warnings.h"
#include "output/html/heat_maps.h"
#include "output/html/page.h"
#include "output/html/step_map.h"
#include "output/html/time_series.h"
#include "output/html/timeline.h"
#include "output/table/visible_cells.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;
using analysis::Table;

constexpr size_t kMaxPageBytes = 9'000'000;
constexpr size_t kMaxTimelineProcesses = 64;
constexpr size_t kMaxRooflineKernels = 60;

// These limits are halved until the page is at most kMaxPageBytes long.
struct Limits {
  // The rows of each table.
  size_t rows = 1000;
  // The nodes of each flame graph, and the rows of the report "activity".
  size_t nodes = 8000;
  // The rows, and also the columns, of each heat map of traffic.
  size_t endpoints = 512;
  // The cells of all heat maps of ranks by steps together.
  size_t step_cells = 400'000;
};

// Receives the slices (timeline events; see analysis/timeline/slice.h). Routes
// the samples of counters (named values, such as a loss) and of memory use to
// the time series, and all other slices to the timeline.
struct PageSink final : analysis::SliceSink {
  PageSink(const analysis::JobAxis& axis, Timeline& target)
      : timeline(target), series(axis.first_ns, axis.last_ns) {}

  void BeginProcess(const analysis::SlicedProcess& current) override {
    process = &current;
  }
  void Add(const Slice& slice, analysis::CommEvents comm_events) override {
    // A program records the counter "next step" only to set the number of its
    // next iteration, so that counter is not a measurement.
    if (slice.kind == Slice::kCounter &&
        process->names.DescribesSteps(slice.name)) {
      return;
    }
    if (slice.track.has_values()) return series.AddValue(*process, slice);
    timeline.Add(*process, slice, comm_events,
                 slice.is_gpu_work() ? host->launch_site() : analysis::Site());
  }
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    timeline.EndProcess(*process);
    series.EndProcess(*process);
  }

  const analysis::SlicedProcess* process = nullptr;
  const analysis::HostTracker* host = nullptr;  // That of `process`.
  Timeline& timeline;
  TimeSeries series;
};

// Reads the processes of `axis` (the job's common time axis, with each
// process's offset on it) a second time, into `sink`. `sink` receives the
// slices, and sink.series also each GPU's busy and idle intervals. `offset_ns`
// shifts a process's times to the job's common time axis.
absl::Status CollectSlices(const analysis::JobAxis& axis, PageSink& sink) {
  return axis.ReadSlices([&sink](analysis::ProcessContext& context,
                                 size_t index, int64_t offset_ns) {
    sink.host = &context.Use<analysis::HostTracker>();
    context.Use<analysis::GpuUse>().Subscribe(
        [&sink, index, offset_ns](uint32_t device, int64_t from_ns,
                                  int64_t to_ns, analysis::WorkKinds running) {
          sink.series.AddUtilization(index, device, from_ns + offset_ns,
                                     to_ns + offset_ns, running);
        });
    return std::make_unique<analysis::Slicer>(context, index, offset_ns, sink);
  });
}

// Reduces `axis` to the first kMaxTimelineProcesses processes that have events.
// A totals-only rank stores sums instead of events, so it has nothing to draw.
// If all ranks are totals-only, `axis` is unchanged. Returns the number of
// processes that were removed.
size_t KeepFirstProcesses(analysis::JobAxis& axis) {
  std::vector<analysis::JobAxis::Placement> kept;
  size_t with_events = 0;
  for (const analysis::JobAxis::Placement& placement : axis.processes) {
    if (!placement.process.totals_only &&
        ++with_events <= kMaxTimelineProcesses) {
      kept.push_back(placement);
    }
  }
  if (kept.empty()) return 0;
  return std::exchange(axis.processes, kept).size() - kept.size();
}

// Encodes the breakdown of time that the summary shows as a stacked bar.
json::Encoded EncodeBreakdown(const analysis::Bottleneck& bottleneck) {
  const auto encode_part = [](const analysis::Bottleneck::Part& part) {
    return json::Object()
        .Add("kind", part.kind)
        .Add("label", PageText(part.label))
        .Add("ns", part.ns)
        .Finish();
  };
  return json::Object()
      .Add("totalLabel", PageText(bottleneck.whole))
      .Add("parts", json::Array(bottleneck.parts, encode_part))
      .Add("classes", json::Array(bottleneck.classes, encode_part))
      .Finish();
}

// Encodes a tree for page/flame.js. The nodes are in depth-first order. Each is
// an array of its depth, its name, and its cells in the columns `keys`.
json::Encoded EncodeFlameGraph(const Table& tree, size_t max_nodes,
                               std::initializer_list<const char*> keys) {
  const auto encode_node = [&](size_t index) {
    const analysis::Row& row = tree.rows[index];
    analysis::Row cells = {tree.CellIn(row, "depth"),
                           PageText(tree.TextIn(row, "name"))};
    for (const char* key : keys) cells.push_back(tree.CellIn(row, key));
    return cells;
  };
  std::vector<size_t> shown = RowsToShow(tree, max_nodes);
  std::erase_if(shown, [&](size_t index) {
    return tree.TextIn(tree.rows[index], "name") == analysis::kOtherCallPaths;
  });
  return json::Object()
      .Add("nodes", json::Array(shown, encode_node))
      .Add("totalNodes", tree.rows.size())
      .Finish();
}

// Returns text such as "rank 0, 1; from 2.00 s", or "" if nothing is filtered
// out.
std::string DescribeFilter(const reader::JobRequest& job,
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

// Adds the tables, and the charts that are drawn from reports, to `data`.
void AddTables(const analysis::Stats& stats, const Limits& limits,
               json::Object& data) {
  std::vector<json::Encoded> tables;
  // Reports that are trees, and the reports "efficiency" and "activity", are
  // shown only as charts. A table with `is_redundant` set is left out because
  // it repeats what others show. The metadata is always shown.
  for (const Table& table : stats.tables) {
    if (!table.rows.empty() &&
        (!table.is_redundant || table.report == "metadata") && !table.is_tree &&
        table.report != "efficiency" && table.report != "activity") {
      tables.push_back(PageTable(table, limits.rows));
    }
  }
  data.Add("tables", tables)
      .Add("matrices",
           analysis::Join(
               {EncodeHeatMaps(stats["matrix"], limits.endpoints),
                EncodeHeatMaps(stats["matrix-nodes"], limits.endpoints)}))
      .Add("flame",
           EncodeFlameGraph(stats["tree"], limits.nodes,
                            {"count", "total_ns", "self_ns", "gpu_ns"}))
      .Add("sampleFlame", EncodeFlameGraph(stats["samples-tree"], limits.nodes,
                                           {"total_samples", "self_samples"}))
      .Add("roofline", PageRows(stats["roofline"], kMaxRooflineKernels))
      .Add("activity", PageRows(stats["activity"], limits.nodes))
      .Add("efficiency", PageRows(stats["efficiency"], 0))
      .Add("efficiencyNotes", json::Array(stats["efficiency"].notes, PageText))
      .Add("gpus", PageRows(stats["devices"], 0))
      .Add("ranks", PageRows(stats["ranks"], 0))
      .Add("waits", PageRows(stats["waits-ranks"], 0));
}

// Returns the default reports plus those in kExtra, but without the report
// "utilization", which the charts over time replace.
std::vector<const analysis::ReportKind*> PageReports() {
  constexpr absl::string_view kExtra[] = {
      "idle-scopes",   "waits-ranks",  "mpi-sizes",       "links",
      "energy-scopes", "samples-tree", "samples-lines",   "samples-scopes",
      "os-scopes",     "metrics",      "requests-slowest"};
  std::vector<const analysis::ReportKind*> reports;
  for (const analysis::ReportKind* kind : analysis::AllReports()) {
    const bool is_extra = absl::c_linear_search(kExtra, kind->name);
    if ((kind->by_default || is_extra) && kind->name != "utilization") {
      reports.push_back(kind);
    }
  }
  return reports;
}

// Reads the job for the heat map of ranks by steps. `layout` has the rows and
// columns for the steps that the program marked. If `step_scope` is not empty,
// the instances of that scope are used as the steps instead. Returns nullopt if
// fewer than two ranks have steps.
absl::StatusOr<std::optional<analysis::StepGrid>> ReadSteps(
    const reader::JobRequest& job, analysis::Filter filter,
    const std::string& step_scope, analysis::GridLayout layout,
    const Table& scopes) {
  if (!step_scope.empty()) {
    filter.scope = step_scope;
    analysis::AnalysisPass pass(job, filter);
    const auto index = pass.Add<analysis::StepIndex>();
    if (absl::Status status = pass.Run(); !status.ok()) return status;
    layout = StepMapLayout(*index);
  }
  if (layout.ranks.blocks.empty()) return std::nullopt;
  return ReadStepMap(job, filter, std::move(layout), scopes);
}

}  // namespace

absl::StatusOr<JobPage> BuildJobPage(const reader::JobRequest& job,
                                     const analysis::Filter& filter,
                                     const std::string& step_scope,
                                     std::optional<uint32_t> served_version) {
  // The first pass computes all reports, and the extent of the timeline.
  std::optional<analysis::AnalysisPass> pass(std::in_place, job, filter);
  const auto reports = PageReports();
  // Each of these adds analyzers to the pass, and returns a function that gives
  // their result after the pass has run.
  const auto finish_reports = AddReports(*pass, reports, reports.size());
  const auto finish_advice = AddAdvice(*pass);
  const auto finish_bottleneck = analysis::Bottleneck::AddTo(*pass);
  const auto finish_axis = analysis::JobAxis::AddTo(*pass);
  const auto step_index = pass->Add<analysis::StepIndex>();
  if (absl::Status failure = pass->Run(); !failure.ok()) return failure;
  const analysis::Stats stats = finish_reports();
  const analysis::Advice advice = finish_advice();
  const analysis::Bottleneck bottleneck = finish_bottleneck(stats);
  analysis::JobAxis axis = finish_axis();
  const analysis::GridLayout layout = StepMapLayout(*step_index);
  pass.reset();  // Frees its memory before the further passes.

  const Table& scopes = stats["scopes-ranks"];
  const auto steps = ReadSteps(job, filter, step_scope, layout, scopes);
  if (!steps.ok()) return steps.status();
  const std::optional<analysis::StepGrid>& step_grid = *steps;

  JobPage page = {.axis = axis,
                  .timeline = std::make_unique<Timeline>(
                      axis.first_ns, served_version.has_value())};
  const size_t processes = axis.processes.size();
  const size_t omitted = KeepFirstProcesses(axis);
  PageSink sink(axis, *page.timeline);
  absl::Status status = CollectSlices(axis, sink);
  status.Update(sink.timeline.status());
  if (!status.ok()) return status;

  std::vector<std::string>& warnings = page.warnings = stats.warnings;
  analysis::AddNewWarnings(advice.warnings, warnings);
  analysis::AddNewWarnings(axis.warnings, warnings);
  if (!step_scope.empty() && !step_grid) {
    warnings.emplace_back(
        "there is no heat map of steps, because fewer than two ranks finished "
        "the scope that --scope names");
  }
  const bool has_advice =
      advice.has_assessment || !advice.findings.rows.empty();
  // Render the page. While it is too large, halve the limits and the timeline
  // and try again. After five halvings, write it whatever its size.
  for (Limits limits;; limits = {limits.rows / 2, limits.nodes / 2,
                                 limits.endpoints / 2, limits.step_cells / 2}) {
    json::Object data;
    data.Add("headline", PageText(bottleneck.sentence))
        .Add("breakdown", EncodeBreakdown(bottleneck))
        .Add("filter", PageText(DescribeFilter(job, filter)))
        .Add("timeline", sink.timeline.Encode())
        .Add("axis", json::Object()
                         .Add("firstNs", axis.first_ns)
                         .Add("spanNs", axis.last_ns - axis.first_ns)
                         .Add("processes", processes)
                         .Add("omittedProcesses", omitted)
                         .Add("clockNote", PageText(axis.clock_note))
                         .Finish());
    if (has_advice) data.Add("advice", PageRows(advice.findings, 0));
    if (!sink.series.empty()) data.Add("timeSeries", sink.series.Encode());
    if (step_grid) {
      data.Add("stepMap",
               EncodeStepMap(*step_grid, scopes.rows.size(), limits.step_cells))
          .Add("stepScope", PageText(step_scope));
    }
    AddTables(stats, limits, data);
    if (served_version) data.Add("servedVersion", *served_version);
    page.html =
        RenderPage(job.paths, warnings, data, served_version.has_value());
    if (page.html.size() <= kMaxPageBytes || limits.endpoints <= 16) {
      return page;
    }
    sink.timeline.ReduceTo(sink.timeline.item_count() / 2);
  }
}

}  // namespace gpuprof::output

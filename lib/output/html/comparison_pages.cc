// Writes the HTML pages of `gpuprof diff` and `gpuprof scaling`, by encoding
// their tables as the JSON data from which page/comparisons.js draws the
// charts.
#include "output/html/comparison_pages.h"

#include "output/html/page.h"

namespace gpuprof::output {
namespace {

constexpr size_t kMaxTableRows = 2000;
constexpr size_t kMaxChartRows = 24;

}  // namespace

absl::Status WriteDiffPage(const analysis::DiffRequest& request,
                           const analysis::Diff& diff,
                           const std::filesystem::path& path) {
  std::vector tables = {PageTable(diff.table, kMaxTableRows)};
  for (const analysis::Table* table : {&diff.metrics, &diff.metadata}) {
    if (!table->rows.empty()) {
      tables.push_back(PageTable(*table, kMaxTableRows));
    }
  }
  json::Object data;
  data.Add("headline", PageText(diff.table.title + "."))
      .Add("failures", json::Array(diff.failures, PageText))
      .Add("tooNoisy", json::Array(diff.too_noisy, PageText))
      .Add("diff", PageRows(diff.table, kMaxChartRows))
      .Add("tables", tables);
  const auto inputs = analysis::Join({request.before, request.after});
  return WritePage(RenderPage(inputs, diff.warnings, data), path);
}

absl::Status WriteScalingPage(const std::vector<std::string>& runs,
                              const analysis::Scaling& scaling,
                              const std::filesystem::path& path) {
  json::Object charts;
  charts.Add("runs", PageRows(scaling.runs, 0))
      .Add("scopes", PageRows(scaling.scopes, kMaxChartRows))
      .Add("times", PageRows(scaling.scope_times, 0))
      .Add("weak", scaling.weak);
  std::vector tables = {PageTable(scaling.runs, 0)};
  if (!scaling.scopes.rows.empty()) {
    tables.push_back(PageTable(scaling.scopes, kMaxTableRows));
  }
  json::Object data;
  data.Add("headline", PageText(scaling.runs.title + "."))
      .Add("scaling", charts.Finish())
      .Add("tables", tables);
  return WritePage(RenderPage(runs, scaling.warnings, data), path);
}

}  // namespace gpuprof::output

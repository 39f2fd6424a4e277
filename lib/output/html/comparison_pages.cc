#include "output/html/comparison_pages.h"

#include "output/html/page.h"

namespace gpuprof::output {
namespace {

constexpr size_t kMaxRows = 2000;
constexpr size_t kMaxDrawn = 24;

}  // namespace

absl::Status WriteDiffPage(const analysis::DiffRequest& request,
                           const analysis::Diff& diff,
                           const std::filesystem::path& path) {
  std::vector tables = {PageTable(diff.table, kMaxRows)};
  if (!diff.metrics.rows.empty()) {
    tables.push_back(PageTable(diff.metrics, kMaxRows));
  }
  return WritePage(
      PageOf(PageHead(analysis::Join({request.before, request.after}),
                      diff.warnings)
                 .Add("headline", PageText(diff.table.title + "."))
                 .Add("failures", json::Array(diff.failures, PageText))
                 .Add("too_noisy", json::Array(diff.too_noisy, PageText))
                 .Add("diff", PageRows(diff.table, kMaxDrawn))
                 .Add("tables", json::Array(tables))),
      path);
}

absl::Status WriteScalingPage(const std::vector<std::string>& runs,
                              const analysis::Scaling& scaling,
                              const std::filesystem::path& path) {
  const json::Object plots =
      json::Object()
          .Add("runs", PageRows(scaling.runs, 0))
          .Add("scopes", PageRows(scaling.scopes, kMaxDrawn))
          .Add("times", PageRows(scaling.scope_times, 0))
          .Add("weak", json::Of(scaling.weak));
  std::vector<std::string> tables = {PageTable(scaling.runs, 0)};
  if (!scaling.scopes.rows.empty()) {
    tables.push_back(PageTable(scaling.scopes, kMaxRows));
  }
  return WritePage(
      PageOf(PageHead(runs, scaling.warnings)
                 .Add("headline", PageText(scaling.runs.title + "."))
                 .Add("scaling", plots.str())
                 .Add("tables", json::Array(tables))),
      path);
}

}  // namespace gpuprof::output

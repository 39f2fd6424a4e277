#include "analysis/compare/diff.h"

#include <cmath>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tools/cli/choices.h"
#include "tools/cli/job_options.h"
#include "tools/cli/output_file.h"
#include "output/html/comparison_pages.h"
#include "output/text/escape.h"

namespace gpuprof::cli {
namespace {

constexpr size_t kReasonsNamed = 10;

struct DiffArguments {
  JobOptions options;
  OutputOptions page;
  analysis::DiffRequest request;
  std::string before;
  std::string after;
};

double ParsePercent(const std::string& given) {
  absl::string_view text = given;
  double percent = 0;
  if (!absl::ConsumeSuffix(&text, "%") || !absl::SimpleAtod(text, &percent) ||
      !std::isfinite(percent) || percent < 0) {
    throw CLI::ValidationError(
        "--fail-above", "\"" + given + "\" is not a percentage, such as 5%");
  }
  return percent / 100;
}

void PrintReasons(absl::string_view verdict,
                  const std::vector<std::string>& reasons) {
  for (size_t i = 0; i < std::min(reasons.size(), kReasonsNamed); ++i) {
    Say(absl::StrCat(verdict, ": ",
                     output::FitEnds(output::Printable(reasons[i]), 200)));
  }
  if (reasons.size() > kReasonsNamed) {
    Say(absl::StrCat(verdict, ": ", reasons.size() - kReasonsNamed, " more"));
  }
}

ExitStatus RunDiff(const DiffArguments& arguments) {
  analysis::DiffRequest request = arguments.request;
  request.job = arguments.options.job;
  request.filter = arguments.options.filter;
  request.before.insert(request.before.begin(), arguments.before);
  request.after.insert(request.after.begin(), arguments.after);
  const absl::StatusOr<analysis::Diff> diff = analysis::ComputeDiff(request);
  if (!diff.ok()) return Fail(diff.status());
  std::vector tables = {diff->table};
  if (!diff->metrics.rows.empty()) tables.push_back(diff->metrics);
  PrintTables(tables, arguments.options.tables);
  PrintWarnings(diff->warnings);
  PrintReasons("failed", diff->failures);
  PrintReasons("too noisy to judge", diff->too_noisy);
  if (!diff->too_noisy.empty()) {
    Say("more runs, or --from past the warm-up, would tell");
  }
  if (!arguments.page.path.empty()) {
    const absl::Status status = WriteOutput(
        arguments.page, analysis::Join({request.before, request.after}),
        [&](const output::Staging& out) {
          return output::WriteDiffPage(request, *diff, out.path());
        });
    if (!status.ok()) return Fail(status);
  }
  if (!diff->failures.empty()) return kFailure;
  return diff->too_noisy.empty() ? kSuccess : kTooNoisy;
}

}  // namespace

void AddDiff(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<DiffArguments>();
  analysis::DiffRequest& request = arguments->request;
  CLI::App& command =
      *app.add_subcommand("diff", "Say what changed from one run to another");
  command.footer(
      "Examples:\n"
      "  gpuprof diff old.gpuprof new.gpuprof -o diff.html\n"
      "  gpuprof diff old/ new/ --by mean --name forward --fail-above 5%\n"
      "  gpuprof diff old1/ new1/ --before old2/ old3/ --after new2/ new3/");
  command.add_option("BEFORE", arguments->before, "A file or folder")
      ->required()
      ->type_name("");
  command.add_option("AFTER", arguments->after, "Another")
      ->required()
      ->type_name("");
  command
      .add_option("--before", request.before,
                  "Further runs like BEFORE, to measure the noise")
      ->type_name("RUN");
  command.add_option("--after", request.after, "Further runs like AFTER")
      ->type_name("RUN");
  command
      .add_option_function<std::string>(
          "--by",
          [&request](const std::string& by) { request.by_mean = by == "mean"; },
          "total, or mean for runs of different lengths")
      ->check(OneOf({"total", "mean"}))
      ->type_name("WHAT");
  command
      .add_option_function<std::string>(
          "--fail-above",
          [&request](const std::string& text) {
            request.fail_above = ParsePercent(text);
          },
          "Exit with 1 if something is this much slower; 3 if too noisy")
      ->type_name("N%");
  command.add_option("--name", arguments->options.filter.name_part,
                     "Only rows whose name holds this text");
  AddOutput(command, arguments->page, "Also write a page with plots");
  AddTableOptions(command, arguments->options.tables);
  AddFilters(command, arguments->options);
  command.callback([arguments, &status] { status = RunDiff(*arguments); });
}

}  // namespace gpuprof::cli

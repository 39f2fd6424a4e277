// `gpuprof diff`: compares two runs or two sets of runs. With --fail-above it
// serves as a performance regression test.
#include "analysis/compare/diff.h"

#include <cmath>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "output/html/comparison_pages.h"
#include "output/text/escape.h"
#include "tools/cli/flags.h"
#include "tools/cli/job_options.h"
#include "tools/cli/output_file.h"
#include "tools/cli/recover.h"

namespace gpuprof::cli {
namespace {

constexpr size_t kMaxReasons = 10;

struct DiffArguments {
  JobOptions options;
  OutputOptions page;
  analysis::DiffRequest request;
  // The two runs that are given as positional arguments. Further runs of each
  // side, from --before and --after, are parsed into `request`.
  std::string before;
  std::string after;
};

// Converts the value of --fail-above to a fraction: "5%" gives 0.05.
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

// Prints the first kMaxReasons of the reasons why --fail-above did not pass.
void PrintReasons(absl::string_view label,
                  const std::vector<std::string>& reasons) {
  for (size_t i = 0; i < std::min(reasons.size(), kMaxReasons); ++i) {
    PrintMessage(absl::StrCat(
        label, ": ",
        output::TruncateMiddle(output::Printable(reasons[i]), 200)));
  }
  if (reasons.size() > kMaxReasons) {
    PrintMessage(
        absl::StrCat(label, ": ", reasons.size() - kMaxReasons, " more"));
  }
}

ExitStatus RunDiff(const DiffArguments& arguments) {
  analysis::DiffRequest request = arguments.request;
  request.job = arguments.options.job;
  request.filter = arguments.options.filter;
  request.before.insert(request.before.begin(), arguments.before);
  request.after.insert(request.after.begin(), arguments.after);
  RecoverBeforeReading(analysis::Join({request.before, request.after}));
  const absl::StatusOr<analysis::Diff> diff = analysis::ComputeDiff(request);
  if (!diff.ok()) return Fail(diff.status());
  std::vector tables = {diff->table};
  if (!diff->metrics.rows.empty()) tables.push_back(diff->metrics);
  // A second table would break a script that reads the CSV.
  if (!diff->metadata.rows.empty() &&
      arguments.options.tables.format != "csv") {
    tables.push_back(diff->metadata);
  }
  PrintTables(tables, arguments.options.tables);
  PrintWarnings(diff->warnings);
  PrintReasons("failed", diff->failures);
  PrintReasons("too noisy to judge", diff->too_noisy);
  if (!diff->too_noisy.empty()) {
    PrintMessage(
        "to reduce the noise, add runs or skip the warm-up with --from");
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
      *app.add_subcommand("diff", "Compare two runs, and show what changed");
  command.footer(
      "Examples:\n"
      "  gpuprof diff old.gpuprof new.gpuprof -o diff.html\n"
      "  gpuprof diff old/ new/ --by mean --name forward --fail-above 5%\n"
      "  gpuprof diff old1/ new1/ --before old2/ old3/ --after new2/ new3/");
  AddOption(command, "BEFORE", "", arguments->before,
            "The baseline run: a trace file or folder")
      ->required();
  AddOption(command, "AFTER", "", arguments->after, "The run to compare")
      ->required();
  AddOption(command, "--before", "RUN", request.before,
            "Repeats of the BEFORE run, to measure the noise");
  AddOption(command, "--after", "RUN", request.after,
            "Repeats of the AFTER run");
  command
      .add_option_function<std::string>(
          "--by",
          [&request](const std::string& by) { request.by_mean = by == "mean"; },
          "Compare total time (default), or mean time per instance, for runs "
          "of different lengths")
      ->check(OneOf({"total", "mean"}))
      ->type_name("WHAT");
  command
      .add_option_function<std::string>(
          "--fail-above",
          [&request](const std::string& text) {
            request.fail_above = ParsePercent(text);
          },
          "Exit with 1 on a slowdown above N%, or 3 if too noisy to tell")
      ->type_name("N%");
  command.add_option("--name", arguments->options.filter.name_part,
                     "Only rows whose name contains this text");
  AddOutput(command, arguments->page, "Also write an HTML page with plots");
  AddTableOptions(command, arguments->options.tables);
  AddFilters(command, arguments->options);
  command.callback([arguments, &status] { status = RunDiff(*arguments); });
}

}  // namespace gpuprof::cli

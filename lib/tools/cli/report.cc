// `gpuprof report`: writes a job's traces as one self-contained HTML page.
#include <memory>
#include <string>

#include "output/html/job_page.h"
#include "output/html/page.h"
#include "tools/cli/job_options.h"
#include "tools/cli/output_file.h"
#include "tools/cli/recover.h"

namespace gpuprof::cli {
namespace {

struct ReportArguments {
  JobOptions options;
  OutputOptions output = {"report.html"};
  std::string step_scope;
};

ExitStatus RunReport(ReportArguments arguments) {
  JobOptions& options = arguments.options;
  RecoverBeforeReading(options.job.paths);
  std::vector<std::string> warnings;
  const absl::Status status = WriteOutput(
      arguments.output, options.job.paths, [&](const output::Staging& out) {
        const ProgressLine progress(options.job);
        const absl::StatusOr<output::JobPage> page = output::BuildJobPage(
            options.job, options.filter, arguments.step_scope);
        if (!page.ok()) return page.status();
        warnings = page->warnings;
        return output::WritePage(page->html, out.path());
      });
  if (!status.ok()) return Fail(status);
  PrintWarnings(warnings);
  return kSuccess;
}

}  // namespace

void AddReport(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<ReportArguments>();
  CLI::App& command =
      *app.add_subcommand("report", "Write a self-contained HTML report");
  command.footer(
      "Examples:\n"
      "  gpuprof report traces/ -o report.html\n"
      "  gpuprof report traces/ --rank 0,7 --from 30s --to 31s -o second.html");
  AddTraces(command, arguments->options);
  AddOutput(command, arguments->output, "The HTML file (default: report.html)");
  AddFilters(command, arguments->options);
  AddOption(command, "--scope", "NAME", arguments->step_scope,
            "Treat each instance of this scope as a step in the heat map of "
            "ranks by steps");
  command.callback([arguments, &status] { status = RunReport(*arguments); });
}

}  // namespace gpuprof::cli

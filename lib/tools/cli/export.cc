#include <memory>

#include "absl/strings/str_format.h"
#include "analysis/timeline/slice.h"
#include "tools/cli/choices.h"
#include "tools/cli/job_options.h"
#include "tools/cli/output_file.h"
#include "output/export/formats.h"

namespace gpuprof::cli {
namespace {

struct ExportArguments {
  JobOptions options;
  OutputOptions output = {.is_page = false};
  std::string format;
  std::string weight;
  std::vector<std::string> kinds;
};

const output::ExportFormat& FormatOf(const ExportArguments& arguments) {
  const output::ExportFormat* format = output::ExportFormatOf(
      arguments.format.empty() ? arguments.output.path
                               : "any." + arguments.format);
  if (format == nullptr) {
    throw CLI::ValidationError("--output",
                               "its ending names no format; end it in "
                               ".pftrace, .json, .jsonl, .sqlite, "
                               ".otf2, .folded or .gpuprof, or give --format");
  }
  if (!format->may_be_gzipped && arguments.output.path.ends_with(".gz")) {
    throw CLI::ValidationError(
        "--output", "only .pftrace, .json, .jsonl and .folded can be gzipped");
  }
  if (!arguments.weight.empty() && format->write != output::ExportFolded) {
    throw CLI::ValidationError("--weight", "it is only for folded stacks");
  }
  if (!arguments.kinds.empty() && format->write != output::ExportJsonLines) {
    throw CLI::ValidationError("--kind", "it is only for .jsonl");
  }
  return *format;
}

ExitStatus RunExport(const ExportArguments& arguments) {
  const output::ExportFormat& format = FormatOf(arguments);
  output::ExportRequest request = {arguments.options.job,
                                   arguments.options.filter,
                                   arguments.weight == "gpu", arguments.kinds};
  output::Exported warnings;
  const absl::Status status = WriteOutput(
      arguments.output, request.job.paths, [&](const output::Staging& out) {
        const ProgressLine progress(request.job);
        warnings = format.write(request, out);
        return warnings.status();
      });
  if (!status.ok()) return Fail(status);
  PrintWarnings(*warnings);
  return kSuccess;
}

}  // namespace

void AddExport(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<ExportArguments>();
  std::vector<std::string> names;
  std::string footer = "Formats:\n";
  for (const output::ExportFormat& format : output::kExportFormats) {
    names.emplace_back(format.name);
    absl::StrAppendFormat(&footer, "  .%-9s %s\n", format.name, format.summary);
  }
  footer +=
      "\nExamples:\n"
      "  gpuprof export traces/ --rank 0,1 --from 30s --to 31s -o "
      "second.pftrace\n"
      "  gpuprof export traces/ -o job.gpuprof\n"
      "  gpuprof export run.gpuprof --format folded -o - | flamegraph.pl";
  CLI::App& command = *app.add_subcommand(
      "export", "Write traces for other tools, or merge, cut or convert them");
  command.footer(footer);
  AddTraces(command, arguments->options);
  AddOutput(command, arguments->output,
            "Its ending gives the format; - is standard output")
      ->required();
  command
      .add_option("-f,--format", arguments->format,
                  "The format, whatever the ending")
      ->check(OneOf(names))
      ->type_name("FORMAT");
  command
      .add_option("--weight", arguments->weight,
                  "cpu or gpu: the time in folded stacks")
      ->check(OneOf({"cpu", "gpu"}))
      ->type_name("WHAT");
  const auto& kinds = analysis::Slice::kKindNames;
  AddList(command, "--kind", arguments->kinds,
          "Only these in .jsonl, as in scope,kernel")
      ->check(
          OneOf(std::vector<std::string>(std::begin(kinds), std::end(kinds))))
      ->type_name("A,B");
  AddFilters(command, arguments->options);
  command.callback([arguments, &status] { status = RunExport(*arguments); });
}

}  // namespace gpuprof::cli

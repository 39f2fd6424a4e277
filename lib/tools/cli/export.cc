// `gpuprof export`: converts traces to another tool's format, or merges and
// trims them into a new gpuprof trace.
#include <memory>

#include "absl/strings/str_format.h"
#include "analysis/timeline/slice.h"
#include "output/export/formats.h"
#include "tools/cli/flags.h"
#include "tools/cli/job_options.h"
#include "tools/cli/output_file.h"
#include "tools/cli/recover.h"

namespace gpuprof::cli {
namespace {

struct ExportArguments {
  JobOptions options;
  OutputOptions output = {.is_page = false};
  // The values of --format, --weight ("cpu" or "gpu") and --kind. Each is empty
  // if its flag is not given.
  std::string format;
  std::string weight;
  std::vector<std::string> kinds;
};

// The format named by --format or by the output's extension. Throws a usage
// error if there is none, or if another flag does not apply to it.
const output::ExportFormat& ChooseFormat(const ExportArguments& arguments) {
  // ExportFormatOf takes a path, so --format becomes the extension of a dummy
  // name.
  const output::ExportFormat* format = output::ExportFormatOf(
      arguments.format.empty() ? arguments.output.path
                               : "any." + arguments.format);
  if (format == nullptr) {
    throw CLI::ValidationError(
        "--output",
        "the file extension names no format; use .pftrace, .json, .jsonl, "
        ".sqlite, .otf2, .folded or .gpuprof, or give --format");
  }
  if (!format->may_be_gzipped && arguments.output.path.ends_with(".gz")) {
    throw CLI::ValidationError(
        "--output", "only .pftrace, .json, .jsonl and .folded can be gzipped");
  }
  if (!arguments.weight.empty() && format->write != output::ExportFolded) {
    throw CLI::ValidationError("--weight", "valid only for folded stacks");
  }
  if (!arguments.kinds.empty() && format->write != output::ExportJsonLines &&
      format->write != output::ExportBatches) {
    throw CLI::ValidationError("--kind", "valid only for .jsonl");
  }
  return *format;
}

ExitStatus RunExport(const ExportArguments& arguments) {
  const output::ExportFormat& format = ChooseFormat(arguments);
  output::ExportRequest request = {arguments.options.job,
                                   arguments.options.filter,
                                   arguments.weight == "gpu", arguments.kinds};
  RecoverBeforeReading(request.job.paths);
  output::ExportResult warnings;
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
      "export", "Convert traces for other tools, or merge or trim them");
  command.footer(footer);
  AddTraces(command, arguments->options);
  AddOutput(
      command, arguments->output,
      "The file, whose extension selects the format; - for standard output")
      ->required();
  AddOption(command, "-f,--format", "FORMAT", arguments->format,
            "The output format (default: by the file extension)")
      ->check(OneOf(names));
  AddOption(command, "--weight", "WHAT", arguments->weight,
            "Weight folded stacks by cpu (default) or gpu time")
      ->check(OneOf({"cpu", "gpu"}));
  const auto& kinds = analysis::Slice::kKindNames;
  AddList(command, "--kind", arguments->kinds,
          "Event kinds for .jsonl, such as scope,kernel (default: all)")
      ->check(
          OneOf(std::vector<std::string>(std::begin(kinds), std::end(kinds))));
  AddFilters(command, arguments->options);
  command.callback([arguments, &status] { status = RunExport(*arguments); });
}

}  // namespace gpuprof::cli

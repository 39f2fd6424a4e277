#include "cli/commands.h"

#include <exception>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "gpuprof/gpuprof.h"
#include "output/text.h"

namespace gpuprof::cli {

ExitStatus RunCommand(const char* program, int argc, char** argv,
                      absl::FunctionRef<void(CLI::App&, ExitStatus&)> add) try {
  CLI::App app("Says where a GPU program's time went.", program);
  app.set_version_flag(
      "--version",
      absl::StrCat("gpuprof ", GPUPROF_VERSION_MAJOR, ".",
                   GPUPROF_VERSION_MINOR, ".", GPUPROF_VERSION_PATCH));
  app.require_subcommand(0, 1);
  ExitStatus status = kSuccess;
  add(app, status);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    std::cerr << "gpuprof: " << output::Printable(error.what())
              << "\nRun with --help for the usage.\n";
    return kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  if (!std::cout.flush()) {
    std::cerr << "gpuprof: cannot write to standard output\n";
    return kFailure;
  }
  return status;
} catch (const std::exception& error) {
  std::cerr << "gpuprof: " << error.what() << '\n';
  return kFailure;
}

}  // namespace gpuprof::cli

// The entry point of the `gpuprof` command. --help lists the subcommands in the
// order in which they are added here.
#include "tools/cli/commands.h"

namespace gpuprof::cli {
namespace {

void AddCommands(CLI::App& app, ExitStatus& status) {
  AddRun(app, status);
  AddStats(app, status);
  AddAdvise(app, status);
  AddWhatIf(app, status);
  AddReport(app, status);
  AddView(app, status);
  AddExport(app, status);
  AddDiff(app, status);
  AddScaling(app, status);
  AddMonitor(app, status);
  AddRecover(app, status);
  AddCtl(app, status);
  AddMetrics(app, status);
  AddDoctor(app, status);
  AddCompletion(app);
  AddMan(app);
  app.footer(
      "Each command has its own --help.\n\n"
      "Examples:\n"
      "  gpuprof run -o run.gpuprof -- ./app\n"
      "  gpuprof advise run.gpuprof\n"
      "  gpuprof report run.gpuprof -o report.html");
}

}  // namespace
}  // namespace gpuprof::cli

int main(int argc, char** argv) {
  return gpuprof::cli::RunCommand("gpuprof", argc, argv,
                                  gpuprof::cli::AddCommands);
}

#include "cli/commands.h"

int main(int argc, char** argv) {
  namespace cli = gpuprof::cli;
  return cli::RunCommand("gpuprof", argc, argv,
                         [](CLI::App& app, cli::ExitStatus& status) {
                           cli::AddRun(app, status);
                           cli::AddStats(app, status);
                           cli::AddAdvise(app, status);
                           cli::AddReport(app, status);
                           cli::AddExport(app, status);
                           cli::AddDiff(app, status);
                           cli::AddScaling(app, status);
                           cli::AddMonitor(app, status);
                           cli::AddCtl(app, status);
                           cli::AddMetrics(app, status);
                           cli::AddDoctor(app, status);
                         });
}

// `gpuprof doctor`: runs the health, recording and bandwidth checks of
// tools/doctor, and prints their findings.
#include "tools/doctor/doctor.h"

#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>

#include "absl/strings/str_format.h"
#include "output/text/escape.h"
#include "tools/cli/flags.h"
#include "tools/cli/print.h"
#include "tools/doctor/bandwidth.h"
#include "tools/doctor/health.h"

namespace gpuprof::cli {
namespace {

using analysis::Unit;
using doctor::Severity;

constexpr int64_t kDefaultTimeoutNs = 60'000'000'000;

struct DoctorArguments {
  bool health_only = false;
  bool bandwidth = false;
  bool strict = false;
  std::optional<int64_t> timeout_ns;
  doctor::HealthRequest health;
  TableOptions tables;
};

// Prints one line, and the remedy below it. kLabels is indexed by Severity.
void PrintFinding(const doctor::Finding& finding) {
  constexpr const char* kLabels[] = {"ok", "none", "warning", "FAILED"};
  std::cout << absl::StrFormat(
      "%-8s %-8s %s\n", kLabels[static_cast<int>(finding.severity)],
      finding.subject, output::Printable(finding.detail));
  if (!finding.remedy.empty()) {
    std::cout << absl::StrFormat("%17s %s\n", "", finding.remedy);
  }
  std::cout.flush();
}

// The machine-readable output: each GPU's worst result, and all findings.
std::vector<analysis::Table> FindingsToTables(
    const std::vector<doctor::Finding>& findings) {
  using analysis::Number;
  using analysis::TextIfAny;
  const auto label = [](Severity severity) -> std::string {
    constexpr const char* kLabels[] = {"pass", "none", "warn", "fail"};
    return kLabels[static_cast<int>(severity)];
  };
  analysis::Table gpus = {
      .report = "gpus", .columns = {{"gpu", Unit::kId}, {"uuid"}, {"verdict"}}};
  analysis::Table checks = {
      .report = "checks",
      .columns = {{"verdict"},
                  {"check"},
                  {"detail"},
                  {"remedy"},
                  {"gpu", Unit::kId},
                  {"from", Unit::kId},
                  {"to", Unit::kId},
                  {"bytes_per_s", Unit::kBytesPerSecond}}};
  // For each GPU index, the worst severity and the UUID.
  std::map<uint32_t, std::pair<Severity, std::string>> worst;
  for (const doctor::Finding& finding : findings) {
    checks.rows.push_back(
        {label(finding.severity), finding.subject, finding.detail,
         TextIfAny(finding.remedy), Number(finding.gpu), Number(finding.from),
         Number(finding.to), analysis::Real(finding.bytes_per_s)});
    if (finding.gpu) {
      worst[*finding.gpu] =
          std::max(worst[*finding.gpu], {finding.severity, finding.uuid});
    }
  }
  for (const auto& [index, entry] : worst) {
    gpus.rows.push_back(
        {Number(index), TextIfAny(entry.second), label(entry.first)});
  }
  return {gpus, checks};
}

ExitStatus RunDoctor(const DoctorArguments& arguments) {
  const bool is_table = arguments.tables.format == "table";
  std::vector<doctor::Finding> findings;
  const doctor::FindingCallback report = [&](const doctor::Finding& finding) {
    if (is_table) PrintFinding(finding);
    findings.push_back(finding);
  };
  // Health comes first, since a faulty GPU may hang whatever runs on it.
  const bool responsive = doctor::CheckHealth(
      arguments.health, arguments.timeout_ns.value_or(kDefaultTimeoutNs),
      report);
  if (responsive && !arguments.health_only) doctor::CheckRecording(report);
  if (responsive && arguments.bandwidth) doctor::CheckBandwidth(report);
  if (!is_table) PrintTables(FindingsToTables(findings), arguments.tables);
  if (!responsive) {
    // The health checks timed out, and their thread is still stuck in the GPU
    // driver. Skip the exit handlers, because the driver's own would wait for
    // that thread.
    std::cout.flush();
    std::_Exit(kFailure);
  }
  const Severity threshold =
      arguments.strict ? Severity::kWarning : Severity::kFailed;
  for (const doctor::Finding& finding : findings) {
    if (finding.severity >= threshold) return kFailure;
  }
  return kSuccess;
}

}  // namespace

void AddDoctor(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<DoctorArguments>();
  CLI::App& command = *app.add_subcommand(
      "doctor", "Check the GPUs' health and that recording works");
  command.footer(
      "Without --health it runs a tiny kernel and a copy on each GPU. It "
      "changes no setting.\n"
      "The exit status is 1 if a check fails. A machine without a GPU "
      "passes.\n\n"
      "Example, for a Slurm prologue:\n"
      "  gpuprof doctor --health --expect 8");
  command.add_flag("--health", arguments->health_only,
                   "Run only the health checks, which need no CUDA");
  AddNumber(command, "--expect", arguments->health.expected_gpus,
            "Fail if there are fewer than N GPUs");
  AddOption(command, "--kernel-log", "FILE", arguments->health.kernel_log,
            "The log to search for past Xid errors (default: /dev/kmsg)")
      ->check(NotEmpty());
  AddTime(command, "--timeout", arguments->timeout_ns,
          "Fail if the health checks take longer (default: 60s)",
          absl::Milliseconds(1));
  command.add_flag("--bandwidth", arguments->bandwidth,
                   "Also measure the bandwidth between each pair of GPUs");
  command.add_flag("--strict", arguments->strict, "Treat warnings as failures");
  AddFormat(command, arguments->tables);
  command.callback([arguments, &status] { status = RunDoctor(*arguments); });
}

}  // namespace gpuprof::cli

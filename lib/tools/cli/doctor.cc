#include "tools/doctor/doctor.h"

#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "tools/cli/choices.h"
#include "tools/cli/commands.h"
#include "tools/cli/common.h"
#include "tools/doctor/bandwidth.h"
#include "tools/doctor/health.h"
#include "output/text/escape.h"

namespace gpuprof::cli {
namespace {

using analysis::Unit;
using doctor::Verdict;

constexpr int64_t kDefaultTimeoutNs = 60'000'000'000;

struct DoctorArguments {
  bool health_only = false;
  bool bandwidth = false;
  bool strict = false;
  std::optional<int64_t> timeout_ns;
  doctor::HealthRequest health;
  TableOptions tables;
};

void Print(const doctor::Finding& finding) {
  constexpr const char* kVerdicts[] = {"ok", "none", "warning", "FAILED"};
  std::cout << absl::StrFormat(
      "%-8s %-8s %s\n", kVerdicts[static_cast<int>(finding.verdict)],
      finding.subject, output::Printable(finding.detail));
  if (!finding.remedy.empty()) {
    std::cout << absl::StrFormat("%17s %s\n", "", finding.remedy);
  }
  std::cout.flush();
}

std::vector<analysis::Table> TablesOf(
    const std::vector<doctor::Finding>& findings) {
  using analysis::Number;
  using analysis::TextIfAny;
  const auto word = [](Verdict verdict) -> std::string {
    constexpr const char* kVerdicts[] = {"pass", "none", "warn", "fail"};
    return kVerdicts[static_cast<int>(verdict)];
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
  std::map<uint32_t, std::pair<Verdict, std::string>> worst;
  for (const doctor::Finding& finding : findings) {
    checks.rows.push_back(
        {word(finding.verdict), finding.subject, finding.detail,
         TextIfAny(finding.remedy), Number(finding.gpu), Number(finding.from),
         Number(finding.to), analysis::Real(finding.bytes_per_s)});
    if (finding.gpu) {
      worst[*finding.gpu] =
          std::max(worst[*finding.gpu], {finding.verdict, finding.uuid});
    }
  }
  for (const auto& [index, own] : worst) {
    gpus.rows.push_back(
        {Number(index), TextIfAny(own.second), word(own.first)});
  }
  return {gpus, checks};
}

ExitStatus RunDoctor(const DoctorArguments& arguments) {
  const bool for_people = arguments.tables.format == "table";
  std::vector<doctor::Finding> findings;
  const doctor::Listener tell = [&](const doctor::Finding& finding) {
    if (for_people) Print(finding);
    findings.push_back(finding);
  };
  // First, since a sick GPU may hang whatever runs on it.
  const bool answered = doctor::CheckHealth(
      arguments.health, arguments.timeout_ns.value_or(kDefaultTimeoutNs), tell);
  if (answered && !arguments.health_only) doctor::CheckRecording(tell);
  if (answered && arguments.bandwidth) doctor::CheckBandwidth(tell);
  if (!for_people) PrintTables(TablesOf(findings), arguments.tables);
  if (!answered) {
    // The driver's exit handlers would wait for the thread that hangs in it.
    std::cout.flush();
    std::_Exit(kFailure);
  }
  const Verdict failing =
      arguments.strict ? Verdict::kWarning : Verdict::kFailed;
  return absl::c_any_of(findings,
                        [=](const doctor::Finding& finding) {
                          return finding.verdict >= failing;
                        })
             ? kFailure
             : kSuccess;
}

}  // namespace

void AddDoctor(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<DoctorArguments>();
  CLI::App& command =
      *app.add_subcommand("doctor",
                          "Check the GPUs' health and what this machine can "
                          "record, and say what to mend");
  command.footer(
      "Without --health it runs a tiny kernel and a copy on each GPU. It "
      "changes no setting.\n"
      "The exit status is 1 if a check fails. Having no GPU is no failure.\n\n"
      "Example, for a Slurm prologue:\n"
      "  gpuprof doctor --health --expect 8");
  command.add_flag("--health", arguments->health_only,
                   "Only the GPUs' health, which needs no CUDA");
  command
      .add_option("--expect", arguments->health.expected_gpus,
                  "Fail with fewer GPUs than this")
      ->transform(WholeNumber())
      ->type_name("N");
  command
      .add_option("--kernel-log", arguments->health.kernel_log,
                  "Where to look for past Xid errors (/dev/kmsg)")
      ->check(NotEmpty())
      ->type_name("FILE");
  AddTime(command, "--timeout", arguments->timeout_ns,
          "Fail if the health checks take longer (60s)", absl::Milliseconds(1));
  command.add_flag("--bandwidth", arguments->bandwidth,
                   "Also time a copy between each two GPUs");
  command.add_flag("--strict", arguments->strict, "Let a warning fail too");
  AddFormat(command, arguments->tables);
  command.callback([arguments, &status] { status = RunDoctor(*arguments); });
}

}  // namespace gpuprof::cli

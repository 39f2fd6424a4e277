#include "doctor/doctor.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "cli/commands.h"
#include "output/text.h"

namespace gpuprof::cli {
namespace {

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

}  // namespace

void AddDoctor(CLI::App& app, ExitStatus& status) {
  app.add_subcommand("doctor",
                     "Check what this machine can record, and say how to mend "
                     "what it cannot")
      ->footer(
          "With a GPU it runs a tiny kernel and a copy on each one.\n"
          "The exit status is 1 if a check fails. Having no GPU is no failure.")
      ->callback(
          [&status] { status = doctor::Examine(Print) ? kSuccess : kFailure; });
}

}  // namespace gpuprof::cli

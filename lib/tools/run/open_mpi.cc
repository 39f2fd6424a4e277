// Makes Open MPI's mpirun forward gpuprof's environment variables to ranks on
// other hosts. Open MPI refuses -x together with the MCA parameter
// mca_base_env_list, so the variables are added to that parameter if it is in
// use, and as -x flags otherwise.
#include "tools/run/open_mpi.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/format/shell_quote.h"
#include "common/os/environment.h"

namespace gpuprof::run {
namespace {

constexpr char kEnvListVariable[] = "OMPI_MCA_mca_base_env_list";

std::string CaptureOutput(const std::string& shell_command) {
  // NOLINTNEXTLINE(bugprone-command-processor): each word is quoted.
  FILE* const stream = popen(shell_command.c_str(), "re");
  if (stream == nullptr) return "";
  std::string output;
  std::array<char, 4096> buffer = {};
  while (std::fgets(buffer.data(), buffer.size(), stream) != nullptr) {
    output += buffer.data();
  }
  pclose(stream);
  return output;
}

}  // namespace

OpenMpiEnvList ReadOpenMpiEnvList(const std::filesystem::path& launcher,
                                  const std::vector<std::string>& command) {
  // mpirun's --mca flags can name more parameter files, or change the list's
  // delimiter. Pass those settings to ompi_info as environment variables.
  std::string settings;
  for (size_t i = 1; i + 2 < command.size(); ++i) {
    const std::string& name = command[i + 1];
    if (absl::EndsWith(command[i], "mca") &&
        (name == "mca_base_param_files" || name == "mca_param_files" ||
         name == "mca_base_env_list_delimiter")) {
      absl::StrAppend(&settings, "OMPI_MCA_", name, "=",
                      format::QuotedForShell(command[i + 2]), " ");
    }
  }
  const std::string output = CaptureOutput(absl::StrCat(
      settings,
      format::QuotedForShell((launcher.parent_path() / "ompi_info").string()),
      " --param mca base --level 9 --parsable </dev/null 2>/dev/null"));
  OpenMpiEnvList list = {std::string(common::GetEnvOrEmpty(kEnvListVariable))};
  for (absl::string_view line : absl::StrSplit(output, '\n')) {
    if (!absl::ConsumePrefix(&line, "mca:mca:base:param:mca_base_env_list")) {
      continue;
    }
    // ompi_info quotes a value that contains a colon.
    const auto unquoted = [&line] {
      return std::string(absl::StrContains(line, ':')
                             ? line.substr(1, line.size() - 2)
                             : line);
    };
    if (absl::ConsumePrefix(&line, ":value:")) {
      if (list.value.empty()) list.value = unquoted();
    } else if (absl::ConsumePrefix(&line, "_delimiter:value:")) {
      list.delimiter = unquoted();
    }
  }
  return list;
}

void ForwardThroughOpenMpi(const std::vector<std::string>& variables,
                           const OpenMpiEnvList& list,
                           std::vector<std::string>& command) {
  const std::string added =
      absl::StrCat(list.delimiter, absl::StrJoin(variables, list.delimiter));
  const auto flag = absl::c_find(command, "mca_base_env_list");
  if (flag != command.end() && flag + 1 != command.end()) {
    flag[1] += added;
    return;
  }
  if (!list.value.empty()) {
    setenv(kEnvListVariable, (list.value + added).c_str(), 1);
    return;
  }
  // In an MPMD command line, colons separate the programs, and each program
  // needs its own -x flags.
  for (size_t i = command.size(); i > 0; --i) {
    if (i != 1 && command[i - 1] != ":") continue;
    for (const std::string& name : variables) {
      command.insert(command.begin() + static_cast<ptrdiff_t>(i), {"-x", name});
    }
  }
}

}  // namespace gpuprof::run

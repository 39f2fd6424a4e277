// What can be told of a program before it runs.
#ifndef GPUPROF_LIB_TOOLS_RUN_PROGRAM_H_
#define GPUPROF_LIB_TOOLS_RUN_PROGRAM_H_

#include <filesystem>
#include <string>

namespace gpuprof::run {

// As execvp finds it, and without links. Empty if it would not run it.
std::filesystem::path FindProgram(const std::string& name);

// Empty if gpuprof's libraries can get into it, as far as the file shows.
std::string WhyNotInjectable(const std::filesystem::path& program);

bool IsOpenMpiLauncher(const std::filesystem::path& program);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_PROGRAM_H_

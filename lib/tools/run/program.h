// Inspects a program's executable before `gpuprof run` starts it.
#ifndef GPUPROF_LIB_TOOLS_RUN_PROGRAM_H_
#define GPUPROF_LIB_TOOLS_RUN_PROGRAM_H_

#include <filesystem>
#include <string>

namespace gpuprof::run {

// Searches PATH as execvp does, and resolves symbolic links. Returns an empty
// path if there is no such executable.
std::filesystem::path FindProgram(const std::string& name);

// Says why no library can be preloaded into `program`: it is setuid, 32-bit or
// statically linked. Returns an empty string if the file shows no obstacle.
std::string WhyNotInjectable(const std::filesystem::path& program);

// Whether `program`, as returned by FindProgram, is Open MPI's mpirun.
bool IsOpenMpiLauncher(const std::filesystem::path& program);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_PROGRAM_H_

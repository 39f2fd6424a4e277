// Open MPI gives ranks on other hosts only the variables that it is told to.
#ifndef GPUPROF_LIB_TOOLS_RUN_OPEN_MPI_H_
#define GPUPROF_LIB_TOOLS_RUN_OPEN_MPI_H_

#include <filesystem>
#include <string>
#include <vector>

namespace gpuprof::run {

// The MCA parameter mca_base_env_list. Open MPI aborts if it also gets -x.
struct OpenMpiEnvList {
  std::string value;
  std::string delimiter = ";";
};

// Asks the ompi_info beside `launcher`, which knows the parameter files. Call
// it before SetToolVariables, so that ompi_info is not recorded.
OpenMpiEnvList ReadOpenMpiEnvList(const std::filesystem::path& launcher,
                                  const std::vector<std::string>& command);

// Changes `command`, or this process's environment.
void HaveOpenMpiPassOn(const std::vector<std::string>& variables,
                       const OpenMpiEnvList& list,
                       std::vector<std::string>& command);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_OPEN_MPI_H_

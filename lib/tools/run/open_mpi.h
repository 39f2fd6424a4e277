// Makes Open MPI's mpirun forward gpuprof's environment variables. Open MPI
// gives ranks on other hosts only the variables that are named with -x or in
// the MCA parameter mca_base_env_list.
#ifndef GPUPROF_LIB_TOOLS_RUN_OPEN_MPI_H_
#define GPUPROF_LIB_TOOLS_RUN_OPEN_MPI_H_

#include <filesystem>
#include <string>
#include <vector>

namespace gpuprof::run {

// The current setting of mca_base_env_list. Open MPI aborts if this parameter
// is used together with -x.
struct OpenMpiEnvList {
  std::string value;
  std::string delimiter = ";";
};

// Gets the setting by running the ompi_info next to `launcher`, the path of
// mpirun, because ompi_info also reads the MCA parameter files. Call this
// before SetInjectionVariables, so that ompi_info is not recorded.
OpenMpiEnvList ReadOpenMpiEnvList(const std::filesystem::path& launcher,
                                  const std::vector<std::string>& command);

// Adds `variables` to mca_base_env_list if that parameter is in use: to its
// value in `command`, mpirun's command line, or else to `list`, which is then
// exported in this process's environment. If it is not in use, adds -x flags to
// `command`.
void ForwardThroughOpenMpi(const std::vector<std::string>& variables,
                           const OpenMpiEnvList& list,
                           std::vector<std::string>& command);

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_OPEN_MPI_H_

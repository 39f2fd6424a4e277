// Lists the locations where libraries.cc looks for libcupti, best first.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_SEARCH_PATH_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_SEARCH_PATH_H_

#include <filesystem>
#include <string>
#include <vector>

namespace gpuprof::cupti {

// Returns the library directories of the NVIDIA wheels that this process's
// Python could import. Empty if the process has no Python.
std::vector<std::filesystem::path> WheelDirectories();

// Returns the files named `soname` on LD_LIBRARY_PATH and in CUDA toolkits,
// followed by the bare name for the dynamic linker to resolve. `runtime` is the
// path of the loaded libcudart, or empty.
std::vector<std::string> ToolkitCandidates(
    const std::string& soname, const std::filesystem::path& runtime);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SEARCH_PATH_H_

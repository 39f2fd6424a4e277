// The places where a CUPTI may be, best first.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_SEARCH_PATH_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_SEARCH_PATH_H_

#include <filesystem>
#include <string>
#include <vector>

namespace gpuprof::cupti {

// The folders of NVIDIA's wheels that this process's Python could import from.
// Empty if it is no Python process.
std::vector<std::filesystem::path> WheelFolders();

// Files of that name in toolkits and on LD_LIBRARY_PATH, and last the bare name
// for the dynamic linker. `runtime` is the loaded libcudart, or empty.
std::vector<std::string> ToolkitCopies(const std::string& soname,
                                       const std::filesystem::path& runtime);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_SEARCH_PATH_H_

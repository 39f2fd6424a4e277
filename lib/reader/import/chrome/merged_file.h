// Separates the processes of a file into which several ranks' traces were
// merged.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_MERGED_FILE_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_MERGED_FILE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

// Correlation ids repeat between processes, and a GPU's events do not name
// their process. What tells is that they stand near their launch in the file.
struct MergedFile {
  // One for each process that makes CUDA calls.
  std::vector<format::Process> processes;
  // By thread, an index into those. Other threads go to the first.
  absl::flat_hash_map<uint32_t, size_t> process_of_thread;
  // For each kernel, copy and graph, how many calls came before it in the file.
  std::vector<uint32_t> calls_before_kernel;
  std::vector<uint32_t> calls_before_copy;
  std::vector<uint32_t> calls_before_graph;
};

std::vector<std::unique_ptr<loaded::Trace>> SplitByProcess(
    const MergedFile& file, std::unique_ptr<loaded::Trace> whole);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_MERGED_FILE_H_

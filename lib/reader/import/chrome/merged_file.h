// A Chrome trace may be the merged traces of several ranks. This splits such a
// file into one in_memory::Trace for each process.
//
// EventConverter fills in the MergedFile while it reads the events.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_MERGED_FILE_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_MERGED_FILE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

// What is needed to assign each record to a process. GPU events do not name
// their process, and correlation ids repeat between processes. So GPU work goes
// to the process of the nearest API call in the file that has the same id.
struct MergedFile {
  // The processes that make API calls. Empty if there are fewer than two.
  std::vector<format::Process> processes;
  // Maps a thread id to an index into `processes`. Threads that are not listed
  // are assigned to the first process.
  absl::flat_hash_map<uint32_t, size_t> process_of_thread;
  // For each kernel, copy and graph launch, the number of API calls that
  // precede it in the file.
  std::vector<uint32_t> calls_before_kernel;
  std::vector<uint32_t> calls_before_copy;
  std::vector<uint32_t> calls_before_graph;
};

// Returns `whole` unchanged if the file has only one process.
std::vector<std::unique_ptr<in_memory::Trace>> SplitByProcess(
    const MergedFile& file, std::unique_ptr<in_memory::Trace> whole);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_MERGED_FILE_H_

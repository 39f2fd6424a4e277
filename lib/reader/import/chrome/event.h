// One entry of a Chrome-format trace, with the arguments of Kineto, XLA and
// gpuprof.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reader/import/chrome/json_scanner.h"
#include "reader/import/chrome/nccl_arguments.h"
#include "reader/import/xplane/gpu_work.h"

namespace gpuprof::reader::chrome {

struct Event {
  struct Arguments {
    std::optional<uint32_t> device;
    std::optional<uint32_t> context;
    std::optional<uint32_t> stream;
    std::optional<uint32_t> from_device;
    std::optional<uint32_t> to_device;
    std::optional<uint64_t> bytes;
    // Where the name of a copy does not say them.
    format::CopyKind copy_kind = format::CopyKind::kUnknown;
    format::MemoryKind source_memory = format::MemoryKind::kUnknown;
    format::MemoryKind destination_memory = format::MemoryKind::kUnknown;
    int64_t correlation = 0;
    bool from_xla = false;  // By how it spells the correlation id.
    uint32_t registers = 0;
    uint32_t shared_bytes = 0;
    std::array<uint32_t, 3> grid = {};
    std::array<uint32_t, 3> block = {};
    std::optional<uint32_t> step;
    uint32_t graph = 0;
    bool unfinished = false;  // Its end is when it was last seen.
    // Of PyTorch's allocator. `allocated` is below zero for a free.
    uint32_t device_type = 0;
    int64_t allocated = 0;
    uint64_t address = 0;
    std::optional<uint64_t> in_use;
  };

  // Replaces this with the scanner's next value.
  void Read(JsonScanner& json);

  std::string first_key;  // Of the latest event that had one.
  std::string phase;
  std::string category;  // In lower case.
  std::string name;
  std::string pid;
  std::string tid;
  std::string given_name;  // What a metadata event gives a process or thread.
  std::string id;          // Ties the two ends of an asynchronous event.
  // Our own exports name it, as a category cannot be every name.
  std::optional<std::string> domain;
  // Of a counter, or a kernel's hardware counters.
  std::vector<std::pair<std::string, double>> series;
  // Nothing if absent or impossible.
  std::optional<int64_t> time_ns;
  std::optional<int64_t> duration_ns;
  Arguments arguments;
  NcclArguments nccl;
  xplane::Details xla_details;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_H_

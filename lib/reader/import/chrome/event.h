// Parses one element of "traceEvents" in a Chrome-format trace, including the
// arguments that Kineto (PyTorch), XLA and gpuprof's own export add.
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
#include "reader/import/chrome/operator_inputs.h"
#include "reader/import/xplane/gpu_work.h"

namespace gpuprof::reader::chrome {

// One object is reused for all events of a file, to avoid allocations.
struct Event {
  // The known members of the event's "args".
  struct Arguments {
    std::optional<uint32_t> device;
    std::optional<uint32_t> context;
    std::optional<uint32_t> stream;
    std::optional<uint32_t> from_device;
    std::optional<uint32_t> to_device;
    std::optional<uint64_t> bytes;
    // These three are used if the name of a copy does not contain them.
    format::CopyKind copy_kind = format::CopyKind::kUnknown;
    format::MemoryKind source_memory = format::MemoryKind::kUnknown;
    format::MemoryKind destination_memory = format::MemoryKind::kUnknown;
    int64_t correlation = 0;
    // Whether the correlation id has XLA's key, "correlation_id".
    bool from_xla = false;
    uint32_t registers = 0;
    uint32_t shared_bytes = 0;
    std::array<uint32_t, 3> grid = {};
    std::array<uint32_t, 3> block = {};
    // "step_num": which iteration of the program's main loop the event is.
    std::optional<uint32_t> step;
    uint32_t graph = 0;  // The id of a CUDA graph.
    // Set by gpuprof's own export if the event had not ended. Its end is then
    // when it was last seen.
    bool unfinished = false;
    // The remaining fields are for the "[memory]" events of PyTorch's
    // allocator. `allocated` is in bytes, and is negative for a free. `in_use`
    // is the total of allocated bytes after the event.
    uint32_t device_type = 0;
    int64_t allocated = 0;
    uint64_t address = 0;
    std::optional<uint64_t> in_use;
    std::optional<uint64_t> reserved;
  };

  // Overwrites this event with the scanner's next value.
  void Read(JsonScanner& json);

  // The first JSON key of the most recent event that had any. After a syntax
  // error, the scanner searches for it to find the next event.
  std::string first_key;
  std::string phase;     // "ph": the event type, such as "X" or "B".
  std::string category;  // In lower case.
  std::string name;
  std::string pid;
  std::string tid;
  // "args.name": the name that a metadata event gives to a process or thread.
  std::string name_arg;
  std::string kernel_arg;  // "args.kernel": what a HIP call launches.
  std::string id;          // Pairs the begin and end of an async event.
  // The namespace of the event's name, as in NVTX. Only gpuprof's own export
  // writes it, as an argument because a category cannot hold an arbitrary name.
  std::optional<std::string> domain;
  // The names and values of a counter event, or a kernel's hardware counters.
  std::vector<std::pair<std::string, double>> series;
  // "ts" and "dur". Each is nullopt if it is absent or out of range.
  std::optional<int64_t> time_ns;
  std::optional<int64_t> duration_ns;
  Arguments arguments;
  NcclArguments nccl;
  OperatorInputs inputs;
  xplane::Details xla_details;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_EVENT_H_

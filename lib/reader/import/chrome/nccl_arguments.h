// Parses the arguments that PyTorch attaches to an NCCL kernel in a Chrome
// trace (operation, message size, process group) into a CommEvent.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_NCCL_ARGUMENTS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_NCCL_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "common/format/comm_event.h"
#include "reader/import/chrome/json_scanner.h"
#include "reader/import/chrome/process_groups.h"

namespace gpuprof::reader::chrome {

// Part of an Event (event.h), which offers each key in "args" to Read().
struct NcclArguments {
  // If `key` is an NCCL argument, consumes its value and returns true.
  bool Read(JsonScanner& json, absl::string_view key);

  // Returns nullopt unless the arguments give a known operation, its message
  // size and its group size. Registers the process group in `groups`.
  [[nodiscard]] std::optional<format::CommEvent> ToCommEvent(
      ProcessGroups& groups) const;

  std::string collective;
  std::string type;  // The dtype of the tensor.
  std::string group;
  std::string group_ranks;
  std::string splits;  // The input split sizes of an all-to-all.
  std::optional<uint64_t> elements_in;
  std::optional<uint64_t> elements_out;
  std::optional<uint32_t> members;  // The size of the process group.
  std::optional<uint32_t> peer;     // The destination, source or root rank.
  // The sequence number of a collective within its process group.
  std::optional<int64_t> sequence;
  bool has_any = false;  // Whether any argument has been read.
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_NCCL_ARGUMENTS_H_

// What PyTorch says of a kernel of NCCL.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_NCCL_ARGUMENTS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_NCCL_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "common/format/comm_event.h"
#include "reader/import/chrome/json_scanner.h"
#include "reader/import/chrome/process_groups.h"

namespace gpuprof::reader::chrome {

struct NcclArguments {
  // Returns whether it took the value.
  bool Read(JsonScanner& json, absl::string_view key);

  // Nothing unless they tell the operation and its size.
  [[nodiscard]] std::optional<format::CommEvent> ToExchange(
      ProcessGroups& groups) const;

  std::string collective;
  std::string type;
  std::string group;
  std::string group_ranks;
  std::string splits;
  std::optional<uint64_t> elements_in;
  std::optional<uint64_t> elements_out;
  std::optional<uint32_t> members;
  std::optional<uint32_t> peer;
  bool any = false;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_NCCL_ARGUMENTS_H_

// Determines the world ranks that belong to each of PyTorch's process groups,
// for the NCCL kernels and the Gloo operations in a Chrome trace.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_PROCESS_GROUPS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_PROCESS_GROUPS_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/import/chrome/json_scanner.h"
#include "reader/model/model.h"

namespace gpuprof::reader::chrome {

// The list of ranks in a kernel's arguments can be empty, or abbreviated with
// "...". The metadata that completes it ("pg_config" and the world size) can
// follow the events in the file, so the lists are resolved at the end.
class ProcessGroups {
 public:
  // Registers a group of `members` ranks, and returns its communicator id.
  // `ranks` is like "[0, 1, ..., 31]".
  uint64_t Add(const std::string& name, const std::string& ranks,
               uint32_t members);
  // Consumes the value of "pg_config", which lists the ranks of each group.
  void ReadConfiguration(JsonScanner& json);

  // The world ranks of each group in "pg_config" that has a Gloo backend.
  [[nodiscard]] const std::vector<std::vector<uint32_t>>& gloo_groups() const {
    return gloo_groups_;
  }

  // Sets each kernel's list of members. For a send or receive, also converts
  // the peer from a world rank to a rank in the group.
  void Resolve(std::optional<uint32_t> world_size, NameTable& names,
               std::deque<NcclKernel>& kernels) const;

 private:
  struct Group {
    std::string name;
    std::string ranks;
    uint32_t members = 0;
  };

  // Returns the group's world ranks, or an empty list if they are unknown.
  [[nodiscard]] std::vector<uint32_t> RanksOf(
      const Group& group, std::optional<uint32_t> world_size) const;

  absl::flat_hash_map<uint64_t, Group> groups_;  // By communicator id.
  // The ranks from "pg_config", by group name.
  absl::flat_hash_map<std::string, std::vector<uint32_t>> configured_;
  std::vector<std::vector<uint32_t>> gloo_groups_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_PROCESS_GROUPS_H_

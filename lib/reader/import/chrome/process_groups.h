// The world ranks of PyTorch's process groups.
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

// A kernel's own list of ranks may be empty, or shortened with dots. What makes
// up for that may stand after the events, so the lists are made at the end.
class ProcessGroups {
 public:
  // Returns the id of the communicator. `ranks` reads like "[0, 1, ..., 31]".
  uint64_t Add(const std::string& name, const std::string& ranks,
               uint32_t members);
  // Takes the value of "pg_config".
  void ReadConfiguration(JsonScanner& json);

  // Gives each kernel its members, and turns the world rank of its peer into a
  // place among them.
  void Resolve(std::optional<uint32_t> world_size, NameTable& names,
               std::deque<NcclKernel>& kernels) const;

 private:
  struct Group {
    std::string name;
    std::string ranks;
    uint32_t members = 0;
  };

  // Empty if they are not known.
  [[nodiscard]] std::vector<uint32_t> RanksOf(
      const Group& group, std::optional<uint32_t> world_size) const;

  absl::flat_hash_map<uint64_t, Group> groups_;
  absl::flat_hash_map<std::string, std::vector<uint32_t>> configured_;
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_PROCESS_GROUPS_H_

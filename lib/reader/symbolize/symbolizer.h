// Finds the function and the source line of an address in a binary.
#ifndef GPUPROF_LIB_READER_SYMBOLIZE_SYMBOLIZER_H_
#define GPUPROF_LIB_READER_SYMBOLIZE_SYMBOLIZER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/format/records.h"
#include "reader/symbolize/binary.h"

namespace gpuprof::reader {

// What stands for a function without a symbol.
std::string UnnamedIn(absl::string_view binary);

// Several threads may use it at once.
class Symbolizer {
 public:
  // The function, and then those inlined into it. Where the binary is gone,
  // rebuilt or without debug information, the line is as "app+0x11a9".
  std::vector<SourcePlace> At(absl::string_view path,
                              absl::string_view build_id, uint64_t address);

  // Its line. Empty for a label without a place.
  std::string Describe(const format::Label& label);

 private:
  struct Known {
    std::unique_ptr<Binary> binary;
    absl::flat_hash_map<uint64_t, std::vector<SourcePlace>> places;
  };

  // Needs the lock.
  Known& Open(absl::string_view path, absl::string_view build_id);

  std::mutex mutex_;
  // By path and build id.
  std::map<std::pair<std::string, std::string>, Known> binaries_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_SYMBOLIZE_SYMBOLIZER_H_

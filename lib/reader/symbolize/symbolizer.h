// Symbolizes the code addresses in a trace: finds the function and the source
// line from the binary on disk, and caches the results.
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

// Returns the placeholder name for a function that has no symbol. `binary` is
// empty if the binary is unknown too.
std::string UnknownFunction(absl::string_view binary);

// Get the shared instance from NameTable::symbolizer(). Thread-safe.
class Symbolizer {
 public:
  // Returns the function that contains `address`, followed by the functions
  // that are inlined there. If the binary is missing, was rebuilt or has no
  // debug information, the line is an offset such as "app+0x11a9".
  std::vector<SourceLocation> Symbolize(absl::string_view path,
                                        absl::string_view build_id,
                                        uint64_t address);

  // A label holds the attributes of a construct such as an OpenMP loop. Returns
  // the label's source location as text, or "" if it has none.
  std::string Describe(const format::Label& label);

 private:
  struct CachedBinary {
    std::unique_ptr<Binary> binary;  // Null if it could not be opened.
    absl::flat_hash_map<uint64_t, std::vector<SourceLocation>> locations;
  };

  // Requires `mutex_` to be held. May invalidate earlier results.
  CachedBinary& Open(absl::string_view path, absl::string_view build_id);

  std::mutex mutex_;
  // By path and build id.
  std::map<std::pair<std::string, std::string>, CachedBinary> binaries_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_SYMBOLIZE_SYMBOLIZER_H_

// Reads the ELF symbols and the DWARF debug information of one executable or
// shared library. Symbolizer adds caching and fallbacks on top of this.
#ifndef GPUPROF_LIB_READER_SYMBOLIZE_BINARY_H_
#define GPUPROF_LIB_READER_SYMBOLIZE_BINARY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace gpuprof::reader {

// A function and a source line. Either may be empty.
struct SourceLocation {
  std::string function;     // May be mangled.
  std::string line;         // Such as "main.c:12".
  bool has_source = false;  // Whether `line` came from debug information.
};

// An open binary. Not thread-safe.
class Binary {
 public:
  // Returns null unless the file at `path`, or a separate debug file in
  // /usr/lib/debug, has `build_id`.
  static std::unique_ptr<Binary> Open(const std::string& path,
                                      const std::string& build_id);

  virtual ~Binary() = default;

  // Returns the function that contains `address`, followed by the functions
  // that are inlined there, outermost first.
  virtual std::vector<SourceLocation> Symbolize(uint64_t address) = 0;
  // Returns a location such as "main()+0x1f" if GCC compiled the code at
  // `address`, and otherwise "". This is for OpenMP constructs, to which GCC
  // gives misleading line numbers.
  virtual std::string OffsetInGccCode(uint64_t address) = 0;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_SYMBOLIZE_BINARY_H_

// The symbols and the debug information of a program or library on disk.
#ifndef GPUPROF_LIB_READER_SYMBOLIZE_BINARY_H_
#define GPUPROF_LIB_READER_SYMBOLIZE_BINARY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace gpuprof::reader {

// Either may be empty.
struct SourcePlace {
  std::string function;  // It may be mangled.
  std::string line;      // As in "main.c:12".
  bool has_source = false;
};

class Binary {
 public:
  // Null unless that file, or the system's debug file, has the id.
  static std::unique_ptr<Binary> Open(const std::string& path,
                                      const std::string& build_id);
  static const char* WhyNotOpened();

  virtual ~Binary() = default;

  // The function, and then those inlined into it.
  virtual std::vector<SourcePlace> PlacesAt(uint64_t address) = 0;
  // As in "main()+0x1f", if GCC compiled it. Else empty.
  virtual std::string OffsetInGccCode(uint64_t address) = 0;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_SYMBOLIZE_BINARY_H_

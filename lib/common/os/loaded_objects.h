// The program and its libraries, as they lie in memory. Unlike dlsym and dladdr
// it is safe while another thread runs a library's constructors.
#ifndef GPUPROF_LIB_COMMON_OS_LOADED_OBJECTS_H_
#define GPUPROF_LIB_COMMON_OS_LOADED_OBJECTS_H_

#include <link.h>

#include <array>
#include <climits>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuprof::common {

class LoadedObject {
 public:
  using PathBuffer = std::array<char, PATH_MAX>;

  struct Extent {
    [[nodiscard]] bool Holds(uintptr_t address) const {
      return address >= begin && address < end;
    }

    uintptr_t begin = UINTPTR_MAX;
    uintptr_t end = 0;
  };

  explicit LoadedObject(const dl_phdr_info& info) : info_(info) {}

  [[nodiscard]] bool is_program() const { return *info_.dlpi_name == '\0'; }
  // As the loader knows it; empty for the program.
  [[nodiscard]] const char* path() const { return info_.dlpi_name; }
  [[nodiscard]] absl::string_view FileName() const;
  absl::string_view AbsolutePath(PathBuffer& buffer) const;
  // What was added to the file's addresses.
  [[nodiscard]] uintptr_t bias() const { return info_.dlpi_addr; }

  [[nodiscard]] Extent extent() const;
  [[nodiscard]] bool Holds(const void* address) const {
    return extent().Holds(reinterpret_cast<uintptr_t>(address));
  }
  [[nodiscard]] absl::string_view BuildId() const;
  // Whether it imports or exports a symbol with this in its name.
  [[nodiscard]] bool Mentions(absl::string_view symbol) const;
  // The variables that have initial values.
  void ForEachDataSegment(
      absl::FunctionRef<void(absl::string_view)> visit) const;

  [[nodiscard]] size_t ThreadLocalBytes() const;

 private:
  using Segment = ElfW(Phdr);

  [[nodiscard]] absl::Span<const Segment> segments() const {
    return {info_.dlpi_phdr, info_.dlpi_phnum};
  }
  [[nodiscard]] absl::string_view BytesOf(const Segment& segment) const;

  dl_phdr_info info_;
};

// Of a segment of notes. Empty if it has none.
absl::string_view BuildIdIn(absl::string_view notes, size_t alignment);

// In the order of loading. `visit` must not load or unload anything.
void ForEachLoadedObject(absl::FunctionRef<void(const LoadedObject&)> visit);

// The first that `matches`. Look into it only if it is sure to stay loaded.
std::optional<LoadedObject> FindLoadedObject(
    absl::FunctionRef<bool(const LoadedObject&)> matches);
std::optional<LoadedObject> ObjectWith(const void* address);

// Whether a library whose file name begins so is loaded.
bool HasLibrary(absl::string_view prefix);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_OS_LOADED_OBJECTS_H_

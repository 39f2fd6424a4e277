// Reads a whole file, such as one in /proc, through a FileDescriptor, so that a
// child that is forked meanwhile can close the descriptor.
#include "common/os/proc_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "common/os/file_descriptor.h"

namespace gpuprof::common {

std::string ReadProcFile(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer = {};
  for (ssize_t size = 0;
       (size = read(file.number(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), size);
  }
  return text;
}

}  // namespace gpuprof::common

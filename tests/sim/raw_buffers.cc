// Parses a file of saved CUPTI buffers. tests/gpu/bundle/raw_buffers.cc writes
// such files and describes their format.
#include "sim/raw_buffers.h"

#include <cupti_version.h>

#include <cstring>
#include <fstream>
#include <iomanip>
#include <set>

#include "sim/machine.h"

namespace nvsim {
namespace {

void SetPointer(std::vector<uint8_t>& buffer, size_t offset, const char* text) {
  if (offset + sizeof(text) > buffer.size()) {
    Violation("a pointer is misplaced");
  }
  std::memcpy(buffer.data() + offset, static_cast<const void*>(&text),
              sizeof(text));
}

}  // namespace

std::vector<std::vector<uint8_t>> LoadRawBuffers(const std::string& path) {
  static auto& shared_texts = *new std::set<std::string>;
  std::vector<std::vector<uint8_t>> buffers;
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    uint64_t number = 0;
    std::string text;
    file >> number >> std::quoted(text);
    // The file's CUPTI version must be the simulated one. From CUDA 13 on, the
    // last two digits count updates, and may differ.
    if (word == "cupti" && number != CUPTI_API_VERSION &&
        (number < 130000 || number / 100 != CUPTI_API_VERSION / 100)) {
      Violation(path + " is from another version of CUPTI");
    } else if (word == "time") {
      StepClock(static_cast<int64_t>(number - Now()));
    } else if (word == "buffer") {
      std::vector<uint8_t>& bytes = buffers.emplace_back();
      for (size_t i = 0; i < number; ++i) {
        bytes.push_back(std::stoi(text.substr(2 * i, 2), nullptr, 16));
      }
    } else if (word == "shared") {
      SetPointer(buffers.back(), number,
                 shared_texts.insert(text).first->c_str());
    } else if (word == "owned") {
      SetPointer(buffers.back(), number, strdup(text.c_str()));
    }
  }
  if (buffers.empty()) Violation(path + " has no buffers");
  return buffers;
}

}  // namespace nvsim

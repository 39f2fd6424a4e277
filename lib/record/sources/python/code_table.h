// Turns the raw frames of a Python stack (interpreter.h) into functions and
// source lines.
#ifndef GPUPROF_LIB_RECORD_SOURCES_PYTHON_CODE_TABLE_H_
#define GPUPROF_LIB_RECORD_SOURCES_PYTHON_CODE_TABLE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "record/sources/python/interpreter.h"
#include "record/sources/stacks/code_map.h"

namespace gpuprof::python {

// Innermost frame first. Each entry has Address::python.
using Stack = std::vector<stacks::Address>;

// Returns the innermost line in the program's own files, or if there is none,
// the innermost line. It has the form "train.py:12 in main". Requires a frame.
const std::string& OwnLineOf(const Stack& stack);

// Caches what it reads from code objects. Not thread-safe.
class CodeTable {
 public:
  explicit CodeTable(const Interpreter& python) : python_(python) {}

  // Call before each batch of stacks. A code object may be freed and its
  // address used again, so each one is checked once per batch.
  void BeginBatch();
  // Returns an empty stack if a frame is not valid. That happens if the thread
  // was calling or returning while its frames were read.
  Stack Resolve(const RawStack& raw);

 private:
  // The addresses of the file name, the function name and the line table, and
  // the first line.
  using Identity = std::array<uint64_t, 4>;
  struct Code {
    Identity identity = {};
    uint64_t last_check = 0;
    std::string function;
    std::string file;  // Without its folder.
    bool is_library = false;
    // The byte offset at which each run of instructions ends, and its line.
    std::vector<std::pair<int64_t, int>> lines;
    absl::flat_hash_map<int, std::shared_ptr<const stacks::PythonLine>> by_line;
  };

  Code* CodeAt(uint64_t address);
  [[nodiscard]] std::string ReadText(uint64_t address) const;

  const Interpreter& python_;
  uint64_t batch_ = 1;
  absl::flat_hash_map<uint64_t, Code> codes_;
};

}  // namespace gpuprof::python

#endif  // GPUPROF_LIB_RECORD_SOURCES_PYTHON_CODE_TABLE_H_

// Merges the Python frames of a CPU sample with its native frames.
#ifndef GPUPROF_LIB_RECORD_SOURCES_STACKS_PYTHON_FRAMES_H_
#define GPUPROF_LIB_RECORD_SOURCES_STACKS_PYTHON_FRAMES_H_

#include "record/sources/python/code_table.h"
#include "record/sources/stacks/unwinder.h"

namespace gpuprof::stacks {

// Not thread-safe.
class PythonFrames {
 public:
  explicit PythonFrames(const python::Interpreter& python)
      : in_interpreter_(python.address_in_binary()), codes_(python) {}

  void BeginBatch() { codes_.BeginBatch(); }
  // Replaces the interpreter's own frames in `sample` with those of `raw`, so
  // that the interpreter's work counts for the Python line that it runs.
  // Returns whether the thread is in the interpreter.
  bool Merge(const python::RawStack& raw, UnwindResult& sample);

 private:
  uint64_t in_interpreter_;
  python::CodeTable codes_;
};

}  // namespace gpuprof::stacks

#endif  // GPUPROF_LIB_RECORD_SOURCES_STACKS_PYTHON_FRAMES_H_

// What the reader of a file format gives to the job.
#ifndef GPUPROF_LIB_READER_PROCESS_SOURCE_H_
#define GPUPROF_LIB_READER_PROCESS_SOURCE_H_

#include <functional>

#include "reader/model.h"
#include "reader/name_table.h"

namespace gpuprof::reader {

// A process that has been found, and not read yet.
struct ProcessSource {
  format::Process process;
  format::ClockPair clock;
  // Tells the audience all that comes between BeginProcess and EndProcess.
  std::function<ProcessSummary(NameTable&, const Audience&)> read;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_PROCESS_SOURCE_H_

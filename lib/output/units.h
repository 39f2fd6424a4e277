// Numbers as people read them.
#ifndef GPUPROF_LIB_OUTPUT_UNITS_H_
#define GPUPROF_LIB_OUTPUT_UNITS_H_

#include <string>

#include "analysis/table.h"

namespace gpuprof::output {

// As in "1.25 ms", "12,000", "3.50 MiB" or "11.2 GB/s". Missing is "-".
std::string Readable(const analysis::Cell& cell, analysis::Unit unit);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_UNITS_H_

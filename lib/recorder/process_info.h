// Who this process is.
#ifndef GPUPROF_LIB_RECORDER_PROCESS_INFO_H_
#define GPUPROF_LIB_RECORDER_PROCESS_INFO_H_

#include "format/records.h"

namespace gpuprof::recorder {

// The rank comes from the launcher's variables, so it needs no MPI.
format::Process DescribeThisProcess();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_PROCESS_INFO_H_

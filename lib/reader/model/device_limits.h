// The per-SM limits of NVIDIA GPUs by compute capability, for traces that do
// not include them. Reports need the limits to compute occupancy.
#ifndef GPUPROF_LIB_READER_MODEL_DEVICE_LIMITS_H_
#define GPUPROF_LIB_READER_MODEL_DEVICE_LIMITS_H_

#include "common/format/records.h"

namespace gpuprof::reader {

// Sets each *_per_multiprocessor member that is 0, if the device's compute
// capability is known.
void FillInLimits(format::Device& device);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_DEVICE_LIMITS_H_

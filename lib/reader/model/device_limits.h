// What a multiprocessor of an NVIDIA GPU can hold, by compute capability.
#ifndef GPUPROF_LIB_READER_MODEL_DEVICE_LIMITS_H_
#define GPUPROF_LIB_READER_MODEL_DEVICE_LIMITS_H_

#include "common/format/records.h"

namespace gpuprof::reader {

// Fills in those that the file left at zero, if the capability is known.
void FillInLimits(format::Device& device);

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_DEVICE_LIMITS_H_

// The functions of the next layer or the loader.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_NEXT_LAYER_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_NEXT_LAYER_H_

#include <CL/cl_icd.h>

namespace gpuprof::opencl {

inline constinit cl_icd_dispatch below = {};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_NEXT_LAYER_H_

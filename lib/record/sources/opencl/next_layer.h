// The dispatch table of the next OpenCL layer or of the loader. gpuprof's layer
// forwards calls to it and makes its own queries through it.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_NEXT_LAYER_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_NEXT_LAYER_H_

#include <CL/cl_icd.h>

namespace gpuprof::opencl {

inline constinit cl_icd_dispatch next_layer = {};

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_NEXT_LAYER_H_

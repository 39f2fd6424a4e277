// Records GPU activity through CUPTI. docs/gpu.md explains the choices here.
#ifndef GPUPROF_LIB_SOURCES_CUPTI_CUPTI_SOURCE_H_
#define GPUPROF_LIB_SOURCES_CUPTI_CUPTI_SOURCE_H_

#include <memory>

#include "recorder/source.h"

namespace gpuprof::cupti {

// A recorder::SourceStarter.
std::unique_ptr<recorder::Source> StartSource(const Options& options,
                                              recorder::SourceOutput& out);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_SOURCES_CUPTI_CUPTI_SOURCE_H_

// Creates the activity source, which records GPU activity for one recording
// window (start() to stop()). StartSource (cupti_source.h) is the caller.
// attach.cc defines this, or no_cupti.cc in a build without CUPTI.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_ATTACH_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_ATTACH_H_

#include <memory>

#include "absl/status/statusor.h"
#include "record/recorder/source.h"

namespace gpuprof::cupti {

// Loads CUPTI, subscribes and starts recording. On failure the subscription is
// released again.
absl::StatusOr<std::unique_ptr<recorder::Source>> Attach(
    const Options& options, recorder::SourceOutput& out);

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_ATTACH_H_

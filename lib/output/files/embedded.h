// Source files that cmake/Embed.cmake puts into the command.
#ifndef GPUPROF_LIB_OUTPUT_FILES_EMBEDDED_H_
#define GPUPROF_LIB_OUTPUT_FILES_EMBEDDED_H_

#include "absl/strings/string_view.h"

namespace gpuprof::output::embedded {

extern const absl::string_view kSchema;
extern const absl::string_view kPage;
extern const absl::string_view kStyle;
extern const absl::string_view kScript;

}  // namespace gpuprof::output::embedded

#endif  // GPUPROF_LIB_OUTPUT_FILES_EMBEDDED_H_

// Text files that cmake/Embed.cmake compiles into the gpuprof command.
#ifndef GPUPROF_LIB_OUTPUT_FILES_EMBEDDED_H_
#define GPUPROF_LIB_OUTPUT_FILES_EMBEDDED_H_

#include "absl/strings/string_view.h"

namespace gpuprof::output::embedded {

extern const absl::string_view kSchema;  // export/schema.sql
extern const absl::string_view kPage;    // html/page/page.html
extern const absl::string_view kStyle;   // html/page/page.css
extern const absl::string_view kScript;  // html/page/*.js, bundled

}  // namespace gpuprof::output::embedded

#endif  // GPUPROF_LIB_OUTPUT_FILES_EMBEDDED_H_

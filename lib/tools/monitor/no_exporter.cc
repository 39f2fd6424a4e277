// Replaces exporter.cc in a build without prometheus-cpp, so that `gpuprof
// monitor --listen` fails with an explanation.
#include "tools/monitor/exporter.h"

namespace gpuprof::monitor {

absl::StatusOr<std::unique_ptr<Exporter>> Exporter::Listen(
    absl::string_view /*address*/) {
  return absl::UnimplementedError(
      "this gpuprof was built without prometheus-cpp");
}

}  // namespace gpuprof::monitor

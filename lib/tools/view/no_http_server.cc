// Replaces http_server.cc in a build without CivetWeb, so that `gpuprof view`
// fails with an explanation.
#include "tools/view/http_server.h"

namespace gpuprof::view {

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(
    uint16_t /*port*/,
    Handler /*handler*/) {  // NOLINT(performance-unnecessary-value-param)
  return absl::UnimplementedError(
      "this gpuprof was built without CivetWeb; use gpuprof report");
}

}  // namespace gpuprof::view

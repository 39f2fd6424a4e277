// A stub for the OTF2 export, which replaces the files in otf2/ in a build
// without the OTF2 library. It always fails with an explanation.
#include "output/export/formats.h"

namespace gpuprof::output {

ExportResult ExportOtf2(const ExportRequest& /*request*/,
                        const Staging& /*out*/) {
  return absl::UnimplementedError(
      "this gpuprof was built without OTF2 3 (on Debian, "
      "libopen-trace-format2-dev)");
}

}  // namespace gpuprof::output

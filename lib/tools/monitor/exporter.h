// Serves the latest series at /metrics.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_EXPORTER_H_
#define GPUPROF_LIB_TOOLS_MONITOR_EXPORTER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/monitor/series.h"

namespace gpuprof::monitor {

class Exporter {
 public:
  // `address` is PORT, on loopback, or HOST:PORT. Port 0 takes a free one.
  static absl::StatusOr<std::unique_ptr<Exporter>> Listen(
      absl::string_view address);

  virtual ~Exporter() = default;

  [[nodiscard]] virtual std::string url() const = 0;
  virtual void Publish(const std::vector<Family>& families) = 0;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_EXPORTER_H_

// The HTTP server of `gpuprof monitor --listen`, which serves the latest sample
// to Prometheus at /metrics.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_EXPORTER_H_
#define GPUPROF_LIB_TOOLS_MONITOR_EXPORTER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/monitor/series.h"

namespace gpuprof::monitor {

// Serves from threads of its own until it is destroyed. This is an interface
// because prometheus-cpp is optional.
class Exporter {
 public:
  // `address` is HOST:PORT, or just PORT for the loopback interface. Port 0
  // picks a free port. Returns InvalidArgument for a malformed address.
  static absl::StatusOr<std::unique_ptr<Exporter>> Listen(
      absl::string_view address);

  virtual ~Exporter() = default;

  [[nodiscard]] virtual std::string url() const = 0;
  // Replaces the metrics that later scrapes get.
  virtual void Publish(const std::vector<Family>& families) = 0;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_EXPORTER_H_

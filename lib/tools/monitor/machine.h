// The GPUs and the host as they are now, and as they have lately been.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_MACHINE_H_
#define GPUPROF_LIB_TOOLS_MONITOR_MACHINE_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/format/telemetry.h"
#include "common/telemetry/gpus.h"
#include "common/telemetry/host.h"

namespace gpuprof::monitor {

// A GPU, or the host.
struct Watched {
  [[nodiscard]] const format::Sample& now() const { return history.back(); }
  [[nodiscard]] bool is_host() const {
    return board.index == format::kHostIndex;
  }
  [[nodiscard]] std::string Title() const;
  // Its latest value, with the unit.
  [[nodiscard]] std::string Readable(format::Metric metric) const;

  format::PhysicalGpu board;
  std::deque<format::Sample> history;
  // Since the monitor began.
  std::optional<double> joules;
  std::optional<uint64_t> xids;
  uint64_t last_xid = 0;
};

class Machine {
 public:
  // Takes the readings from which the first rates count. Empty `only` is all.
  explicit Machine(const std::vector<uint32_t>& only);

  void Refresh();

  [[nodiscard]] const std::string& name() const { return name_; }
  // The GPUs, and last the host.
  [[nodiscard]] const std::vector<Watched>& all() const { return all_; }
  [[nodiscard]] const absl::Status& why_no_gpus() const { return why_no_gpus_; }

 private:
  format::Sample Take(const Watched& watched, telemetry::Depth depth);

  std::string name_;
  std::unique_ptr<telemetry::Gpus> gpus_;
  absl::Status why_no_gpus_;
  telemetry::Host host_;
  std::vector<Watched> all_;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_MACHINE_H_

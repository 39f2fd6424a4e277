// Finds past Xid errors (NVIDIA's GPU error reports) in the Linux kernel log,
// for the health checks. NVML reports only the errors that occur while it is
// listening.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_KERNEL_LOG_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_KERNEL_LOG_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"

namespace gpuprof::doctor {

// The Xid errors of each GPU since its last reset.
class KernelLog {
 public:
  // `path` is /dev/kmsg, or a text file with the output of dmesg or journalctl.
  static absl::StatusOr<KernelLog> Read(const std::string& path);

  // `bus_id` is a PCI address in NVML's format, such as "00000000:3B:00.0".
  [[nodiscard]] std::set<uint32_t> XidsOf(absl::string_view bus_id) const;

 private:
  void ParseLine(absl::string_view line);

  // The key is a PCI address, packed into one integer.
  std::map<uint64_t, std::set<uint32_t>> xids_by_address_;
};

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_KERNEL_LOG_H_

// The Xid errors in the kernel's log. NVML tells only of new ones.
#ifndef GPUPROF_LIB_TOOLS_DOCTOR_KERNEL_LOG_H_
#define GPUPROF_LIB_TOOLS_DOCTOR_KERNEL_LOG_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"

namespace gpuprof::doctor {

class KernelLog {
 public:
  // /dev/kmsg, or a file of what dmesg or journalctl printed.
  static absl::StatusOr<KernelLog> Read(const std::string& path);

  // `bus_id` is as NVML spells it.
  [[nodiscard]] std::set<uint32_t> XidsOf(absl::string_view bus_id) const;

 private:
  void Take(absl::string_view line);

  std::map<uint64_t, std::set<uint32_t>> by_place_;
};

}  // namespace gpuprof::doctor

#endif  // GPUPROF_LIB_TOOLS_DOCTOR_KERNEL_LOG_H_

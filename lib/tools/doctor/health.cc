// The health checks of `gpuprof doctor`. They take one NVML sample of each GPU
// and read the Linux kernel log, and report Xid errors, ECC errors, row
// remapping, throttling, and degraded PCIe links and NVLinks.
#include "tools/doctor/health.h"

#include <chrono>
#include <cmath>
#include <future>
#include <set>
#include <thread>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/util/format_units.h"
#include "common/telemetry/gpus.h"
#include "tools/doctor/kernel_log.h"

namespace gpuprof::doctor {
namespace {

using enum format::Metric;
using enum Severity;
using format::Link;
using Findings = std::vector<Finding>;

constexpr char kDrainRemedy[] =
    "Drain the node and reset the GPU. If the error recurs, have the GPU "
    "replaced.";
constexpr char kDriverRemedy[] =
    "See whether nvidia-smi works; if not, restart the node.";
// A few corrected ECC errors are normal.
constexpr double kEccWarningCount = 1000;

// An Xid is the driver's code for a GPU error. A hardware fault fails the
// check, an application's bug is ignored, and any other code is a warning.
void CheckXids(const std::set<uint32_t>& xids, Findings& out) {
  // Xids that an application's bug causes, such as an illegal address.
  constexpr uint32_t kApplicationXids[] = {13, 31, 43, 45};
  // Xids of hardware faults: uncorrected ECC errors, failed row remapping,
  // NVLink, the PCIe bus and the firmware.
  constexpr uint32_t kHardwareXids[] = {48, 62, 64, 74, 79, 95, 119, 120, 140};
  std::vector<uint32_t> fatal;
  std::vector<uint32_t> others;
  for (const uint32_t xid : xids) {
    if (absl::c_linear_search(kApplicationXids, xid)) continue;
    (absl::c_linear_search(kHardwareXids, xid) ? fatal : others).push_back(xid);
  }
  if (!fatal.empty()) {
    out.push_back({kFailed, "xid", "reported Xid " + absl::StrJoin(fatal, ", "),
                   kDrainRemedy});
  }
  if (!others.empty()) {
    out.push_back({kWarning, "xid",
                   "reported Xid " + absl::StrJoin(others, ", "),
                   "Look them up in NVIDIA's catalogue of Xid errors."});
  }
}

// Checks the ECC counts and row remapping. sample[metric] is nullopt if NVML
// does not report the metric, and the comparisons are then false.
void CheckMemory(const format::Sample& sample, Findings& out) {
  const auto count = [&](format::Metric metric) {
    return std::llround(sample[metric].value_or(0));
  };
  if (sample[kEccUncorrected] > 0) {
    out.push_back({kFailed, "ecc",
                   absl::StrCat("has memory errors that were not corrected: ",
                                count(kEccUncorrected)),
                   kDrainRemedy});
  } else if (sample[kEccCorrected] >= kEccWarningCount) {
    out.push_back(
        {kWarning, "ecc",
         absl::StrCat("has corrected ", count(kEccCorrected), " memory errors"),
         "No result is wrong yet. Watch whether the count grows."});
  }
  if (sample[kRowsFailed] > 0) {
    out.push_back({kFailed, "rows", "could not remap a bad row of memory",
                   "Have the GPU replaced."});
  } else if (sample[kRowsPending] > 0) {
    out.push_back({kWarning, "rows",
                   "has a pending remapping of a bad memory row",
                   "Reset the GPU when it is free."});
  }
}

// Throttling by the power limit is a setting and not a fault, so it is not
// reported.
void CheckThrottling(const format::Sample& sample, Findings& out) {
  if (sample[kThrottledByHeat] > 0) {
    const std::optional<double> degrees = sample[kTemperature];
    out.push_back(
        {kWarning, "clocks",
         absl::StrCat("is thermally throttled",
                      degrees ? absl::StrCat(", at ", *degrees, " C") : ""),
         "Have its fans and the airflow checked."});
  } else if (sample[kThrottledByHardware] > 0) {
    out.push_back({kWarning, "clocks", "is throttled by HW slowdown",
                   "Have its power supply and cooling checked."});
  }
}

void CheckLinks(const format::PhysicalGpu& gpu, Findings& out) {
  std::vector<uint32_t> down;
  size_t nvlinks = 0;
  for (const Link& link : gpu.links) {
    // An idle PCIe link drops to a lower generation to save power, but keeps
    // its width. So only the width is checked.
    if (link.kind == Link::kPcie && link.width < link.max_width) {
      out.push_back({kWarning, "pcie",
                     absl::StrCat("has ", link.width, " of its ",
                                  link.max_width, " PCIe lanes"),
                     "Have it reseated, or its riser checked."});
    }
    if (link.kind != Link::kNvlink) continue;
    ++nvlinks;
    if (!link.up) down.push_back(link.number);
  }
  // All NVLinks are down on a GPU without an NVLink bridge, which is normal.
  if (!down.empty() && down.size() < nvlinks) {
    out.push_back({kWarning, "nvlink",
                   absl::StrCat("has ", down.size(), " of ", nvlinks,
                                " NVLinks down: ", absl::StrJoin(down, ", ")),
                   "Unless those links are unconnected by design, reset the "
                   "GPU, and check the fabric manager's log."});
  }
}

// Lists the checks for which there was no data, as a suffix for a message.
std::string DescribeSkippedChecks(const format::PhysicalGpu& gpu,
                                  const format::Sample& sample, bool has_log) {
  std::vector<const char*> skipped;
  if (!has_log) skipped.push_back("past Xid errors");
  if (!sample[kEccUncorrected]) skipped.push_back("ECC");
  if (!sample[kRowsFailed]) skipped.push_back("remapped rows");
  if (!sample[kThrottled]) skipped.push_back("throttling");
  if (gpu.links.empty()) skipped.push_back("links");
  return skipped.empty() ? ""
                         : "; not checked: " + absl::StrJoin(skipped, ", ");
}

// Runs all checks on one GPU. `log` is null if the kernel log is unreadable.
// Each check words its `detail` as the rest of a sentence, such as "is
// thermally throttled", and "GPU N" is prepended here.
Findings CheckGpuHealth(const format::PhysicalGpu& gpu,
                        const format::Sample& sample, const KernelLog* log) {
  Findings out;
  if (sample[kLost] > 0) {
    out.push_back({kFailed, "lost",
                   "cannot be reached by the driver, or needs a reset",
                   "Drain the node, and restart it."});
  }
  if (log != nullptr) CheckXids(log->XidsOf(gpu.bus_id), out);
  CheckMemory(sample, out);
  CheckThrottling(sample, out);
  CheckLinks(gpu, out);
  if (out.empty()) {
    out.push_back({kOk, "health",
                   "shows no fault" +
                       DescribeSkippedChecks(gpu, sample, log != nullptr)});
  }
  for (Finding& finding : out) {
    finding.detail =
        absl::StrCat("GPU ", gpu.index, gpu.bus_id.empty() ? "" : " at ",
                     gpu.bus_id, " ", finding.detail);
    finding.gpu = gpu.index;
    finding.uuid = gpu.uuid;
  }
  return out;
}

Findings CheckAllGpus(const HealthRequest& request) {
  Findings out;
  const auto gpus = telemetry::Gpus::Open();
  const size_t count = gpus.ok() ? (*gpus)->indices().size() : 0;
  if (!gpus.ok()) {
    const bool absent = absl::IsNotFound(gpus.status());
    out.push_back({absent ? kAbsent : kFailed, "health",
                   std::string(gpus.status().message()),
                   absent ? "" : kDriverRemedy});
  }
  if (request.expected_gpus && count < *request.expected_gpus) {
    out.push_back({kFailed, "count",
                   absl::StrCat("the driver shows ", count, " of ",
                                *request.expected_gpus, " GPUs"),
                   "Look for the others with lspci and dmesg."});
  }
  if (!gpus.ok()) return out;
  const bool is_log_given = !request.kernel_log.empty();
  const absl::StatusOr<KernelLog> log =
      KernelLog::Read(is_log_given ? request.kernel_log : "/dev/kmsg");
  if (is_log_given && !log.ok()) {
    out.push_back({kFailed, "xid", std::string(log.status().message()),
                   "Correct --kernel-log."});
  }
  for (const uint32_t index : (*gpus)->indices()) {
    const format::Sample sample =
        (*gpus)->TakeSample(index, telemetry::Depth::kFull);
    Findings findings = CheckGpuHealth((*gpus)->Describe(index), sample,
                                       log.ok() ? &*log : nullptr);
    absl::c_move(findings, std::back_inserter(out));
  }
  return out;
}

}  // namespace

bool CheckHealth(const HealthRequest& request, int64_t timeout_ns,
                 const FindingCallback& report) {
  // NVML calls have no timeout, so they run on a thread that can be abandoned.
  std::packaged_task<Findings()> task(
      [request] { return CheckAllGpus(request); });
  std::future<Findings> result = task.get_future();
  std::thread worker(std::move(task));
  if (result.wait_for(std::chrono::nanoseconds(timeout_ns)) !=
      std::future_status::ready) {
    worker.detach();
    report({kFailed, "health",
            "the driver has not answered in " + analysis::Time(timeout_ns),
            kDriverRemedy});
    return false;
  }
  worker.join();
  absl::c_for_each(result.get(), report);
  return true;
}

}  // namespace gpuprof::doctor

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
#include "tools/doctor/kernel_log.h"
#include "common/telemetry/gpus.h"

namespace gpuprof::doctor {
namespace {

using enum format::Metric;
using enum Verdict;
using format::Link;
using Findings = std::vector<Finding>;

constexpr char kDrain[] =
    "Drain the node and reset the GPU. If it comes back, have the GPU "
    "replaced.";
constexpr char kTryNvidiaSmi[] =
    "See whether nvidia-smi works; if not, restart the node.";
// A few are in the nature of memory.
constexpr double kManyCorrected = 1000;

void CheckXids(const std::set<uint32_t>& xids, Findings& out) {
  // A program's own faults, such as a bad address, and their consequences.
  constexpr uint32_t kOfPrograms[] = {13, 31, 43, 45};
  // Uncorrected memory errors, failed remapping, NVLink, the bus, the firmware.
  constexpr uint32_t kOfHardware[] = {48, 62, 64, 74, 79, 95, 119, 120, 140};
  std::vector<uint32_t> grave;
  std::vector<uint32_t> others;
  for (const uint32_t xid : xids) {
    if (absl::c_linear_search(kOfPrograms, xid)) continue;
    (absl::c_linear_search(kOfHardware, xid) ? grave : others).push_back(xid);
  }
  if (!grave.empty()) {
    out.push_back(
        {kFailed, "xid", "reported Xid " + absl::StrJoin(grave, ", "), kDrain});
  }
  if (!others.empty()) {
    out.push_back({kWarning, "xid",
                   "reported Xid " + absl::StrJoin(others, ", "),
                   "Look them up in NVIDIA's catalogue of Xid errors."});
  }
}

void CheckMemory(const format::Sample& now, Findings& out) {
  const auto count = [&](format::Metric metric) {
    return std::llround(now[metric].value_or(0));
  };
  if (now[kEccUncorrected] > 0) {
    out.push_back({kFailed, "ecc",
                   absl::StrCat("has memory errors that were not corrected: ",
                                count(kEccUncorrected)),
                   kDrain});
  } else if (now[kEccCorrected] >= kManyCorrected) {
    out.push_back(
        {kWarning, "ecc",
         absl::StrCat("has corrected ", count(kEccCorrected), " memory errors"),
         "No result is wrong yet. Watch whether the count grows."});
  }
  if (now[kRowsFailed] > 0) {
    out.push_back({kFailed, "rows", "could not remap a bad row of memory",
                   "Have the GPU replaced."});
  } else if (now[kRowsPending] > 0) {
    out.push_back({kWarning, "rows",
                   "has a bad row of memory that waits to be remapped",
                   "Reset the GPU when it is free."});
  }
}

// A power limit is a choice, and no fault.
void CheckClocks(const format::Sample& now, Findings& out) {
  if (now[kThrottledByHeat] > 0) {
    const std::optional<double> degrees = now[kTemperature];
    out.push_back(
        {kWarning, "clocks",
         absl::StrCat("is slowed by heat",
                      degrees ? absl::StrCat(", at ", *degrees, " C") : ""),
         "Have its fans and the airflow checked."});
  } else if (now[kThrottledByHardware] > 0) {
    out.push_back({kWarning, "clocks", "is slowed by the hardware's brake",
                   "Have its power supply and cooling checked."});
  }
}

void CheckLinks(const format::PhysicalGpu& board, Findings& out) {
  std::vector<uint32_t> down;
  size_t nvlinks = 0;
  for (const Link& link : board.links) {
    // An idle link lowers its generation by design, but not its width.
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
  // All are down where no bridge is fitted.
  if (!down.empty() && down.size() < nvlinks) {
    out.push_back({kWarning, "nvlink",
                   absl::StrCat("has ", down.size(), " of ", nvlinks,
                                " NVLinks down: ", absl::StrJoin(down, ", ")),
                   "Unless it is wired so, reset the GPU, and check the fabric "
                   "manager's log."});
  }
}

std::string Unchecked(const format::PhysicalGpu& board, const format::Sample& now,
                      bool has_log) {
  std::vector<const char*> what;
  if (!has_log) what.push_back("past Xid errors");
  if (!now[kEccUncorrected]) what.push_back("ECC");
  if (!now[kRowsFailed]) what.push_back("remapped rows");
  if (!now[kThrottled]) what.push_back("throttling");
  if (board.links.empty()) what.push_back("links");
  return what.empty() ? "" : "; not known: " + absl::StrJoin(what, ", ");
}

Findings Examine(const format::PhysicalGpu& board, const format::Sample& now,
                 const KernelLog* log) {
  Findings out;
  if (now[kLost] > 0) {
    out.push_back({kFailed, "lost",
                   "cannot be reached by the driver, or needs a reset",
                   "Drain the node, and restart it."});
  }
  if (log != nullptr) CheckXids(log->XidsOf(board.bus_id), out);
  CheckMemory(now, out);
  CheckClocks(now, out);
  CheckLinks(board, out);
  if (out.empty()) {
    out.push_back({kOk, "health",
                   "shows no fault" + Unchecked(board, now, log != nullptr)});
  }
  for (Finding& finding : out) {
    finding.detail =
        absl::StrCat("GPU ", board.index, board.bus_id.empty() ? "" : " at ",
                     board.bus_id, " ", finding.detail);
    finding.gpu = board.index;
    finding.uuid = board.uuid;
  }
  return out;
}

Findings AskDriver(const HealthRequest& request) {
  Findings out;
  const auto gpus = telemetry::Gpus::Open();
  const size_t count = gpus.ok() ? (*gpus)->indices().size() : 0;
  if (!gpus.ok()) {
    const bool absent = absl::IsNotFound(gpus.status());
    out.push_back({absent ? kAbsent : kFailed, "health",
                   std::string(gpus.status().message()),
                   absent ? "" : kTryNvidiaSmi});
  }
  if (request.expected_gpus && count < *request.expected_gpus) {
    out.push_back({kFailed, "count",
                   absl::StrCat("the driver shows ", count, " of ",
                                *request.expected_gpus, " GPUs"),
                   "Look for the others with lspci and dmesg."});
  }
  if (!gpus.ok()) return out;
  const bool named = !request.kernel_log.empty();
  const absl::StatusOr<KernelLog> log =
      KernelLog::Read(named ? request.kernel_log : "/dev/kmsg");
  if (named && !log.ok()) {
    out.push_back({kFailed, "xid", std::string(log.status().message()),
                   "Correct --kernel-log."});
  }
  for (const uint32_t index : (*gpus)->indices()) {
    const format::Sample now = (*gpus)->Take(index, telemetry::Depth::kFull);
    Findings own =
        Examine((*gpus)->Describe(index), now, log.ok() ? &*log : nullptr);
    absl::c_move(own, std::back_inserter(out));
  }
  return out;
}

}  // namespace

bool CheckHealth(const HealthRequest& request, int64_t timeout_ns,
                 const Listener& tell) {
  std::packaged_task<Findings()> ask([request] { return AskDriver(request); });
  std::future<Findings> answer = ask.get_future();
  std::thread asking(std::move(ask));
  if (answer.wait_for(std::chrono::nanoseconds(timeout_ns)) !=
      std::future_status::ready) {
    asking.detach();
    tell({kFailed, "health",
          "the driver has not answered in " + analysis::Time(timeout_ns),
          kTryNvidiaSmi});
    return false;
  }
  asking.join();
  absl::c_for_each(answer.get(), tell);
  return true;
}

}  // namespace gpuprof::doctor

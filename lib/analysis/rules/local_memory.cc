// The finding local-memory: kernels whose threads keep values in local memory,
// which is in DRAM behind the caches. The trace gives only its size. The saving
// assumes that each byte is written to and read from DRAM once:
//   min(2 x threads x bytes per thread / peak bandwidth, half of the duration).
#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/rules/all.h"
#include "analysis/rules/exclusive_time.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/trackers/products.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class LocalMemoryRule final : public Rule {
 public:
  explicit LocalMemoryRule(ProcessContext& context)
      : Rule(context),
        host_(context.Use<HostTracker>()),
        products_(context.Use<Products>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy != nullptr || !Wants(work)) return;
    if (work.kind != format::kCompute || work.span.duration_ns == 0 ||
        work.kernel->local_bytes_per_thread == 0) {
      return exclusive_.Add(work, nullptr);
    }
    Tally* tally =
        &by_kernel_[{work.kernel->name, work.kernel->local_bytes_per_thread}];
    ++tally->count;
    exclusive_.Add(work, [tally, fraction = Saving(work),
                          site = host_.launch_site()](int64_t ns) {
      tally->Add(site, NearestInt(fraction * static_cast<double>(ns)), 0);
    });
  }
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    exclusive_.Finish();
  }

  void Merge(LocalMemoryRule& later) { AddByKey(by_kernel_, later.by_kernel_); }

  std::vector<Finding> Finish() override {
    if (by_kernel_.empty()) return {};
    const auto& [key, worst] =
        *absl::c_max_element(by_kernel_, [this](const auto& a, const auto& b) {
          return std::tie(a.second.cost_ns, names()[a.first.first]) <
                 std::tie(b.second.cost_ns, names()[b.first.first]);
        });
    Tally all;
    for (const auto& entry : by_kernel_) all += entry.second;
    all.by_site = worst.by_site;
    return {{.rule = "local-memory",
             .tally = all,
             .evidence = absl::StrCat(
                 Counted(all.count, "kernel launch", "kernel launches"),
                 " used local memory, for spilled registers or for arrays. The "
                 "most expensive kernel has ",
                 Size(key.second), " per thread."),
             .remedy =
                 "Allow more registers (raise --maxrregcount, or loosen "
                 "__launch_bounds__), index arrays only with constants, or "
                 "split the kernel. nvcc -Xptxas -v prints the spills.",
             .kernel = names()[key.first]}};
  }

 private:
  // Returns a fraction of the duration, which is zero for an unknown GPU.
  double Saving(const reader::GpuWork& work) {
    const uint32_t id = work.stream_id.device;
    std::optional<double> bytes_per_s = products_.PeaksOf(id).bytes_per_s();
    if (const format::Device* device = context().DeviceOf(id);
        !bytes_per_s && device != nullptr) {
      bytes_per_s = PeakBytesPerSecond(*device);
    }
    if (!bytes_per_s) return 0;
    double bytes = 2.0 * work.kernel->local_bytes_per_thread;
    for (size_t axis = 0; axis < 3; ++axis) {
      bytes *= 1.0 * work.kernel->grid[axis] * work.kernel->block[axis];
    }
    return std::min(
        1e9 * bytes / *bytes_per_s / static_cast<double>(work.span.duration_ns),
        0.5);
  }

  const HostTracker& host_;
  Products& products_;
  ExclusiveTime exclusive_;
  // By name and local bytes per thread.
  std::map<std::pair<format::NameId, uint32_t>, Tally> by_kernel_;
};

}  // namespace

const RuleKind kLocalMemoryRule = {FactoryOf<LocalMemoryRule>()};

}  // namespace gpuprof::analysis

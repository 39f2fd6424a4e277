// The base class of reports that sum hardware counters by kernel.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_KERNEL_REPORT_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_KERNEL_REPORT_H_

#include <map>

#include "analysis/framework/report.h"
#include "analysis/totals/launch_counters.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {

// Filters the hardware counter samples, one for each measured launch, and
// merges and serializes the sums. A subclass implements OnLaunch() and
// Finish(). `Sums` needs operator+= and Serialize.
template <typename Sums>
class KernelReport : public Report {
 public:
  using Report::Report;

  void OnHwCounterSample(const format::HwCounterSample& launch) final {
    if (launch.kernel != format::kNoId && WantsTime(launch.span.start_ns) &&
        WantsDevice(launch.device)) {
      OnLaunch(launch);
    }
  }
  void Merge(KernelReport& later) { AddByKey(sums_, later.sums_); }
  void Serialize(reader::Archive& archive) final { archive(sums_); }

 protected:
  // The key is the kernel's name and an optional second name, such as a
  // metric's.
  std::map<NamePair, Sums>& sums() { return sums_; }

 private:
  // Receives the counters of each kernel launch that --from, --to and --device
  // select.
  virtual void OnLaunch(const format::HwCounterSample& launch) = 0;

  std::map<NamePair, Sums> sums_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_KERNEL_REPORT_H_

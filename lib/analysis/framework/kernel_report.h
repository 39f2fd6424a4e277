// A report on the hardware counters of each kernel.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_KERNEL_REPORT_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_KERNEL_REPORT_H_

#include <map>

#include "analysis/framework/report.h"
#include "analysis/totals/launch_counters.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {

// The sums are by kernel, and by a second name if there is one.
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
  std::map<NamePair, Sums>& sums() { return sums_; }

 private:
  virtual void OnLaunch(const format::HwCounterSample& launch) = 0;

  std::map<NamePair, Sums> sums_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_KERNEL_REPORT_H_

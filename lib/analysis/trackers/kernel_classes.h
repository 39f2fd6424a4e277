// Gives each kernel launch its class, and sums the time of each class.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_KERNEL_CLASSES_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_KERNEL_CLASSES_H_

#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/framework/process_context.h"
#include "analysis/framework/table.h"
#include "analysis/names/kernel_class.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

// Kernel time in nanoseconds, by class.
class ClassTimes {
 public:
  using Ranking = std::vector<std::pair<KernelClass, WideInt>>;

  void Add(KernelClass kernel_class, WideInt ns) {
    ns_[static_cast<size_t>(kernel_class)] += ns;
  }
  ClassTimes& operator+=(const ClassTimes& other);
  void Serialize(auto& archive) { archive(ns_); }

  [[nodiscard]] WideInt total_ns() const;
  // The classes that have time, the longest first.
  [[nodiscard]] Ranking Ranked() const;
  // Whether a split by class says anything. It does not if most time is in
  // kernels of no known class, as in a typical simulation, or in one class.
  [[nodiscard]] bool is_informative() const;

 private:
  std::array<WideInt, kKernelClassNames.size()> ns_ = {};
};

inline const char* NameOf(KernelClass kernel_class) {
  return kKernelClassNames[static_cast<size_t>(kernel_class)];
}

// Get the process's instance with context.Use<KernelClasses>().
class KernelClasses final : public reader::Visitor {
 public:
  explicit KernelClasses(const ProcessContext& context);

  // `work` must be a kernel.
  KernelClass Of(const reader::GpuWork& work);
  // For a kernel whose launch is unknown.
  KernelClass OfName(format::NameId kernel);
  // Of the selected kernels so far.
  [[nodiscard]] const ClassTimes& times() const { return times_; }

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override;

 private:
  const reader::NameTable& names_;
  const Selection& selection_;
  NameCache<std::optional<KernelClass>> by_pattern_;
  NameCache<KernelClass> by_operator_;
  NameCache<KernelClass> by_name_;
  ClassTimes times_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_KERNEL_CLASSES_H_

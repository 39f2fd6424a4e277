// The first of these decides a launch's class: whether it communicates, the
// user's patterns, the innermost PyTorch operator, and the kernel's name.
#include "analysis/trackers/kernel_classes.h"

#include <functional>

#include "absl/algorithm/container.h"
#include "common/format/gpu_work_kinds.h"

namespace gpuprof::analysis {

ClassTimes& ClassTimes::operator+=(const ClassTimes& other) {
  for (size_t i = 0; i < ns_.size(); ++i) ns_[i] += other.ns_[i];
  return *this;
}

WideInt ClassTimes::total_ns() const {
  return absl::c_accumulate(ns_, WideInt{0});
}

ClassTimes::Ranking ClassTimes::Ranked() const {
  Ranking ranking;
  for (size_t i = 0; i < ns_.size(); ++i) {
    if (ns_[i] > 0) ranking.emplace_back(static_cast<KernelClass>(i), ns_[i]);
  }
  std::ranges::stable_sort(ranking, std::greater<>(),
                           &Ranking::value_type::second);
  return ranking;
}

bool ClassTimes::is_informative() const {
  const WideInt unknown_ns = ns_[static_cast<size_t>(KernelClass::kOther)];
  const WideInt compute_ns =
      total_ns() - ns_[static_cast<size_t>(KernelClass::kCommunication)];
  return 2 * unknown_ns < compute_ns && Ranked().size() > 1;
}

KernelClasses::KernelClasses(const ProcessContext& context)
    : names_(context.names()),
      selection_(context.selection()),
      by_pattern_([this](format::NameId name) -> std::optional<KernelClass> {
        for (const auto& [kernel_class, pattern] :
             selection_.filter.kernel_classes) {
          if (format::MatchesPattern(names_[name], pattern)) {
            return kernel_class;
          }
        }
        return std::nullopt;
      }),
      by_operator_(names_, ClassOfOperatorName),
      by_name_(names_, ClassOfKernelName) {}

KernelClass KernelClasses::OfName(format::NameId kernel) {
  return names_.IsCommunication(kernel)
             ? KernelClass::kCommunication
             : by_pattern_[kernel].value_or(by_name_[kernel]);
}

KernelClass KernelClasses::Of(const reader::GpuWork& work) {
  if (work.kind == format::kCommunication) return KernelClass::kCommunication;
  const format::NameId kernel = work.kernel->name;
  if (work.op != format::kNoId && !by_pattern_[kernel]) {
    if (const auto chosen = by_pattern_[work.op]) return *chosen;
    // An operator of a serving engine may also write the cache or project.
    const KernelClass of_operator = by_operator_[work.op];
    const bool is_side_job = of_operator == KernelClass::kAttention &&
                             by_name_[kernel] != KernelClass::kOther;
    if (of_operator != KernelClass::kOther && !is_side_job) return of_operator;
  }
  return OfName(kernel);
}

void KernelClasses::OnGpuWork(const reader::GpuWork& work) {
  if (work.kernel != nullptr && selection_.Wants(work)) {
    times_.Add(Of(work), work.span.duration_ns);
  }
}

void KernelClasses::OnTotals(absl::Span<const format::Total> totals,
                             int64_t time_ns) {
  if (!selection_.WantsTime(time_ns)) return;
  for (const format::Total& total : totals) {
    if (total.kind == format::Total::Kind::kKernel &&
        selection_.WantsDevice(total.device)) {
      times_.Add(OfName(total.name), total.total_ns);
    }
  }
}

}  // namespace gpuprof::analysis

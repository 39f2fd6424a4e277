// GPU time and occupancy by kernel.
#include <array>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"
#include "analysis/totals/occupancy.h"

namespace gpuprof::analysis {
namespace {

class Kernels final : public Report {
 public:
  using Report::Report;

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kernel == nullptr || !Wants(work)) return;
    Totals& totals = by_name_[work.kernel->name];
    totals.durations.Add(work.span.duration_ns);
    const std::optional<Occupancy> occupancy =
        Occupancy::Of(*work.kernel, context().DeviceOf(work.place.device));
    if (!occupancy) return;
    // Files that round to microseconds have kernels that take none.
    const auto weight =
        static_cast<double>(std::max<int64_t>(work.span.duration_ns, 1));
    totals.limited[occupancy->limiter] += weight;
    totals.theoretical += weight * occupancy->theoretical;
    totals.with_its_grid += weight * occupancy->with_its_grid;
  }

  void OnOpenWork(const format::OpenWork& work) override {
    if (work.kernel != format::kNoId && Wants(work)) {
      ++by_name_[work.kernel].open;
    }
  }

  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns) || !filter().devices.empty()) return;
    for (const format::Total& total : totals) {
      if (total.kind == format::Total::Kind::kKernel) {
        by_name_[total.name].durations.Add(total);
      }
    }
  }

  void Merge(Kernels& later) { AddByKey(by_name_, later.by_name_); }

  void Serialize(reader::Archive& archive) override { archive(by_name_); }

  Table Finish() override {
    TimedRows rows("Kernels", {{"name", Unit::kKernelName, "Name"}},
                   {{"occupancy", Unit::kShare, "Occupancy"},
                    {"occupancy_limiter", Unit::kText, "Limiter"},
                    {"grid_occupancy", Unit::kShare},
                    {"open", Unit::kCount, "Open", true}});
    for (const auto& [name, totals] : by_name_) {
      const double weight = absl::c_accumulate(totals.limited, 0.0);
      const size_t limiter =
          absl::c_max_element(totals.limited) - totals.limited.begin();
      rows.Add({names()[name]}, totals.durations,
               {Ratio(totals.theoretical, weight),
                TextIfAny(weight > 0 ? Occupancy::kLimiterNames[limiter] : ""),
                Ratio(totals.with_its_grid, weight), Number(totals.open)});
    }
    Table table = std::move(rows).Finish();
    // The name needs the room more.
    table.SetHeading("min_ns", "");
    table.SetHeading("median_ns", "");
    return table;
  }

 private:
  // The occupancies are sums, weighted by time.
  struct Totals {
    void Serialize(auto& archive) {
      archive(durations, limited, theoretical, with_its_grid, open);
    }
    Totals& operator+=(const Totals& other) {
      durations += other.durations;
      for (size_t i = 0; i < limited.size(); ++i) {
        limited[i] += other.limited[i];
      }
      theoretical += other.theoretical;
      with_its_grid += other.with_its_grid;
      open += other.open;
      return *this;
    }

    DurationHistogram durations;
    std::array<double, Occupancy::kLimiters> limited = {};
    double theoretical = 0;
    double with_its_grid = 0;
    uint64_t open = 0;  // Launches that were not seen to end.
  };

  absl::flat_hash_map<format::NameId, Totals> by_name_;
};

}  // namespace

const ReportKind kKernels = {"kernels", "GPU time and occupancy by kernel",
                             FactoryOf<Kernels>()};

}  // namespace gpuprof::analysis

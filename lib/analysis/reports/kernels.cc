// The report `kernels`: GPU time and occupancy. A row is one kernel name, with
// statistics of its launches' durations over all GPUs and processes. The
// occupancy is the theoretical one, from each launch's configuration, averaged
// with the launches' durations as weights.
#include <array>

#include "absl/container/flat_hash_map.h"
#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"
#include "analysis/totals/occupancy.h"
#include "analysis/trackers/argument_groups.h"
#include "analysis/trackers/kernel_classes.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

class Kernels final : public Report {
 public:
  explicit Kernels(ProcessContext& context)
      : Report(context),
        groups_(context.Use<ArgumentGroups>()),
        classes_(context.Use<KernelClasses>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    const Group group = groups_.OfLaunch();
    if (work.kernel == nullptr || !Wants(work) || !group.is_wanted()) return;
    Totals& totals = by_name_[{work.kernel->name, group.id}];
    totals.durations.Add(work.span.duration_ns);
    totals.by_class.Add(classes_.Of(work), work.span.duration_ns);
    totals.local_bytes =
        std::max(totals.local_bytes, work.kernel->local_bytes_per_thread);
    const std::optional<Occupancy> occupancy =
        Occupancy::Of(*work.kernel, context().DeviceOf(work.stream_id.device));
    if (!occupancy) return;
    // The weight is at least 1 ns, because a kernel can have zero duration in a
    // trace that rounds to microseconds.
    const auto weight =
        static_cast<double>(std::max<int64_t>(work.span.duration_ns, 1));
    totals.by_limiter[occupancy->limiter] += weight;
    totals.theoretical += weight * occupancy->theoretical;
    totals.grid_limited += weight * occupancy->grid_limited;
  }

  // Open work was launched but not seen to finish, so it has no duration.
  void OnOpenWork(const format::OpenWork& work) override {
    if (work.kernel != format::kNoId && Wants(work) &&
        groups_.Ungrouped().is_wanted()) {
      ++by_name_[{work.kernel}].open;
    }
  }

  // A summary has sums and histograms instead of individual events.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns) || !groups_.Ungrouped().is_wanted()) return;
    for (const format::Total& total : totals) {
      if (total.kind == format::Total::Kind::kKernel &&
          WantsDevice(total.device)) {
        by_name_[{total.name}].durations.Add(total);
      }
    }
  }

  void Merge(Kernels& later) { AddByKey(by_name_, later.by_name_); }

  void Serialize(reader::Archive& archive) override { archive(by_name_); }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    TimedRows rows("Kernels",
                   Join<Column>({{{"name", Unit::kKernelName, "Name"}},
                                 groups_.Columns()}),
                   {{"class", Unit::kText, "Class"},
                    {"occupancy", Unit::kShare, "Occupancy"},
                    {"occupancy_limiter", Unit::kText, "Limiter"},
                    {"grid_occupancy", Unit::kShare},
                    {"open", Unit::kCount, "Open", true},
                    {"local_bytes", Unit::kBytes, "Local", true}});
    for (const auto& [key, totals] : by_name_) {
      // Each launch's weight went to exactly one limiter, the resource (such as
      // registers) that limited its occupancy, so their sum is the total
      // weight. The limiter shown is the one with the most time.
      const double weight = absl::c_accumulate(totals.by_limiter, 0.0);
      const size_t limiter =
          absl::c_max_element(totals.by_limiter) - totals.by_limiter.begin();
      // One kernel can serve operators of several classes.
      const ClassTimes::Ranking ranked = totals.by_class.Ranked();
      const KernelClass main_class =
          ranked.empty() ? classes_.OfName(key.first) : ranked.front().first;
      rows.Add(
          Join<Cell>({{names()[key.first]}, groups_.Cells(key.second)}),
          totals.durations,
          {std::string(NameOf(main_class)), Ratio(totals.theoretical, weight),
           TextIfAny(weight > 0 ? Occupancy::kLimiterNames[limiter] : ""),
           Ratio(totals.grid_limited, weight), Number(totals.open),
           NumberIf(totals.local_bytes > 0, totals.local_bytes)});
    }
    Table table = std::move(rows).Finish();
    groups_.Complete(table);
    // Hide these in the terminal, to leave room for long kernel names.
    table.SetHeading("min_ns", "");
    table.SetHeading("median_ns", "");
    // The kernels of a typical simulation have no class.
    if (absl::c_all_of(table.rows, [&](const Row& row) {
          return table.TextIn(row, "class") == NameOf(KernelClass::kOther);
        })) {
      table.SetHeading("class", "");
    }
    return table;
  }

 private:
  struct Totals {
    void Serialize(auto& archive) {
      archive(durations, by_class, by_limiter, theoretical, grid_limited, open,
              local_bytes);
    }
    Totals& operator+=(const Totals& other) {
      durations += other.durations;
      by_class += other.by_class;
      for (size_t i = 0; i < by_limiter.size(); ++i) {
        by_limiter[i] += other.by_limiter[i];
      }
      theoretical += other.theoretical;
      grid_limited += other.grid_limited;
      open += other.open;
      local_bytes = std::max(local_bytes, other.local_bytes);
      return *this;
    }

    DurationHistogram durations;
    ClassTimes by_class;
    // The summed weights of the launches, by the resource that limited them.
    std::array<double, Occupancy::kLimiters> by_limiter = {};
    double theoretical = 0;  // The sum of weight x occupancy.
    // The sum of weight x Occupancy::grid_limited, the occupancy capped by the
    // number of warps in the grid.
    double grid_limited = 0;
    uint64_t open = 0;         // Launches whose end was not recorded.
    uint32_t local_bytes = 0;  // Per thread, the most of any launch.
  };

  const ArgumentGroups& groups_;
  KernelClasses& classes_;
  absl::flat_hash_map<NamePair, Totals> by_name_;  // By name and group.
};

}  // namespace

const ReportKind kKernels = {.name = "kernels",
                             .summary = "GPU time and occupancy by kernel",
                             .factory = FactoryOf<Kernels>(),
                             .uses_arguments = true};

}  // namespace gpuprof::analysis

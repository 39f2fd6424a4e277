// The report `counters`: the values that the program recorded with
// GPUPROF_COUNTER (for hardware counters, see metrics.cc). A row is one counter
// name, over all threads and processes. Minimum, mean and maximum cover only
// the finite values.
#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class Counters final : public Report {
 public:
  using Report::Report;

  void OnInstants(uint32_t /*tid*/,
                  absl::Span<const reader::ThreadEvent> events) override {
    for (const reader::ThreadEvent& event : events) {
      if (event.kind == reader::ThreadEvent::Kind::kCounter &&
          WantsTime(event.time_ns)) {
        by_name_[event.name].Add(UnixTime(event.time_ns), event.real);
      }
    }
  }

  void Merge(Counters& later) { AddByKey(by_name_, later.by_name_); }

  void Serialize(reader::Archive& archive) override { archive(by_name_); }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = {
        .title = "Counters",
        .columns = {{"name", Unit::kName, "Name"},
                    {"count", Unit::kCount, "Count"},
                    {"min", Unit::kReal, "Min"},
                    {"mean", Unit::kReal, "Mean"},
                    {"max", Unit::kReal, "Max"},
                    {"last", Unit::kReal, "Last"},
                    {"non_finite", Unit::kCount, "NaN or inf", true}}};
    for (const auto& [name, stats] : by_name_) {
      // Skip the counter "next step". A program records it only to set the
      // number of its next iteration.
      if (names().DescribesSteps(name)) continue;
      const auto if_finite = [any = stats.finite > 0](double value) {
        return any ? Cell(value) : Missing();
      };
      const auto mean =
          static_cast<double>(stats.sum / std::max<uint64_t>(stats.finite, 1));
      table.rows.push_back({names()[name], Number(stats.count),
                            if_finite(stats.min), if_finite(mean),
                            if_finite(stats.max), stats.last,
                            Number(stats.count - stats.finite)});
    }
    table.SortBy("count");
    return table;
  }

 private:
  // One counter's statistics. Times are wall-clock times, so that the last
  // value can be chosen across processes.
  struct CounterStats {
    void Serialize(auto& archive) {
      archive(count, finite, sum, min, max, last, last_ns);
    }

    void Add(int64_t time_ns, double value) {
      *this +=
          std::isfinite(value)
              ? CounterStats{1, 1, value, value, value, value, time_ns}
              : CounterStats{.count = 1, .last = value, .last_ns = time_ns};
    }

    CounterStats& operator+=(const CounterStats& other) {
      count += other.count;
      finite += other.finite;
      sum += other.sum;
      min = std::min(min, other.min);
      max = std::max(max, other.max);
      if (other.last_ns >= last_ns) {
        last_ns = other.last_ns;
        last = other.last;
      }
      return *this;
    }

    uint64_t count = 0;
    uint64_t finite = 0;  // The values that are neither NaN nor infinite.
    long double sum = 0;
    double min = HUGE_VAL;
    double max = -HUGE_VAL;
    double last = 0;
    int64_t last_ns = INT64_MIN;  // The Unix time of `last`.
  };

  absl::flat_hash_map<format::NameId, CounterStats> by_name_;
};

}  // namespace

const ReportKind kCounters = {"counters",
                              "the range and last value of each counter",
                              FactoryOf<Counters>()};

}  // namespace gpuprof::analysis

// The samples of each counter.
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
    Table table = {
        .title = "Counters",
        .columns = {{"name", Unit::kName, "Name"},
                    {"count", Unit::kCount, "Count"},
                    {"min", Unit::kReal, "Min"},
                    {"mean", Unit::kReal, "Mean"},
                    {"max", Unit::kReal, "Max"},
                    {"last", Unit::kReal, "Last"},
                    {"non_finite", Unit::kCount, "NaN or inf", true}}};
    for (const auto& [name, samples] : by_name_) {
      if (names().SetsStepNumber(name)) continue;
      const auto if_any = [any = samples.finite > 0](double value) {
        return any ? Cell(value) : Missing();
      };
      const auto mean = static_cast<double>(
          samples.sum / std::max<uint64_t>(samples.finite, 1));
      table.rows.push_back({names()[name], Number(samples.count),
                            if_any(samples.min), if_any(mean),
                            if_any(samples.max), samples.last,
                            Number(samples.count - samples.finite)});
    }
    table.SortBy("count");
    return table;
  }

 private:
  struct Samples {
    void Serialize(auto& archive) {
      archive(count, finite, sum, min, max, last, last_ns);
    }

    void Add(int64_t time_ns, double value) {
      ++count;
      if (time_ns >= last_ns) {
        last_ns = time_ns;
        last = value;
      }
      if (!std::isfinite(value)) return;
      ++finite;
      sum += value;
      min = std::min(min, value);
      max = std::max(max, value);
    }

    Samples& operator+=(const Samples& other) {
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
    uint64_t finite = 0;
    long double sum = 0;
    double min = HUGE_VAL;
    double max = -HUGE_VAL;
    double last = 0;
    int64_t last_ns = INT64_MIN;
  };

  absl::flat_hash_map<format::NameId, Samples> by_name_;
};

}  // namespace

const ReportKind kCounters = {"counters",
                              "the range and last value of each counter",
                              FactoryOf<Counters>()};

}  // namespace gpuprof::analysis

// The reports on time in OpenMP constructs, summed over all threads and
// processes. A row of `openmp` is one kind of construct, such as "parallel" or
// "implicit barrier". A row of `openmp-lines` is one construct and source line.
//
// Each instance of a construct is recorded as a range, a named interval on the
// host. Its name is the construct and, if known, its source location, as in
// "loop at main.c:12".
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "analysis/names/openmp_constructs.h"
#include "analysis/reports/all.h"
#include "analysis/util/duration_histogram.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// The report `openmp`, or with kByLine `openmp-lines`.
template <bool kByLine>
class OpenMp final : public Report {
 public:
  using Report::Report;

  void OnOpenMp(const format::Range& range,
                reader::RangeChange change) override {
    if (!WantsTime(range.begin_ns)) return;
    // kLeftOpen means that the range was not seen to end. That is normal for a
    // worker's last idle period, which ends only with the trace, so that period
    // counts as closed.
    if (change == reader::RangeChange::kEnd ||
        (change == reader::RangeChange::kLeftOpen &&
         names()[range.name] == "idle")) {
      by_name_[range.name].closed.Add(range.duration_ns);
    } else if (change == reader::RangeChange::kLeftOpen) {
      ++by_name_[range.name].open;
    }
  }

  // A summary has sums and histograms instead of individual events.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns)) return;
    for (const format::Total& total : totals) {
      if (total.is_openmp) by_name_[total.name].closed.Add(total);
    }
  }

  void Merge(OpenMp& later) { AddByKey(by_name_, later.by_name_); }

  void Serialize(reader::Archive& archive) override { archive(by_name_); }

  Table Finish() override {
    using Key = std::pair<std::string, std::string>;  // Construct and line.
    // Split each name at " at ". `openmp` sums over the locations, and
    // `openmp-lines` leaves out constructs that have none.
    std::map<Key, Totals> by_key;
    for (const auto& [name, totals] : by_name_) {
      Key key = absl::StrSplit(names()[name],
                               absl::MaxSplits(reader::kBeforeLocation, 1));
      if (kByLine && key.second.empty()) continue;
      if (!kByLine) key.second.clear();
      by_key[key] += totals;
    }
    // A column's final `true` hides it in the terminal if it is all zero.
    Table table = {
        .title = kByLine ? "OpenMP by line" : "OpenMP, summed over the threads",
        .columns = Join<Column>(
            {{{"name", Unit::kName, "Construct"}},
             kByLine ? std::vector<Column>{{"line", Unit::kText, "Line"}}
                     : std::vector<Column>(),
             DurationHistogram::Columns(/*detailed=*/true),
             {{"open", Unit::kCount, "Open", true}}})};
    for (const auto& [key, totals] : by_key) {
      table.rows.push_back(
          Join<Cell>({kByLine ? Row{key.first, key.second} : Row{key.first},
                      totals.closed.Cells(),
                      {Number(totals.open)}}));
    }
    if (!kByLine) AddWaitingNote(by_key, table);
    table.SortBy("total_ns");
    return table;
  }

 private:
  struct Totals {
    void Serialize(auto& archive) { archive(closed, open); }
    Totals& operator+=(const Totals& other) {
      closed += other.closed;
      open += other.open;
      return *this;
    }

    DurationHistogram closed;
    uint64_t open = 0;  // Instances that never ended.
  };

  // Adds a note with the waiting time as a share of the time in implicit tasks,
  // which is the threads' time in parallel regions. There is no note if an
  // implicit task never ended, since its time is unknown, or if the waiting
  // time exceeds the time in implicit tasks.
  static void AddWaitingNote(const auto& by_key, Table& table) {
    WideInt parallel_ns = 0;
    WideInt waiting_ns = 0;
    for (const auto& [key, totals] : by_key) {
      const WideInt ns = totals.closed.total();
      if (key.first == "implicit task") parallel_ns = ns;
      if (key.first == "implicit task" && totals.open != 0) return;
      if (IsOpenMpWait(key.first)) waiting_ns += ns;
    }
    if (parallel_ns == 0 || waiting_ns > parallel_ns) return;
    table.notes.push_back(absl::StrCat("The threads waited for ",
                                       Percent(waiting_ns, parallel_ns),
                                       " of their time in parallel regions."));
  }

  absl::flat_hash_map<format::NameId, Totals> by_name_;
};

}  // namespace

const ReportKind kOpenMp = {"openmp",
                            "OpenMP regions, work-sharing, waits and idle time",
                            FactoryOf<OpenMp<false>>(),
                            /*by_default=*/true,
                            {"openmp-lines"}};
const ReportKind kOpenMpLines = {"openmp-lines", "OpenMP time by source line",
                                 FactoryOf<OpenMp<true>>()};

}  // namespace gpuprof::analysis

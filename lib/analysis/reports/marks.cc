// The report `marks`: the instant events of GPUPROF_MARK and NVTX. A row is one
// mark name, with its count over all threads and processes, and its first and
// last time since its process started recording.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/argument_groups.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

class Marks final : public Report {
 public:
  explicit Marks(ProcessContext& context)
      : Report(context), groups_(context.Use<ArgumentGroups>()) {}

  // Only --by and --where need to know the scopes around a mark.
  void OnThreadEvents(uint32_t /*tid*/,
                      absl::Span<const reader::ThreadEvent> events) override {
    if (groups_.is_active()) Count(events);
  }
  void OnInstants(uint32_t /*tid*/,
                  absl::Span<const reader::ThreadEvent> events) override {
    if (!groups_.is_active()) Count(events);
  }

  void Merge(Marks& later) { AddByKey(by_name_, later.by_name_); }

  void Serialize(reader::Archive& archive) override { archive(by_name_); }

  Table Finish() override {
    Table table = {
        .title = "Marks",
        .columns = Join<Column>(
            {{{"domain", Unit::kText}, {"name", Unit::kName, "Name"}},
             groups_.Columns(),
             {{"count", Unit::kCount, "Count"},
              {"first_ns", Unit::kNs, "First at"},
              {"last_ns", Unit::kNs, "Last at"}}})};
    for (const auto& [key, seen] : by_name_) {
      table.rows.push_back(Join<Cell>(
          {{names().DomainOf(key.first), names()[key.first]},
           groups_.Cells(key.second),
           {Number(seen.count), Number(seen.first_ns), Number(seen.last_ns)}}));
    }
    groups_.Complete(table);
    table.SortBy("count");
    return table;
  }

 private:
  struct Occurrences {
    void Serialize(auto& archive) { archive(count, first_ns, last_ns); }

    Occurrences& operator+=(const Occurrences& other) {
      count += other.count;
      first_ns = std::min(first_ns, other.first_ns);
      last_ns = std::max(last_ns, other.last_ns);
      return *this;
    }

    uint64_t count = 0;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = INT64_MIN;
  };

  void Count(absl::Span<const reader::ThreadEvent> events) {
    for (const reader::ThreadEvent& event : events) {
      if (event.kind != reader::ThreadEvent::Kind::kMark ||
          !WantsTime(event.time_ns)) {
        continue;
      }
      const Group group = groups_.Of(event);
      if (!group.is_wanted()) continue;
      const int64_t since_start = event.time_ns - process().start_ns;
      by_name_[{event.name, group.id}] += {1, since_start, since_start};
    }
  }

  const ArgumentGroups& groups_;
  absl::flat_hash_map<NamePair, Occurrences> by_name_;  // By name and group.
};

}  // namespace

const ReportKind kMarks = {.name = "marks",
                           .summary = "how often and when each mark occurred",
                           .factory = FactoryOf<Marks>(),
                           .uses_arguments = true};

}  // namespace gpuprof::analysis

// How often each mark was passed, and when.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class Marks final : public Report {
 public:
  using Report::Report;

  void OnThreadEvents(uint32_t /*tid*/,
                      absl::Span<const reader::ThreadEvent> events) override {
    for (const reader::ThreadEvent& event : events) {
      if (event.kind != reader::ThreadEvent::Kind::kMark ||
          !WantsTime(event.time_ns)) {
        continue;
      }
      Passes& passes = by_name_[event.name];
      const int64_t since_start = event.time_ns - process().start_ns;
      ++passes.count;
      passes.first_ns = std::min(passes.first_ns, since_start);
      passes.last_ns = std::max(passes.last_ns, since_start);
    }
  }

  Table Finish(const reader::NameTable& names) override {
    Table table = {.title = "Marks",
                   .columns = {{"name", Unit::kName, "Name"},
                               {"count", Unit::kCount, "Count"},
                               {"first_ns", Unit::kNs, "First at"},
                               {"last_ns", Unit::kNs, "Last at"}}};
    for (const auto& [name, passes] : by_name_) {
      table.rows.push_back({names[name], Number(passes.count),
                            Number(passes.first_ns), Number(passes.last_ns)});
    }
    table.SortBy("count");
    return table;
  }

 private:
  struct Passes {
    uint64_t count = 0;
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = INT64_MIN;
  };

  absl::flat_hash_map<format::NameId, Passes> by_name_;
};

}  // namespace

const ReportKind kMarks = {"marks", "how often and when each mark was passed",
                           Make<Marks>};

}  // namespace gpuprof::analysis

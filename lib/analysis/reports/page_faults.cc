// The report `page-faults`: where the CPU touched unified memory that was on a
// GPU. A row is one function and source line, with its count of page faults.
#include <map>

#include "analysis/reports/all.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

class PageFaults final : public Report {
 public:
  using Report::Report;

  void OnPageEvent(const format::PageEvent& event) override {
    if (event.kind == format::PageEventKind::kCpuFault &&
        WantsTime(event.span.start_ns)) {
      ++counts_[{event.function, event.line}];
    }
  }

  void Merge(PageFaults& later) { AddByKey(counts_, later.counts_); }
  void Serialize(reader::Archive& archive) override { archive(counts_); }

  Table Finish() override {
    Table table = {.title = "CPU page faults on unified memory",
                   .columns = {{"count", Unit::kCount, "Faults"},
                               {"line", Unit::kText, "Line"},
                               {"name", Unit::kKernelName, "Function"}},
                   // Not shown by default if no fault has a known location,
                   // that is, if the only key is the empty one.
                   .is_redundant = counts_.size() == counts_.count({})};
    for (const auto& [location, count] : counts_) {
      table.rows.push_back({count, NameIfAny(names(), location.second),
                            location.first == format::kNoId
                                ? reader::UnknownFunction("")
                                : names()[location.first]});
    }
    table.SortBy("count");
    table.PrependShareOf("count", "Faults%");
    return table;
  }

 private:
  std::map<NamePair, int64_t> counts_;  // By function and line.
};

}  // namespace

const ReportKind kPageFaults = {
    "page-faults", "CPU page faults on unified memory, by source line",
    FactoryOf<PageFaults>()};

}  // namespace gpuprof::analysis

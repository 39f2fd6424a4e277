// Where the host touched unified memory that was on a GPU.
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
    Table table = {.title = "The CPU's page faults on unified memory",
                   .columns = {{"count", Unit::kCount, "Faults"},
                               {"line", Unit::kText, "Line"},
                               {"name", Unit::kKernelName, "Function"}},
                   .redundant = counts_.size() == counts_.count({})};
    for (const auto& [place, count] : counts_) {
      table.rows.push_back({count, NameIfAny(names(), place.second),
                            place.first == format::kNoId
                                ? reader::UnnamedIn("")
                                : names()[place.first]});
    }
    table.SortBy("count");
    table.PrependShareOf("count", "Faults%");
    return table;
  }

 private:
  std::map<NamePair, int64_t> counts_;
};

}  // namespace

const ReportKind kPageFaults = {
    "page-faults", "the CPU's faults on unified memory, by source line",
    FactoryOf<PageFaults>()};

}  // namespace gpuprof::analysis

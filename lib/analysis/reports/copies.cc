// The report `copies`: GPU time, bytes and bandwidth of copies and memsets. A
// row is one kind of copy, such as HtoD, summed over all GPUs and processes.
#include <map>

#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"
#include "analysis/totals/copy_totals.h"

namespace gpuprof::analysis {
namespace {

class Copies final : public Report {
 public:
  using Report::Report;

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy != nullptr && Wants(work)) {
      by_kind_[work.copy->kind].Add(*work.copy);
    }
  }

  // A summary has sums and histograms instead of individual events.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override {
    if (!WantsTime(time_ns)) return;
    for (const format::Total& total : totals) {
      if (total.kind != format::Total::Kind::kCopy ||
          !WantsDevice(total.device)) {
        continue;
      }
      // In the total of a copy, `name` holds the CopyKind.
      CopyTotals& sum =
          by_kind_[static_cast<format::CopyKind>(total.name.index())];
      sum.durations.Add(total);
      sum.bytes += total.bytes;
    }
  }

  void Merge(Copies& later) { AddByKey(by_kind_, later.by_kind_); }

  void Serialize(reader::Archive& archive) override { archive(by_kind_); }

  Table Finish() override {
    TimedRows rows("Copies and memsets", {{"kind", Unit::kName, "Kind"}},
                   CopyTotals::Columns());
    for (const auto& [kind, totals] : by_kind_) {
      Row byte_cells = totals.Cells();
      // OpenCL's map and unmap, the last two kinds, get no bandwidth (the last
      // cell), because a device that shares the host's memory maps a buffer
      // without moving any bytes.
      if (kind >= format::CopyKind::kMap) byte_cells.back() = Missing();
      rows.Add({std::string(format::kCopyKindNames[static_cast<size_t>(kind)])},
               totals.durations, byte_cells);
    }
    return std::move(rows).Finish();
  }

 private:
  std::map<format::CopyKind, CopyTotals> by_kind_;
};

}  // namespace

const ReportKind kCopies = {"copies",
                            "bytes and GPU time by kind of copy or memset",
                            FactoryOf<Copies>()};

}  // namespace gpuprof::analysis

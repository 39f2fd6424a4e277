// Bytes and GPU time by kind of copy.
#include <map>

#include "analysis/reports/all.h"
#include "analysis/timed_rows.h"

namespace gpuprof::analysis {
namespace {

class Copies final : public Report {
 public:
  using Report::Report;

  void OnCopy(const format::Copy& copy) override {
    if (!Wants(copy)) return;
    Totals& totals = by_kind_[copy.kind];
    totals.durations.Add(copy.span.duration_ns);
    totals.bytes += copy.bytes;
    totals.bytes_known &= copy.bytes_known;
  }

  Table Finish(const reader::NameTable& /*names*/) override {
    TimedRows rows("Copies and memsets", {{"kind", Unit::kName, "Kind"}},
                   {{"bytes", Unit::kBytes, "Bytes"},
                    {"bytes_per_s", Unit::kBytesPerSecond, "Rate"}});
    for (const auto& [kind, totals] : by_kind_) {
      const auto ns = static_cast<double>(totals.durations.total());
      const auto bytes = static_cast<double>(totals.bytes);
      rows.Add(
          {std::string(format::kCopyKindNames[static_cast<size_t>(kind)])},
          totals.durations,
          {NumberIf(totals.bytes_known, totals.bytes),
           totals.bytes_known && ns > 0 ? Cell(bytes * 1e9 / ns) : Missing()});
    }
    return std::move(rows).Finish();
  }

 private:
  struct Totals {
    Durations durations;
    uint64_t bytes = 0;
    bool bytes_known = true;
  };

  std::map<format::CopyKind, Totals> by_kind_;
};

}  // namespace

const ReportKind kCopies = {
    "copies", "bytes and GPU time by kind of copy or memset", Make<Copies>};

}  // namespace gpuprof::analysis

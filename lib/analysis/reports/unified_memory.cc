// The report `unified-memory`: migrations, page faults and thrashing. A row is
// the host or one GPU of a process, with the migrations to it and the page
// events on it.
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/migrations.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;
using format::PageEventKind;

class UnifiedMemory final : public ProcessReport {
 public:
  explicit UnifiedMemory(ProcessContext& context)
      : ProcessReport(context), migrations_(context.Use<Migrations>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kind != format::kMigration || !Wants(work)) return;
    const format::Copy& copy = *work.copy;
    Totals& to = by_device_[copy.destination_device];
    ++to.migrations;
    to.bytes += copy.bytes;
    to.ns += copy.span.duration_ns;
    // The shared tracker `migrations_` gets each record before this report
    // does. So it has already seen this copy, and knows how many of its bytes
    // had gone to the same destination before.
    to.repeated_bytes += migrations_.repeated_bytes();
    if (copy.cause == format::kCauseEviction) to.evicted_bytes += copy.bytes;
    bytes_known_ &= copy.bytes_known();
    addresses_known_ &= copy.address != 0;
    causes_known_ |= copy.cause != 0;
  }

  void OnPageEvent(const format::PageEvent& event) override {
    if (!WantsTime(event.span.start_ns) ||
        (event.device != kNoId && !WantsDevice(event.device))) {
      return;
    }
    Totals& totals = by_device_[event.device];
    // A GPU fault record stands for `value` groups of faults.
    totals.events[event.kind] +=
        event.kind == PageEventKind::kGpuFault ? event.value : 1;
    if (event.kind == PageEventKind::kGpuFault) {
      totals.fault_ns += event.span.duration_ns;
    }
    recorded_kinds_.insert(event.kind);
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    for (auto& [device, totals] : by_device_) {
      const bool is_host = device == kNoId;
      // Other tools record page events only on request, and do not say whether
      // they did. So in their traces (`counts_drops` is false) the count of a
      // kind of event that never occurs is unknown, not zero.
      const auto events = [&, &totals = totals](PageEventKind kind) {
        return NumberIf(summary.counts_drops || recorded_kinds_.contains(kind),
                        totals.events[kind]);
      };
      // The host's row has the CPU's faults, and a GPU's row that GPU's.
      const Cell faults =
          events(is_host ? PageEventKind::kCpuFault : PageEventKind::kGpuFault);
      AddRow({IdIfAny(device), is_host ? "host" : absl::StrCat("gpu", device),
              Number(totals.migrations), NumberIf(bytes_known_, totals.bytes),
              totals.ns, NumberIf(addresses_known_, totals.repeated_bytes),
              NumberIf(causes_known_, totals.evicted_bytes), faults,
              NumberIf(!is_host && faults != Cell(), totals.fault_ns),
              events(PageEventKind::kThrashing),
              events(PageEventKind::kThrottling),
              events(PageEventKind::kRemoteMap)});
    }
  }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    return TakeTable("Unified memory, by destination",
                     {{"device", Unit::kId},
                      {"place", Unit::kText, "To"},
                      {"migrations", Unit::kCount, "Migrations"},
                      {"bytes", Unit::kBytes, "Bytes"},
                      {"migration_ns", Unit::kNs, "Time"},
                      {"repeated_bytes", Unit::kBytes, "Moved again"},
                      {"evicted_bytes", Unit::kBytes, "Evicted", true},
                      {"faults", Unit::kCount, "Faults"},
                      {"fault_ns", Unit::kNs, "Fault time"},
                      {"thrashing", Unit::kCount, "Thrashing", true},
                      {"throttling", Unit::kCount, "Throttling", true},
                      {"remote_maps", Unit::kCount, "Remote maps", true}});
  }

 private:
  struct Totals {
    uint64_t migrations = 0;
    uint64_t bytes = 0;
    int64_t ns = 0;
    uint64_t repeated_bytes = 0;  // Bytes that had migrated here before.
    uint64_t evicted_bytes = 0;
    int64_t fault_ns = 0;
    std::map<PageEventKind, uint64_t> events;
  };

  const Migrations& migrations_;
  std::map<uint32_t, Totals> by_device_;  // kNoId is the host.
  std::set<PageEventKind> recorded_kinds_;
  // Not every trace has the size, address and cause of its migrations. The
  // column `bytes` needs all sizes, `repeated_bytes` all addresses, and
  // `evicted_bytes` at least one cause.
  bool bytes_known_ = true;
  bool addresses_known_ = true;
  bool causes_known_ = false;
};

}  // namespace

const ReportKind kUnifiedMemory = {
    "unified-memory", "unified-memory migrations, faults and thrashing",
    FactoryOf<UnifiedMemory>()};

}  // namespace gpuprof::analysis

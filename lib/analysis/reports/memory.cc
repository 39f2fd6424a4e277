// Allocated memory: its peak, its holders, and its course over time.
#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/memory_pools.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class PoolReport : public ProcessReport {
 public:
  explicit PoolReport(ProcessContext& context)
      : ProcessReport(context), pools_(context.Use<MemoryPools>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) final {
    for (const auto& [key, pool] : pools_.pools()) {
      if (!pool.levels.values().empty()) Add(key.first, key.second, pool);
    }
  }

 protected:
  virtual void Add(uint32_t device, const std::string& kind,
                   const MemoryPool& pool) = 0;

  Table TakePoolTable(std::string title, const std::vector<Column>& columns) {
    return TakeTable(std::move(title),
                     Join<Column>({{{"device", Unit::kId, "GPU"},
                                    {"kind", Unit::kText, "Kind"}},
                                   columns}));
  }

 private:
  const MemoryPools& pools_;
};

class Memory final : public PoolReport {
 public:
  using PoolReport::PoolReport;

  Table Finish() override {
    Table table = TakePoolTable(
        "Memory", {{"peak_bytes", Unit::kBytes, "Peak"},
                   {"peak_ns", Unit::kNs, "At"},
                   {"allocations", Unit::kCount, "Allocations"},
                   {"allocated_bytes", Unit::kBytes, "In all"},
                   {"frees", Unit::kCount, "Frees"},
                   {"unfreed_blocks", Unit::kCount, "Not freed"},
                   {"unfreed_bytes", Unit::kBytes, "Their size"}});
    if (table.rows.empty()) {
      table.notes.emplace_back(
          "PyTorch records allocations with profile_memory=True, and Nsight "
          "Systems with --cuda-memory-usage=true.");
    }
    return table;
  }

 protected:
  void Add(uint32_t device, const std::string& kind,
           const MemoryPool& pool) override {
    MemoryPool::Holder all;
    for (const auto& [site, holder] : pool.holders) {
      all.allocations += holder.allocations;
      all.allocated_bytes += holder.allocated_bytes;
      all.live_blocks += holder.live_blocks;
      all.live_bytes += holder.live_bytes;
    }
    AddRow({IdIfAny(device), kind, Number(pool.peak_bytes), pool.peak_ns,
            Number(all.allocations), Number(all.allocated_bytes),
            Number(pool.frees), Number(all.live_blocks),
            Number(all.live_bytes)});
    if (pool.earlier_frees > 0) {
      AddNote(
          "Memory from before the recording was freed; no figure includes it.");
    }
  }
};

class MemoryScopes final : public PoolReport {
 public:
  explicit MemoryScopes(ProcessContext& context) : PoolReport(context) {
    context.Use<MemoryPools>().NameHoldersBy(context.Use<HostTracker>());
  }

  Table Finish() override {
    Table table =
        TakePoolTable("Memory by the scope that allocated it",
                      {{"name", Unit::kName, "Scope"},
                       {"at_peak_bytes", Unit::kBytes, "At the peak"},
                       {"allocations", Unit::kCount, "Allocations"},
                       {"allocated_bytes", Unit::kBytes, "In all"},
                       {"unfreed_blocks", Unit::kCount, "Not freed"},
                       {"unfreed_bytes", Unit::kBytes, "Their size"}});
    table.SortBy("at_peak_bytes");
    return table;
  }

 protected:
  void Add(uint32_t device, const std::string& kind,
           const MemoryPool& pool) override {
    uint64_t known_bytes = 0;
    for (const auto& [site, holder] : pool.holders) {
      known_bytes += pool.HeldAtPeak(holder);
      AddRow({IdIfAny(device), kind, site.Describe(names()),
              Number(pool.HeldAtPeak(holder)), Number(holder.allocations),
              Number(holder.allocated_bytes), Number(holder.live_blocks),
              Number(holder.live_bytes)});
    }
    if (known_bytes >= pool.peak_bytes) return;
    AddRow({IdIfAny(device),
            kind,
            std::string("(not on record)"),
            Number(pool.peak_bytes - known_bytes),
            {},
            {},
            {},
            {}});
  }
};

class MemoryTimeline final : public PoolReport {
 public:
  using PoolReport::PoolReport;

  Table Finish() override {
    return TakePoolTable("Memory over time; a full block is the peak",
                         {{"start_ns", Unit::kNs},
                          {"end_ns", Unit::kNs},
                          {"max_bytes", Unit::kBytes}});
  }

 protected:
  void Add(uint32_t device, const std::string& kind,
           const MemoryPool& pool) override {
    const auto& bins = pool.levels;
    Chart chart = {
        .label = absl::StrCat(NameOfGpu(process(), device), ", ", kind),
        .caption = absl::StrCat(Time(bins.width_ns()), " each, from ",
                                Time(bins.start_ns(0)))};
    for (size_t i = 0; i < bins.values().size(); ++i) {
      const uint64_t bytes = bins.values()[i].bytes;
      chart.heights.push_back(Ratio(bytes, pool.peak_bytes));
      AddRow({IdIfAny(device), kind, bins.start_ns(i), bins.start_ns(i + 1),
              Number(bytes)});
    }
    AddChart(process(), chart);
    WarnIfWidened(bins.width_ns());
  }
};

}  // namespace

const ReportKind kMemory = {
    "memory",
    "the peak of each GPU's memory, and what was never freed",
    FactoryOf<Memory>(),
    /*by_default=*/true,
    {"memory-timeline", "memory-scopes"}};
const ReportKind kMemoryTimeline = {
    "memory-timeline", "the same over time, drawn", FactoryOf<MemoryTimeline>(),
    /*by_default=*/false};
const ReportKind kMemoryScopes = {
    "memory-scopes", "who held the memory at the peak, and at the end",
    FactoryOf<MemoryScopes>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

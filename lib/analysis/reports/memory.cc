// The reports on allocated memory. A pool here is not a CUDA memory pool, but
// all allocations of one process, GPU and kind of memory (device, managed,
// pinned or pytorch). MemoryPools tracks them. A row of `memory` is one pool,
// with its peak and its unfreed blocks. A row of `memory-scopes` is one pool
// and one site that allocated from it, where a site is the scope, PyTorch
// operator and CUDA call that a host thread was in. A row of `memory-timeline`
// is one time bin of a pool.
#include "absl/strings/str_cat.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/memory_pools.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// The base class of the three reports. It calls AddPool() for each pool that
// has data in the selected time, that is, whose time series `levels` has a bin.
class PoolReport : public ProcessReport {
 public:
  explicit PoolReport(ProcessContext& context)
      : ProcessReport(context), pools_(context.Use<MemoryPools>()) {}

  void EndProcess(const reader::ProcessSummary& /*summary*/) final {
    for (const auto& [key, pool] : pools_.pools()) {
      if (!pool.levels.values().empty()) AddPool(key.first, key.second, pool);
    }
  }

 protected:
  virtual void AddPool(uint32_t device, const std::string& kind,
                       const MemoryPool& pool) = 0;

  // Like TakeTable(), with the GPU and the kind of memory before `columns`.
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
                   {"peak_ns", Unit::kNs, "Peak at"},
                   {"allocations", Unit::kCount, "Allocations"},
                   {"allocated_bytes", Unit::kBytes, "Allocated"},
                   {"frees", Unit::kCount, "Frees"},
                   {"unfreed_blocks", Unit::kCount, "Unfreed"},
                   {"unfreed_bytes", Unit::kBytes, "Unfreed size"},
                   {"reserved_bytes", Unit::kBytes, "Reserved", true},
                   {"fragmentation", Unit::kShare, "Fragmentation", true}});
    if (table.rows.empty()) {
      table.notes.emplace_back(
          "PyTorch records allocations with profile_memory=True, and Nsight "
          "Systems with --cuda-memory-usage=true.");
    }
    return table;
  }

 protected:
  void AddPool(uint32_t device, const std::string& kind,
               const MemoryPool& pool) override {
    MemoryPool::SiteUsage total;
    for (const auto& [site, holder] : pool.by_site) {
      total.allocations += holder.allocations;
      total.allocated_bytes += holder.allocated_bytes;
      total.live_blocks += holder.live_blocks;
      total.live_bytes += holder.live_bytes;
    }
    const uint64_t reserved = pool.peak_reserved_bytes.value_or(0);
    AddRow({IdIfAny(device), kind, Number(pool.peak_bytes), pool.peak_ns,
            Number(total.allocations), Number(total.allocated_bytes),
            Number(pool.frees), Number(total.live_blocks),
            Number(total.live_bytes), Number(pool.peak_reserved_bytes),
            reserved >= pool.peak_bytes
                ? Ratio(reserved - pool.peak_bytes, reserved)
                : Cell()});
    if (pool.unmatched_frees > 0) {
      AddNote("Memory from before the recording was freed; it is not counted.");
    }
  }
};

class MemoryScopes final : public PoolReport {
 public:
  explicit MemoryScopes(ProcessContext& context) : PoolReport(context) {
    // MemoryPools tells the sites apart only on request.
    context.Use<MemoryPools>().AttributeToSites(context.Use<HostTracker>());
  }

  Table Finish() override {
    Table table =
        TakePoolTable("Memory by the scope that allocated it",
                      {{"name", Unit::kName, "Scope"},
                       {"at_peak_bytes", Unit::kBytes, "At peak"},
                       {"allocations", Unit::kCount, "Allocations"},
                       {"allocated_bytes", Unit::kBytes, "Allocated"},
                       {"unfreed_blocks", Unit::kCount, "Unfreed"},
                       {"unfreed_bytes", Unit::kBytes, "Unfreed size"}});
    table.SortBy("at_peak_bytes");
    return table;
  }

 protected:
  void AddPool(uint32_t device, const std::string& kind,
               const MemoryPool& pool) override {
    uint64_t known_bytes = 0;
    for (const auto& [site, holder] : pool.by_site) {
      known_bytes += pool.BytesAtPeak(holder);
      AddRow({IdIfAny(device), kind, site.Describe(names()),
              Number(pool.BytesAtPeak(holder)), Number(holder.allocations),
              Number(holder.allocated_bytes), Number(holder.live_blocks),
              Number(holder.live_bytes)});
    }
    // PyTorch's pool also counts memory allocated before the recording, which
    // has no site.
    if (known_bytes >= pool.peak_bytes) return;
    AddRow({IdIfAny(device), kind, std::string("(not on record)"),
            Number(pool.peak_bytes - known_bytes), Missing(), Missing(),
            Missing(), Missing()});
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
  void AddPool(uint32_t device, const std::string& kind,
               const MemoryPool& pool) override {
    const auto& bins = pool.levels;
    Chart chart = {
        .label = absl::StrCat(NameOfGpu(process(), device), ", ", kind),
        .caption = absl::StrCat(Time(bins.width_ns()), " per block, from ",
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

const ReportKind kMemory = {"memory",
                            "each GPU's peak memory, and what was never freed",
                            FactoryOf<Memory>(),
                            /*by_default=*/true,
                            {"memory-timeline", "memory-scopes"}};
const ReportKind kMemoryTimeline = {"memory-timeline",
                                    "each GPU's allocated memory over time",
                                    FactoryOf<MemoryTimeline>(),
                                    /*by_default=*/false};
const ReportKind kMemoryScopes = {
    "memory-scopes", "memory at the peak and at the end, by allocating scope",
    FactoryOf<MemoryScopes>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

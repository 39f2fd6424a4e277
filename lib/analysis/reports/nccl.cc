// NCCL's operations by collective and size, with their bandwidths.
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "analysis/communication/nccl_operations.h"
#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

class Nccl final : public Report {
 public:
  explicit Nccl(ProcessContext& context) : Report(context) {
    context.Use<NcclOperations>().Subscribe([this](const NcclOperation&
                                                       operation) {
      if (!WantsTime(operation.time_ns) || !WantsDevice(operation.device)) {
        return;
      }
      Sums& sums =
          by_kind_[{std::string(operation.name()), operation.exchange.members,
                    operation.size(), operation.BusFactor()}];
      sums.calls += operation.calls;
      if (operation.on_gpu) {
        sums.durations.Add(operation.on_gpu->duration_ns);
      } else {
        sums.without_kernel += operation.calls;
      }
    });
  }

  void Merge(Nccl& later) { AddByKey(by_kind_, later.by_kind_); }
  void Serialize(reader::Archive& archive) override { archive(by_kind_); }

  Table Finish() override {
    TimedRows rows(
        "NCCL, summed over the ranks",
        {{"name", Unit::kName, "Collective"},
         {"ranks", Unit::kCount, "Ranks"},
         {"size_bytes", Unit::kBytes, "Size"},
         {"calls", Unit::kCount, "Calls"}},
        {{"bytes", Unit::kBytes},
         {"algbw_bytes_per_s", Unit::kBytesPerSecond, "Alg. rate"},
         {"busbw_bytes_per_s", Unit::kBytesPerSecond, "Bus rate"},
         {"best_busbw_bytes_per_s", Unit::kBytesPerSecond, "At best"}});
    uint64_t without_kernel = 0;
    bool without_size = false;
    for (const auto& [kind, sums] : by_kind_) {
      const auto& [name, members, size, factor] = kind;
      rows.Add({name, IdIfAny(members), Number(size), Number(sums.calls)},
               sums.durations,
               size ? Rates(*size, factor, sums.durations) : Row(4));
      without_kernel += sums.without_kernel;
      without_size |= !size;
    }
    Table table = std::move(rows).Finish();
    for (const char* key : {"count", "median_ns", "min_ns", "max_ns"}) {
      table.SetHeading(key, "");
    }
    if (without_kernel != 0) {
      table.notes.push_back(Counted(without_kernel, "call has", "calls have") +
                            " no kernel on record, and so no time.");
    }
    if (without_size) {
      table.notes.emplace_back(
          "Where there is no size, the trace does not give it.");
    }
    return table;
  }

 private:
  struct Sums {
    Sums& operator+=(const Sums& other) {
      durations += other.durations;
      calls += other.calls;
      without_kernel += other.without_kernel;
      return *this;
    }
    void Serialize(auto& archive) { archive(durations, calls, without_kernel); }

    DurationHistogram durations;
    uint64_t calls = 0;
    uint64_t without_kernel = 0;
  };

  static Row Rates(uint64_t size, std::optional<double> factor,
                   const DurationHistogram& durations) {
    if (durations.count() == 0) return Row(4);
    const double each = static_cast<double>(size) * 1e9;
    const double all = each * static_cast<double>(durations.count());
    return {Number(size * durations.count()), Ratio(all, durations.total()),
            factor ? Ratio(all * *factor, durations.total()) : Cell(),
            factor ? Ratio(each * *factor, durations.min()) : Cell()};
  }

  std::map<std::tuple<std::string, uint32_t, std::optional<uint64_t>,
                      std::optional<double>>,
           Sums>
      by_kind_;
};

}  // namespace

const ReportKind kNccl = {"nccl", "bandwidth by collective and size",
                          FactoryOf<Nccl>()};

}  // namespace gpuprof::analysis

// The report `nccl`: the time and bandwidth of NCCL operations, summed over the
// ranks. A row is one collective, communicator size and data size. As in
// NVIDIA's nccl-tests, the algorithm bandwidth algbw = size / kernel time, and
// the bus bandwidth busbw = algbw x a factor that depends on the collective.
// The best busbw is that of the shortest kernel, because a kernel's time
// includes waiting for other ranks, and the shortest kernel waited least.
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
    auto& operations = context.Use<NcclOperations>();
    operations.Subscribe([this](const NcclOperation& op) {
      if (!WantsTime(op.time_ns) || !WantsDevice(op.device)) return;
      Sums& sums = by_kind_[{std::string(op.name()), op.event.members,
                             op.size(), op.BusFactor()}];
      sums.calls += op.calls;
      // `on_gpu` is the time span of the operation's kernel, if it was
      // recorded.
      if (op.on_gpu) {
        sums.durations.Add(op.on_gpu->duration_ns);
      } else {
        sums.without_kernel += op.calls;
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
         {"algbw_bytes_per_s", Unit::kBytesPerSecond, "Alg BW"},
         {"busbw_bytes_per_s", Unit::kBytesPerSecond, "Bus BW"},
         {"best_busbw_bytes_per_s", Unit::kBytesPerSecond, "Best bus BW"}});
    uint64_t without_kernel = 0;
    bool has_unknown_size = false;
    for (const auto& [kind, sums] : by_kind_) {
      const auto& [name, members, size, bus_factor] = kind;
      rows.Add(
          {name, IdIfAny(members), Number(size), Number(sums.calls)},
          sums.durations,
          size ? BandwidthCells(*size, bus_factor, sums.durations) : Row(4));
      without_kernel += sums.without_kernel;
      has_unknown_size |= !size;
    }
    Table table = std::move(rows).Finish();
    // Hide these columns in the terminal. CSV and JSON keep them.
    for (const char* key : {"count", "median_ns", "min_ns", "max_ns"}) {
      table.SetHeading(key, "");
    }
    if (without_kernel != 0) {
      table.notes.push_back(Counted(without_kernel, "call has", "calls have") +
                            " no recorded kernel, and so no time.");
    }
    if (has_unknown_size) {
      table.notes.emplace_back(
          "The trace does not give the size of every operation.");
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

    DurationHistogram durations;  // The kernels' durations.
    uint64_t calls = 0;
    uint64_t without_kernel = 0;
  };

  // Returns the cells for the bytes, algbw, busbw and best busbw.
  static Row BandwidthCells(uint64_t size, std::optional<double> bus_factor,
                            const DurationHistogram& durations) {
    if (durations.count() == 0) return Row(4);
    // Bytes x 1e9, so that dividing by nanoseconds gives bytes per second.
    const double one_op = static_cast<double>(size) * 1e9;
    const double all_ops = one_op * static_cast<double>(durations.count());
    return {
        Number(size * durations.count()), Ratio(all_ops, durations.total()),
        bus_factor ? Ratio(all_ops * *bus_factor, durations.total()) : Cell(),
        bus_factor ? Ratio(one_op * *bus_factor, durations.min()) : Cell()};
  }

  // The name, the number of ranks, the size and the bus factor.
  using Key = std::tuple<std::string, uint32_t, std::optional<uint64_t>,
                         std::optional<double>>;
  std::map<Key, Sums> by_kind_;
};

}  // namespace

const ReportKind kNccl = {"nccl", "NCCL bandwidth by collective and size",
                          FactoryOf<Nccl>()};

}  // namespace gpuprof::analysis

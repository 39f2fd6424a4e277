// Time and bytes of MPI: by function, by the scope around it, and by size.
#include <map>
#include <utility>

#include "analysis/communication/calls.h"
#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/site.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;

bool IsOfMpi(const Transfer& transfer) {
  return !transfer.exchange.nccl && transfer.exchange.is_transfer();
}

template <bool kByScope>
class Mpi final : public Report {
 public:
  explicit Mpi(ProcessContext& context) : Report(context) {
    auto& calls = context.Use<CommCalls>();
    calls.SubscribeToTimes([this](const MpiTime& time) {
      if (!WantsTime(time.begin_ns)) return;
      Sums& sums = At(time.site);
      sums.durations.Add(time.total);
      // In other tools' traces, a call without bytes may have moved some.
      if (process().recorded_by_gpuprof) sums.bytes = sums.bytes.value_or(0);
    });
    calls.SubscribeToTransfers([this](const Transfer& transfer) {
      if (!IsOfMpi(transfer)) return;
      Sums& sums = At(transfer.site);
      sums.bytes = sums.bytes.value_or(0) +
                   WideInt{transfer.bytes} * BlocksOf(transfer.exchange);
      sums.bytes_known &= transfer.exchange.bytes_known;
    });
    calls.SubscribeToCalls([this](const CommCall& call) {
      if (!call.ended && !call.nccl && WantsTime(call.begin_ns)) {
        ++At(call.site).open;
      }
    });
  }

  void Merge(Mpi& later) { AddByKey(by_site_, later.by_site_); }
  void Serialize(reader::Archive& archive) override { archive(by_site_); }

  Table Finish() override {
    std::vector<Column> keys = {{"name", Unit::kName, "Name"}};
    if (kByScope) keys.push_back({"scope", Unit::kText, "Scope"});
    TimedRows rows(
        kByScope ? "MPI by scope" : "MPI calls, summed over the ranks", keys,
        {{"bytes", Unit::kBytes, "Bytes"},
         {"open", Unit::kCount, "Open", true}});
    // Scopes of two domains may have one name.
    std::map<Row, Sums> by_text;
    for (const auto& [site, sums] : by_site_) {
      Row key = {names()[site.call]};
      if (kByScope) key.emplace_back(ScopeText(names(), site.scope));
      by_text[key] += sums;
    }
    for (const auto& [key, sums] : by_text) {
      rows.Add(
          key, sums.durations,
          {sums.bytes_known ? Number(sums.bytes) : Cell(), Number(sums.open)});
    }
    Table table = std::move(rows).Finish();
    if (kByScope) {
      table.SetHeading("min_ns", "");
      table.SetHeading("median_ns", "");
      table.redundant = absl::c_all_of(by_site_, [](const auto& entry) {
        return entry.first.scope == kNoId;
      });
    }
    return table;
  }

 private:
  struct Sums {
    Sums& operator+=(const Sums& other) {
      durations += other.durations;
      if (other.bytes) bytes = bytes.value_or(0) + *other.bytes;
      bytes_known &= other.bytes_known;
      open += other.open;
      return *this;
    }
    void Serialize(auto& archive) {
      archive(durations, bytes, bytes_known, open);
    }

    DurationHistogram durations;
    std::optional<WideInt> bytes;
    bool bytes_known = true;
    uint64_t open = 0;
  };

  Sums& At(const CallSite& site) {
    return by_site_[{site.call, kByScope ? site.scope : kNoId}];
  }

  std::map<CallSite, Sums> by_site_;
};

class MpiSizes final : public Report {
 public:
  explicit MpiSizes(ProcessContext& context) : Report(context) {
    context.Use<CommCalls>().SubscribeToTransfers(
        [this](const Transfer& transfer) {
          if (!IsOfMpi(transfer)) return;
          const format::CommEvent& exchange = transfer.exchange;
          by_size_[{{transfer.site.call},
                    exchange.bytes_known
                        ? std::optional(format::SizeClassOf(exchange.bytes))
                        : std::nullopt}] +=
              {transfer.count,
               WideInt{transfer.bytes} * BlocksOf(transfer.exchange),
               transfer.ns.value_or(0), transfer.ns.has_value()};
        });
  }

  void Merge(MpiSizes& later) { AddByKey(by_size_, later.by_size_); }
  void Serialize(reader::Archive& archive) override { archive(by_size_); }

  Table Finish() override {
    Table table = {.title = "MPI by message size",
                   .columns = {{"name", Unit::kName, "Name"},
                               {"up_to_bytes", Unit::kBytes, "Up to"},
                               {"count", Unit::kCount, "Count"},
                               {"bytes", Unit::kBytes, "Bytes"},
                               {"total_ns", Unit::kNs, "Total"},
                               {"mean_ns", Unit::kNs, "Mean"}},
                   .first_by = "bytes"};
    for (const auto& [key, sums] : by_size_) {
      table.rows.push_back(
          {names()[key.first.call], Number(key.second), Number(sums.count),
           NumberIf(key.second.has_value(), sums.bytes),
           NumberIf(sums.timed, sums.ns),
           NumberIf(sums.timed, sums.ns / std::max<uint64_t>(sums.count, 1))});
    }
    absl::c_sort(table.rows);
    return table;
  }

 private:
  struct Sums {
    void Serialize(auto& archive) { archive(count, bytes, ns, timed); }

    Sums& operator+=(const Sums& other) {
      count += other.count;
      bytes += other.bytes;
      ns += other.ns;
      timed &= other.timed;
      return *this;
    }

    uint64_t count = 0;
    WideInt bytes = 0;
    WideInt ns = 0;
    bool timed = true;
  };

  std::map<std::pair<CallSite, std::optional<uint64_t>>, Sums> by_size_;
};

}  // namespace

const ReportKind kMpi = {"mpi",
                         "time and bytes by function of MPI",
                         FactoryOf<Mpi<false>>(),
                         /*by_default=*/true,
                         {"mpi-scopes", "mpi-sizes"}};
const ReportKind kMpiScopes = {"mpi-scopes", "the same by enclosing scope",
                               FactoryOf<Mpi<true>>()};
const ReportKind kMpiSizes = {"mpi-sizes", "the same by message size",
                              FactoryOf<MpiSizes>(),
                              /*by_default=*/false};

}  // namespace gpuprof::analysis

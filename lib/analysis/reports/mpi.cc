// The reports on the time and bytes of MPI calls, summed over the ranks. A row
// of `mpi` is one MPI function, a row of `mpi-scopes` is one function and its
// innermost scope, and a row of `mpi-sizes` is one function and message size,
// rounded up to a power of two. CommCalls finds the calls.
//
// CommCalls has three subscriptions. SubscribeToTimes() gives the time spent in
// calls. SubscribeToTransfers() gives each message or collective, of which a
// call can have several or none. SubscribeToCalls() gives each call, and is
// used here only to count those that never returned. A CallSite is an MPI
// function and the scope around its call.
#include <map>
#include <utility>

#include "analysis/communication/calls.h"
#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/site.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;

// CommCalls also delivers the operations of NCCL and torch.distributed.
bool IsMpiTransfer(const CommCalls& calls, const Transfer& transfer) {
  return calls.IsMpi(transfer.site.call) && transfer.event.is_transfer();
}

// The report `mpi`, or with kByScope `mpi-scopes`.
template <bool kByScope>
class Mpi final : public Report {
 public:
  explicit Mpi(ProcessContext& context) : Report(context) {
    auto& calls = context.Use<CommCalls>();
    calls.SubscribeToTimes([this](const MpiTime& time) {
      if (!WantsTime(time.begin_ns)) return;
      Sums& sums = SumsFor(time.site);
      sums.durations.Add(time.total);
      // In gpuprof's own traces, a call without a transfer moved zero bytes. In
      // other tools' traces, its bytes are unknown.
      if (process().recorded_by_gpuprof) sums.bytes = sums.bytes.value_or(0);
    });
    calls.SubscribeToTransfers([this, &calls](const Transfer& transfer) {
      if (!IsMpiTransfer(calls, transfer)) return;
      Sums& sums = SumsFor(transfer.site);
      // An all-to-all records the size of the block for one peer, but sends
      // BlockCount() such blocks.
      sums.bytes = sums.bytes.value_or(0) +
                   WideInt{transfer.bytes} * BlockCount(transfer.event);
      sums.bytes_known &= transfer.event.bytes_known;
    });
    calls.SubscribeToCalls([this](const CommCall& call) {
      if (!call.has_ended && call.is_mpi() && WantsTime(call.begin_ns)) {
        ++SumsFor(call.site).open;
      }
    });
  }

  void Merge(Mpi& later) { AddByKey(by_site_, later.by_site_); }
  void Serialize(reader::Archive& archive) override { archive(by_site_); }

  Table Finish() override {
    // A column's final `true` hides it in the terminal if it is all zero.
    std::vector<Column> keys = {{"name", Unit::kName, "Name"}};
    if (kByScope) keys.push_back({"scope", Unit::kText, "Scope"});
    TimedRows rows(
        kByScope ? "MPI by scope" : "MPI calls, summed over the ranks", keys,
        {{"bytes", Unit::kBytes, "Bytes"},
         {"open", Unit::kCount, "Open", true}});
    // Merge scopes that have the same name in different domains (namespaces, as
    // in NVTX). Their ids differ, but the table shows only the name.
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
      // Hide two columns in the terminal to make room for the scope. If no call
      // was in a scope, `mpi` has the same rows.
      table.SetHeading("min_ns", "");
      table.SetHeading("median_ns", "");
      table.is_redundant = absl::c_all_of(by_site_, [](const auto& entry) {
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
    std::optional<WideInt> bytes;  // Nullopt if no call says what it moved.
    bool bytes_known = true;       // False if any transfer has an unknown size.
    uint64_t open = 0;             // Calls that never returned.
  };

  Sums& SumsFor(const CallSite& site) {
    return by_site_[{site.call, kByScope ? site.scope : kNoId}];
  }

  std::map<CallSite, Sums> by_site_;
};

class MpiSizes final : public Report {
 public:
  explicit MpiSizes(ProcessContext& context) : Report(context) {
    auto& calls = context.Use<CommCalls>();
    calls.SubscribeToTransfers([this, &calls](const Transfer& transfer) {
      if (!IsMpiTransfer(calls, transfer)) return;
      const format::CommEvent& exchange = transfer.event;
      by_size_[{{transfer.site.call},
                exchange.bytes_known
                    ? std::optional(format::SizeClassOf(exchange.bytes))
                    : std::nullopt}] +=
          {transfer.count, WideInt{transfer.bytes} * BlockCount(transfer.event),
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
                   .top_rows_by = "bytes"};
    for (const auto& [key, sums] : by_size_) {
      table.rows.push_back(
          {names()[key.first.call], Number(key.second), Number(sums.count),
           NumberIf(key.second.has_value(), sums.bytes),
           NumberIf(sums.has_time, sums.ns),
           NumberIf(sums.has_time,
                    sums.ns / std::max<uint64_t>(sums.count, 1))});
    }
    absl::c_sort(table.rows);
    return table;
  }

 private:
  struct Sums {
    void Serialize(auto& archive) { archive(count, bytes, ns, has_time); }

    Sums& operator+=(const Sums& other) {
      count += other.count;
      bytes += other.bytes;
      ns += other.ns;
      has_time &= other.has_time;
      return *this;
    }

    uint64_t count = 0;
    WideInt bytes = 0;
    WideInt ns = 0;
    bool has_time = true;  // False if a call did more than one transfer.
  };

  // By function and size class. The size class is the size rounded up to a
  // power of two, or nullopt if the size is unknown.
  std::map<std::pair<CallSite, std::optional<uint64_t>>, Sums> by_size_;
};

}  // namespace

const ReportKind kMpi = {"mpi",
                         "time and bytes by MPI function",
                         FactoryOf<Mpi<false>>(),
                         /*by_default=*/true,
                         {"mpi-scopes", "mpi-sizes"}};
const ReportKind kMpiScopes = {"mpi-scopes", "MPI time and bytes by scope",
                               FactoryOf<Mpi<true>>()};
const ReportKind kMpiSizes = {"mpi-sizes", "MPI time and bytes by message size",
                              FactoryOf<MpiSizes>(),
                              /*by_default=*/false};

}  // namespace gpuprof::analysis

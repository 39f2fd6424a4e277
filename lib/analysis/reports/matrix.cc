// The communication matrices. In `matrix`, a row is one kind of transfer from a
// source to a destination: copies and migrations between the host and GPUs,
// zero-copy accesses from hardware counters, and MPI and NCCL traffic between
// ranks. The class Traffic collects the last of these. `matrix-nodes` sums the
// ranks' traffic by host.
//
// A zero-copy access is a kernel reading or writing the memory of the host or
// of another GPU directly. The messages inside a collective are not recorded,
// so Traffic estimates them from a model of its algorithm, and marks those rows
// as "modelled".
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/communication/traffic.h"
#include "analysis/reports/all.h"
#include "analysis/totals/copy_totals.h"
#include "analysis/totals/launch_counters.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::CopyKind;
using format::kNoId;

// An endpoint of a transfer is a GPU's device number, or one of these.
constexpr int64_t kHost = -1;
// The zero-copy counters do not say which peer GPU was accessed.
constexpr int64_t kAnyPeer = -2;
// Some imported files do not say which GPU was measured.
constexpr int64_t kAnyGpu = kNoId;

// Returns nullopt if the trace does not say which GPU it was.
std::optional<int64_t> EndpointId(uint32_t device, bool is_host) {
  if (is_host) return kHost;
  return device == kNoId ? std::nullopt : std::optional<int64_t>(device);
}

std::string EndpointName(int64_t id) {
  if (id == kAnyPeer) return "peers";
  if (id == kAnyGpu) return "gpu";
  return id == kHost ? "host" : absl::StrCat("gpu", id);
}

void AddNotes(const Traffic::Matrix& matrix, Table& table) {
  absl::c_copy(matrix.notes, std::back_inserter(table.notes));
  table.warnings = matrix.warnings;
}

// The column that marks rows computed from a model of a collective. The
// terminal shows it only if there is such a row.
Column ModelledColumn(const Traffic::Matrix& matrix) {
  const bool any = absl::c_any_of(
      matrix.pairs, [](const auto& pair) { return pair.second.modelled; });
  return {"modelled", Unit::kFlag, any ? "Modelled" : ""};
}

class Matrix final : public Report {
 public:
  explicit Matrix(ProcessContext& context)
      : Report(context), traffic_(context.Use<Traffic>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.copy == nullptr || !format::IsCopy(work.copy->kind) ||
        !WantsTime(work.span.start_ns)) {
      return;
    }
    const format::Copy& copy = *work.copy;
    if (!WantsDevice(work.stream_id.device) &&
        !WantsDevice(copy.source_device) &&
        !WantsDevice(copy.destination_device)) {
      return;
    }
    const auto from =
        EndpointId(copy.source_device, format::StartsOnHost(copy.kind));
    const auto to =
        EndpointId(copy.destination_device, format::EndsOnHost(copy.kind));
    if (from && to && copy.kind != CopyKind::kUnknown) {
      by_pair_[{work.kind == format::kMigration, *from, *to}].Add(copy);
    } else {
      ++without_endpoints_;
    }
  }

  // Counts zero-copy bytes. A read moves data to the measured GPU, and a write
  // away from it. "sysmem" is NVIDIA's name for host memory.
  void OnHwCounterSample(const format::HwCounterSample& launch) override {
    if (!WantsTime(launch.span.start_ns) || !WantsDevice(launch.device)) return;
    const LaunchCounters counters(launch, names());
    const auto add = [this](int64_t from, int64_t to, MetricValue bytes) {
      if (bytes > 0) zero_copy_[{from, to}].Add(bytes);
    };
    for (const auto& [aperture, id] :
         {std::pair("sysmem", kHost), std::pair("peer", kAnyPeer)}) {
      add(id, launch.device, counters.RemoteBytes(aperture, "read"));
      add(launch.device, id, counters.RemoteBytes(aperture, "write"));
    }
  }

  void Merge(Matrix& later) {
    AddByKey(zero_copy_, later.zero_copy_);
    AddByKey(by_pair_, later.by_pair_);
    without_endpoints_ += later.without_endpoints_;
    is_multiprocess_ = true;
  }

  void Serialize(reader::Archive& archive) override {
    archive(by_pair_, zero_copy_, without_endpoints_);
  }

  Table Finish() override {
    const Traffic::Matrix by_rank = traffic_.ByRank();
    Table table = {
        .title = by_rank.pairs.empty() ? "Transfers between the host and GPUs"
                 : by_pair_.empty()
                     ? "Transfers between ranks"
                     : "Transfers between ranks, and between the host and GPUs",
        .columns = Join<Column>({{{"kind", Unit::kText, "Kind"},
                                  {"src", Unit::kText, "From"},
                                  {"dst", Unit::kText, "To"},
                                  {"count", Unit::kCount, "Count"},
                                  {"total_ns", Unit::kNs, "Time"}},
                                 CopyTotals::Columns(),
                                 {ModelledColumn(by_rank)}}),
        .is_redundant = by_rank.pairs.empty() && zero_copy_.empty(),
        .top_rows_by = "bytes"};
    for (const auto& [key, totals] : by_pair_) {
      const auto& [unified, from, to] = key;
      table.rows.push_back(Join<Cell>(
          {{std::string(unified ? "unified" : "explicit"), EndpointName(from),
            EndpointName(to), Number(totals.durations.count()),
            Number(totals.durations.total())},
           totals.Cells(),
           {false}}));
      // Without transfers between GPUs, the report `copies` has the same
      // figures, so this table is shown only on request.
      table.is_redundant &= from == to || from == kHost || to == kHost;
    }
    for (const auto& [ends, bytes] : zero_copy_) {
      table.rows.push_back({std::string("zero-copy"), EndpointName(ends.first),
                            EndpointName(ends.second), Rounded(bytes.weight),
                            Missing(), Rounded(bytes.sum), Missing(), false});
      table.notes = {"Zero-copy counts only the kernels that were measured."};
    }
    for (const auto& [pair, amount] : by_rank.pairs) {
      table.rows.push_back({std::string(Traffic::kKindNames[pair.kind]),
                            absl::StrCat("rank", pair.from),
                            absl::StrCat("rank", pair.to), Number(amount.count),
                            Missing(), Number(amount.bytes), Missing(),
                            amount.modelled});
    }
    AddNotes(by_rank, table);
    if (without_endpoints_ > 0) {
      table.notes.push_back(absl::StrCat(
          "Left out, because the source or destination is unknown: ",
          Counted(without_endpoints_, "copy", "copies"), "."));
    }
    if (is_multiprocess_ && !by_pair_.empty()) {
      table.notes.emplace_back(
          "GPU numbers are per process, and equal numbers are summed; --rank "
          "shows one process.");
    }
    return table;
  }

 private:
  const Traffic& traffic_;
  // By whether the copy is a unified-memory migration, source and destination.
  std::map<std::tuple<bool, int64_t, int64_t>, CopyTotals> by_pair_;
  // By source and destination. `sum` is the bytes, and `weight` the launches.
  std::map<std::pair<int64_t, int64_t>, WeightedMean> zero_copy_;
  // Copies whose source or destination is unknown.
  uint64_t without_endpoints_ = 0;
  bool is_multiprocess_ = false;
};

class NodeMatrix final : public JobReport {
 public:
  explicit NodeMatrix(ProcessContext& context)
      : JobReport(context), traffic_(context.Use<Traffic>()) {}

  Table Finish() override {
    const Traffic::Matrix matrix = traffic_.ByHost();
    Table table = {.title = "Transfers between nodes",
                   .columns = {{"kind", Unit::kText, "Kind"},
                               {"src", Unit::kText, "From"},
                               {"dst", Unit::kText, "To"},
                               {"count", Unit::kCount, "Count"},
                               {"bytes", Unit::kBytes, "Bytes"},
                               ModelledColumn(matrix)},
                   // With one host, shown only on request.
                   .is_redundant = matrix.hosts.size() < 2,
                   .top_rows_by = "bytes"};
    for (const auto& [pair, amount] : matrix.pairs) {
      table.rows.push_back({std::string(Traffic::kKindNames[pair.kind]),
                            matrix.hosts[pair.from], matrix.hosts[pair.to],
                            Number(amount.count), Number(amount.bytes),
                            amount.modelled});
    }
    AddNotes(matrix, table);
    return table;
  }

 private:
  const Traffic& traffic_;
};

}  // namespace

const ReportKind kMatrix = {
    "matrix",
    "bytes between ranks, and between the host and GPUs",
    FactoryOf<Matrix>(),
    /*by_default=*/true,
    {"matrix-nodes"}};
const ReportKind kMatrixNodes = {"matrix-nodes", "bytes between nodes",
                                 FactoryOf<NodeMatrix>()};

}  // namespace gpuprof::analysis

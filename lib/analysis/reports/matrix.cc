// Bytes and transfers between each pair of the host and the GPUs, of ranks, and
// of nodes.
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

constexpr int64_t kHost = -1;
// The counters do not say which.
constexpr int64_t kAnyPeer = -2;
// Some files do not say which GPU was measured.
constexpr int64_t kAnyGpu = kNoId;

std::optional<int64_t> EndOf(uint32_t device, bool is_host) {
  if (is_host) return kHost;
  return device == kNoId ? std::nullopt : std::optional<int64_t>(device);
}

std::string NameOf(int64_t end) {
  if (end == kAnyPeer) return "peers";
  if (end == kAnyGpu) return "gpu";
  return end == kHost ? "host" : absl::StrCat("gpu", end);
}

void AddNotes(const Traffic::Matrix& matrix, Table& table) {
  absl::c_copy(matrix.notes, std::back_inserter(table.notes));
  table.warnings = matrix.warnings;
}

Column Modelled(const Traffic::Matrix& matrix) {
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
    if (!WantsDevice(work.place.device) && !WantsDevice(copy.source_device) &&
        !WantsDevice(copy.destination_device)) {
      return;
    }
    const auto from =
        EndOf(copy.source_device, format::StartsOnHost(copy.kind));
    const auto to =
        EndOf(copy.destination_device, format::EndsOnHost(copy.kind));
    if (from && to && copy.kind != CopyKind::kUnknown) {
      by_pair_[{work.kind == reader::GpuWork::kMigration, *from, *to}].Add(
          copy);
    } else {
      ++without_ends_;
    }
  }

  void OnHwCounterSample(const format::HwCounterSample& launch) override {
    if (!WantsTime(launch.span.start_ns) || !WantsDevice(launch.device)) return;
    const LaunchCounters counters(launch, names());
    const auto add = [this](int64_t from, int64_t to, Figure bytes) {
      if (bytes > 0) zero_copy_[{from, to}].Add(bytes);
    };
    for (const auto& [aperture, end] :
         {std::pair("sysmem", kHost), std::pair("peer", kAnyPeer)}) {
      add(end, launch.device, counters.RemoteBytes(aperture, "read"));
      add(launch.device, end, counters.RemoteBytes(aperture, "write"));
    }
  }

  void Merge(Matrix& later) {
    AddByKey(zero_copy_, later.zero_copy_);
    AddByKey(by_pair_, later.by_pair_);
    without_ends_ += later.without_ends_;
    several_processes_ = true;
  }

  void Serialize(reader::Archive& archive) override {
    archive(by_pair_, zero_copy_, without_ends_);
  }

  Table Finish() override {
    const Traffic::Matrix of_ranks = traffic_.ByRank();
    Table table = {
        .title = of_ranks.pairs.empty() ? "Transfers between the host and GPUs"
                 : by_pair_.empty()
                     ? "Transfers between ranks"
                     : "Transfers between ranks, and between the host and GPUs",
        .columns = Join<Column>({{{"kind", Unit::kText, "Kind"},
                                  {"src", Unit::kText, "From"},
                                  {"dst", Unit::kText, "To"},
                                  {"count", Unit::kCount, "Count"},
                                  {"total_ns", Unit::kNs, "Time"}},
                                 CopyTotals::Columns(),
                                 {Modelled(of_ranks)}}),
        .redundant = of_ranks.pairs.empty() && zero_copy_.empty(),
        .first_by = "bytes"};
    for (const auto& [key, totals] : by_pair_) {
      const auto& [unified, from, to] = key;
      table.rows.push_back(Join<Cell>(
          {{std::string(unified ? "unified" : "explicit"), NameOf(from),
            NameOf(to), Number(totals.durations.count()),
            Number(totals.durations.total())},
           totals.Cells(),
           {false}}));
      table.redundant &= from == to || from == kHost || to == kHost;
    }
    for (const auto& [ends, bytes] : zero_copy_) {
      table.rows.push_back({std::string("zero-copy"), NameOf(ends.first),
                            NameOf(ends.second), Rounded(bytes.weight),
                            Missing(), Rounded(bytes.sum), Missing(), false});
      table.notes = {"Zero-copy counts only the kernels that were measured."};
    }
    for (const auto& [pair, amount] : of_ranks.pairs) {
      table.rows.push_back({std::string(Traffic::kKindNames[pair.kind]),
                            absl::StrCat("rank", pair.from),
                            absl::StrCat("rank", pair.to), Number(amount.count),
                            Missing(), Number(amount.bytes), Missing(),
                            amount.modelled});
    }
    AddNotes(of_ranks, table);
    if (without_ends_ > 0) {
      table.notes.push_back(
          absl::StrCat("Left out, because the trace does not give both ends: ",
                       Counted(without_ends_, "copy", "copies"), "."));
    }
    if (several_processes_ && !by_pair_.empty()) {
      table.notes.emplace_back(
          "Each process numbers its own GPUs, and equal numbers are added; see "
          "--rank.");
    }
    return table;
  }

 private:
  const Traffic& traffic_;
  std::map<std::tuple<bool, int64_t, int64_t>, CopyTotals> by_pair_;
  std::map<std::pair<int64_t, int64_t>, WeightedMean> zero_copy_;
  uint64_t without_ends_ = 0;
  bool several_processes_ = false;
};

class MatrixOfNodes final : public JobReport {
 public:
  explicit MatrixOfNodes(ProcessContext& context)
      : JobReport(context), traffic_(context.Use<Traffic>()) {}

  Table Finish() override {
    const Traffic::Matrix matrix = traffic_.ByHost();
    Table table = {.title = "Transfers between nodes",
                   .columns = {{"kind", Unit::kText, "Kind"},
                               {"src", Unit::kText, "From"},
                               {"dst", Unit::kText, "To"},
                               {"count", Unit::kCount, "Count"},
                               {"bytes", Unit::kBytes, "Bytes"},
                               Modelled(matrix)},
                   .redundant = matrix.hosts.size() < 2,
                   .first_by = "bytes"};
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
    "bytes between each pair of ranks, and of host and GPUs",
    FactoryOf<Matrix>(),
    /*by_default=*/true,
    {"matrix-nodes"}};
const ReportKind kMatrixNodes = {"matrix-nodes",
                                 "MPI and NCCL from node to node",
                                 FactoryOf<MatrixOfNodes>()};

}  // namespace gpuprof::analysis

// How the GPUs are wired, and how much of each link they used.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;
using format::Link;
using format::Metric;

// As in "switch: 1; system: 2,3".
std::string NeighboursOf(const format::PhysicalGpu& board) {
  constexpr const char* kBetween[] = {"board",       "switch",    "switches",
                                      "host bridge", "NUMA node", "system"};
  std::map<size_t, std::vector<uint32_t>> by_distance;
  for (const auto& [index, distance] : board.neighbours) {
    by_distance[std::min<size_t>(distance / 10, std::size(kBetween) - 1)]
        .push_back(index);
  }
  return absl::StrJoin(by_distance, "; ",
                       [&](std::string* out, const auto& entry) {
                         absl::StrAppend(out, kBetween[entry.first], ": ",
                                         absl::StrJoin(entry.second, ","));
                       });
}

// A log has traffic without a topology, and without single links.
std::vector<Link> LinksOf(const PhysicalGpuTotals& gpu) {
  if (!gpu.board.links.empty()) return gpu.board.links;
  std::vector<Link> links;
  if (gpu.Mean(Metric::kPcieSent) || gpu.Mean(Metric::kPcieReceived)) {
    links.push_back({Link::kPcie, 0, true, "host"});
  }
  if (gpu.Mean(Metric::kNvlinkSent) || gpu.Mean(Metric::kNvlinkReceived)) {
    links.push_back({Link::kNvlink, kNoId, true});
  }
  return links;
}

Row CellsOf(const PhysicalGpuTotals& gpu, const Link& link) {
  const bool pcie = link.kind == Link::kPcie;
  const uint32_t number = pcie ? kNoId : link.number;
  const format::Metric sent = pcie ? Metric::kPcieSent : Metric::kNvlinkSent;
  const format::Metric received =
      pcie ? Metric::kPcieReceived : Metric::kNvlinkReceived;
  const auto of_peak = [&](std::optional<double> a, std::optional<double> b) {
    const std::optional<double> busier = std::max(a, b);
    return busier ? Ratio(*busier, link.peak_bytes_per_s) : Cell();
  };
  return {std::string(pcie ? "pcie" : "nvlink"),
          IdIfAny(number),
          TextIfAny(link.peer),
          link.up,
          NumberIf(link.max_generation != 0, link.max_generation),
          NumberIf(link.width != 0, link.width),
          NumberIf(link.max_width != 0, link.max_width),
          link.peak_bytes_per_s != 0
              ? Cell(static_cast<double>(link.peak_bytes_per_s))
              : Cell(),
          Real(gpu.Mean(sent, number)),
          Real(gpu.Mean(received, number)),
          of_peak(gpu.Mean(sent, number), gpu.Mean(received, number)),
          of_peak(gpu.Max(sent, number), gpu.Max(received, number)),
          pcie ? TextIfAny(NeighboursOf(gpu.board)) : Cell()};
}

class Links final : public JobReport {
 public:
  explicit Links(ProcessContext& context)
      : JobReport(context), boards_(context.Use<PhysicalGpus>()) {}

  Table Finish() override {
    const std::vector<const PhysicalGpuTotals*> gpus = boards_.Gpus();
    Table table = {
        .title = "Links",
        .columns = Join<Column>(
            {GpuColumns(gpus),
             {{"kind", Unit::kText, "Kind"},
              {"link", Unit::kId, "Link"},
              {"peer", Unit::kText, "To"},
              {"up", Unit::kFlag, "Up"},
              {"max_generation", Unit::kId, "Gen"},
              {"width", Unit::kCount, "Lanes"},
              {"max_width", Unit::kCount},
              {"peak_bytes_per_s", Unit::kBytesPerSecond, "Peak"},
              {"sent_bytes_per_s", Unit::kBytesPerSecond, "Sent"},
              {"received_bytes_per_s", Unit::kBytesPerSecond, "Received"},
              {"mean_share", Unit::kShare, "Of peak"},
              {"max_share", Unit::kShare, "At most"},
              {"neighbours", Unit::kText, "GPUs across a"}}}),
        .first_by = "mean_share"};
    for (const PhysicalGpuTotals* gpu : gpus) {
      for (const Link& link : LinksOf(*gpu)) {
        table.rows.push_back(Join<Cell>({GpuCells(*gpu), CellsOf(*gpu, link)}));
      }
    }
    table.notes.emplace_back(table.rows.empty()
                                 ? "The trace has no telemetry of links."
                                 : "The peak is for each way, and the shares "
                                   "are of the busier way.");
    return table;
  }

 private:
  const PhysicalGpus& boards_;
};

}  // namespace

const ReportKind kLinks = {
    "links", "each PCIe and NVLink link's traffic, against its peak",
    FactoryOf<Links>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

// The report `links`: how the GPUs are connected, and how much of each link's
// bandwidth they used. A row is the PCIe link or one NVLink of a physical GPU.
// The topology and the traffic come from telemetry, the periodic samples that
// gpuprof takes through NVML.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/reports/all.h"
#include "analysis/telemetry/physical_gpus.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;
using format::Link;
using format::Metric;

// Lists the other GPUs by what lies between them and this GPU on PCIe, as in
// "switch: 1; system: 2,3".
std::string DescribeTopology(const format::PhysicalGpu& info) {
  // NVML's topology levels, which are numbered 0, 10, ... 50.
  constexpr const char* kLevels[] = {"board",       "switch",    "switches",
                                     "host bridge", "NUMA node", "system"};
  std::map<size_t, std::vector<uint32_t>> by_distance;
  for (const auto& [index, distance] : info.neighbours) {
    by_distance[std::min<size_t>(distance / 10, std::size(kLevels) - 1)]
        .push_back(index);
  }
  return absl::StrJoin(by_distance, "; ",
                       [&](std::string* out, const auto& entry) {
                         absl::StrAppend(out, kLevels[entry.first], ": ",
                                         absl::StrJoin(entry.second, ","));
                       });
}

// Returns the GPU's links. A log of nvidia-smi or dcgmi has traffic but no
// topology, so it gets one link for PCIe and one for all NVLinks together. The
// initializers give the kind, the link number (kNoId for all), whether the link
// is up, and its peer.
std::vector<Link> LinksOf(const PhysicalGpuTotals& gpu) {
  if (!gpu.info.links.empty()) return gpu.info.links;
  std::vector<Link> links;
  if (gpu.Mean(Metric::kPcieSent) || gpu.Mean(Metric::kPcieReceived)) {
    links.push_back({Link::kPcie, 0, true, "host"});
  }
  if (gpu.Mean(Metric::kNvlinkSent) || gpu.Mean(Metric::kNvlinkReceived)) {
    links.push_back({Link::kNvlink, kNoId, true});
  }
  return links;
}

// Returns one link's cells, from `kind` to `neighbours`. Telemetry is keyed by
// metric and link number, where kNoId means the whole GPU. In the generation,
// widths and peak rate of `link`, zero means unknown.
Row CellsOf(const PhysicalGpuTotals& gpu, const Link& link) {
  const bool is_pcie = link.kind == Link::kPcie;
  const uint32_t number = is_pcie ? kNoId : link.number;
  const Metric sent = is_pcie ? Metric::kPcieSent : Metric::kNvlinkSent;
  const Metric received =
      is_pcie ? Metric::kPcieReceived : Metric::kNvlinkReceived;
  // The rate of the busier direction, as a share of the peak.
  const auto of_peak = [&](std::optional<double> a, std::optional<double> b) {
    const std::optional<double> busier = std::max(a, b);
    return busier ? Ratio(*busier, link.peak_bytes_per_s) : Cell();
  };
  return {std::string(is_pcie ? "pcie" : "nvlink"),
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
          is_pcie ? TextIfAny(DescribeTopology(gpu.info)) : Cell()};
}

class Links final : public JobReport {
 public:
  explicit Links(ProcessContext& context)
      : JobReport(context), telemetry_(context.Use<PhysicalGpus>()) {}

  Table Finish() override {
    const std::vector<const PhysicalGpuTotals*> gpus = telemetry_.Gpus();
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
              {"mean_share", Unit::kShare, "Mean use"},
              {"max_share", Unit::kShare, "Max use"},
              {"neighbours", Unit::kText, "PCIe path to GPUs"}}}),
        .top_rows_by = "mean_share"};
    for (const PhysicalGpuTotals* gpu : gpus) {
      for (const Link& link : LinksOf(*gpu)) {
        table.rows.push_back(Join<Cell>({GpuCells(*gpu), CellsOf(*gpu, link)}));
      }
    }
    table.notes.emplace_back(table.rows.empty()
                                 ? "The trace has no link telemetry."
                                 : "Peak is per direction. Use is the busier "
                                   "direction's share of the peak.");
    return table;
  }

 private:
  const PhysicalGpus& telemetry_;
};

}  // namespace

const ReportKind kLinks = {"links",
                           "PCIe and NVLink traffic, against each link's peak",
                           FactoryOf<Links>(), /*by_default=*/false};

}  // namespace gpuprof::analysis

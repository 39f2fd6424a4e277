// Converts a traffic report, with a row for each kind of traffic, source and
// destination, into square grids of bytes and transfer counts for the heat maps
// of the HTML report. An endpoint is a source or destination: a rank, node, GPU
// or the host.
#include "output/html/heat_maps.h"

#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "output/html/page.h"

namespace gpuprof::output {
namespace {

using analysis::Row;

// Sorts "host" first, and shorter names before longer ones, so that "rank10"
// follows "rank9".
struct EndpointOrder {
  bool operator()(const std::string& a, const std::string& b) const {
    return std::tuple(a != "host", a.size(), absl::string_view(a)) <
           std::tuple(b != "host", b.size(), absl::string_view(b));
  }
};
// Maps the name of each endpoint to its row and column in the grid.
using Endpoints = std::map<std::string, size_t, EndpointOrder>;

// A rank without traffic is in no row of the report. Adds such ranks, up to the
// highest rank that has traffic, so that the axes have no gaps.
void AddMissingRanks(Endpoints& endpoints) {
  constexpr uint32_t kMaxRanks = 1 << 20;
  absl::string_view last = endpoints.rbegin()->first;
  uint32_t highest = 0;
  if (!absl::ConsumePrefix(&last, "rank") ||
      !absl::SimpleAtoi(last, &highest) || highest > kMaxRanks) {
    return;
  }
  for (uint32_t rank = 0; rank < highest; ++rank) {
    endpoints[absl::StrCat("rank", rank)];
  }
}

std::string TitleOf(const std::string& kind, bool by_node) {
  static const std::map<std::string, std::string> kTitles = {
      {"explicit", "Copies"},
      {"unified", "Unified memory"},
      {"mpi", "MPI point-to-point"},
      {"mpi-collective", "MPI collectives"},
      {"mpi-one-sided", "MPI one-sided"},
      {"nccl", "NCCL"},
      {"torch", "torch.distributed point-to-point"},
      {"torch-collective", "torch.distributed collectives"}};
  return (kTitles.contains(kind) ? kTitles.at(kind) : kind) +
         (by_node ? ", by node" : "");
}

}  // namespace

std::vector<json::Encoded> EncodeHeatMaps(const analysis::Table& matrix,
                                          size_t max_endpoints) {
  const bool by_node = matrix.report == "matrix-nodes";
  std::map<std::string, std::vector<const Row*>> by_kind;
  for (const Row& row : matrix.rows) {
    by_kind[matrix.TextIn(row, "kind")].push_back(&row);
  }
  std::vector<json::Encoded> maps;
  for (const auto& [kind, rows] : by_kind) {
    Endpoints endpoints;
    for (const Row* row : rows) {
      endpoints[matrix.TextIn(*row, "src")];
      endpoints[matrix.TextIn(*row, "dst")];
    }
    if (endpoints.size() < 2) continue;
    if (!by_node) AddMissingRanks(endpoints);
    const size_t block_size =
        (endpoints.size() + max_endpoints - 1) / max_endpoints;
    std::vector<std::string> labels;
    size_t position = 0;
    for (auto& [name, index] : endpoints) {
      if (position++ % block_size == 0) labels.push_back(name);
      index = labels.size() - 1;
    }
    // Both grids are in row-major order, with a row per source. A cell of
    // `bytes` is -1 if the size of any of its transfers is unknown.
    std::vector<analysis::WideInt> bytes(labels.size() * labels.size());
    std::vector<analysis::WideInt> counts(bytes.size());
    // Modelled traffic is computed from the sizes of collectives, not measured.
    bool is_modelled = false;
    for (const Row* row : rows) {
      const size_t cell =
          endpoints[matrix.TextIn(*row, "src")] * labels.size() +
          endpoints[matrix.TextIn(*row, "dst")];
      const std::optional<analysis::WideInt> row_bytes =
          matrix.IntegerIn(*row, "bytes");
      bytes[cell] =
          row_bytes && bytes[cell] >= 0 ? bytes[cell] + *row_bytes : -1;
      counts[cell] += matrix.IntegerIn(*row, "count").value_or(0);
      is_modelled |= matrix.CellIn(*row, "modelled") == analysis::Cell(true);
    }
    maps.push_back(
        json::Object()
            .Add("title", PageText(TitleOf(kind, by_node) +
                                   (is_modelled ? " (modelled)" : "")))
            .Add("endpoints", json::Array(labels, PageText))
            .Add("blockSize", block_size)
            .Add("bytes", bytes)
            .Add("transfers", counts)
            .Add("notes", json::Array(matrix.notes, PageText))
            .Finish());
  }
  return maps;
}

}  // namespace gpuprof::output

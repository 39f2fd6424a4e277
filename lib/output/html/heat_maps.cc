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

// The host comes first, and rank10 after rank9.
struct InOrder {
  bool operator()(const std::string& a, const std::string& b) const {
    return std::tuple(a != "host", a.size(), absl::string_view(a)) <
           std::tuple(b != "host", b.size(), absl::string_view(b));
  }
};
using Ends = std::map<std::string, size_t, InOrder>;

// A silent rank between two others keeps its place.
void AddSilentRanks(Ends& ends) {
  constexpr uint32_t kMaxRanks = 1 << 20;
  absl::string_view last = ends.rbegin()->first;
  uint32_t highest = 0;
  if (!absl::ConsumePrefix(&last, "rank") ||
      !absl::SimpleAtoi(last, &highest) || highest > kMaxRanks) {
    return;
  }
  for (uint32_t rank = 0; rank < highest; ++rank) {
    ends[absl::StrCat("rank", rank)];
  }
}

std::string TitleOf(const std::string& kind, bool of_nodes) {
  static const std::map<std::string, std::string> kTitles = {
      {"explicit", "Copies"},
      {"unified", "Unified memory"},
      {"mpi", "MPI point-to-point"},
      {"mpi-collective", "MPI collectives"},
      {"mpi-one-sided", "MPI one-sided"},
      {"nccl", "NCCL"}};
  return (kTitles.contains(kind) ? kTitles.at(kind) : kind) +
         (of_nodes ? ", by node" : "");
}

}  // namespace

std::vector<std::string> HeatMapsOf(const analysis::Table& matrix,
                                    size_t most_ends) {
  const bool of_nodes = matrix.report == "matrix-nodes";
  std::map<std::string, std::vector<const Row*>> by_kind;
  for (const Row& row : matrix.rows) {
    by_kind[matrix.TextIn(row, "kind")].push_back(&row);
  }
  std::vector<std::string> maps;
  for (const auto& [kind, rows] : by_kind) {
    Ends ends;
    for (const Row* row : rows) {
      ends[matrix.TextIn(*row, "src")];
      ends[matrix.TextIn(*row, "dst")];
    }
    if (ends.size() < 2) continue;
    if (!of_nodes) AddSilentRanks(ends);
    const size_t block = (ends.size() + most_ends - 1) / most_ends;
    std::vector<std::string> labels;
    size_t place = 0;
    for (auto& [name, number] : ends) {
      if (place++ % block == 0) labels.push_back(name);
      number = labels.size() - 1;
    }
    // Bytes are below zero where some are not known.
    std::vector<analysis::WideInt> bytes(labels.size() * labels.size());
    std::vector<analysis::WideInt> counts(bytes.size());
    bool modelled = false;
    for (const Row* row : rows) {
      const size_t cell = ends[matrix.TextIn(*row, "src")] * labels.size() +
                          ends[matrix.TextIn(*row, "dst")];
      const std::optional<analysis::WideInt> moved =
          matrix.IntegerIn(*row, "bytes");
      bytes[cell] = moved && bytes[cell] >= 0 ? bytes[cell] + *moved : -1;
      counts[cell] += matrix.IntegerIn(*row, "count").value_or(0);
      modelled |= matrix.CellIn(*row, "modelled") == analysis::Cell(true);
    }
    maps.push_back(
        json::Object()
            .Add("title", PageText(TitleOf(kind, of_nodes) +
                                   (modelled ? " (modelled)" : "")))
            .Add("ends", json::Array(labels, PageText))
            .Add("block", block)
            .Add("bytes", json::Array(bytes, analysis::DecimalText))
            .Add("transfers", json::Array(counts, analysis::DecimalText))
            .Add("notes", json::Array(matrix.notes, PageText))
            .str());
  }
  return maps;
}

}  // namespace gpuprof::output

// The report `graphs`: the GPU time of CUDA graphs that were recorded whole
// (GPUPROF_GRAPHS=whole), and so have no records of their kernels. A row is one
// graph of one process, with statistics of its launches' durations.
#include <map>
#include <tuple>

#include "analysis/framework/timed_rows.h"
#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

class Graphs final : public Report {
 public:
  using Report::Report;

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.graph == nullptr || !Wants(work)) return;
    // A graph's id is unique only within its process.
    by_graph_[{process().rank, process().pid, work.graph->graph}].Add(
        work.span.duration_ns);
  }

  void Merge(Graphs& later) { AddByKey(by_graph_, later.by_graph_); }

  void Serialize(reader::Archive& archive) override { archive(by_graph_); }

  Table Finish() override {
    TimedRows rows("CUDA graphs, recorded whole",
                   {{"rank", Unit::kId, "Rank"},
                    {"pid", Unit::kId},
                    {"graph", Unit::kId, "Graph"}});
    for (const auto& [key, durations] : by_graph_) {
      const auto& [rank, pid, graph] = key;
      rows.Add({Number(rank), NumberIf(pid != 0, pid), Number(graph)},
               durations);
    }
    return std::move(rows).Finish();
  }

 private:
  // Rank, process id and graph id.
  using Key = std::tuple<std::optional<uint32_t>, uint32_t, uint32_t>;
  std::map<Key, DurationHistogram> by_graph_;
};

}  // namespace

const ReportKind kGraphs = {"graphs",
                            "GPU time by CUDA graph, with GPUPROF_GRAPHS=whole",
                            FactoryOf<Graphs>()};

}  // namespace gpuprof::analysis

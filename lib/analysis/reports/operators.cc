// The report `operators`: CPU and GPU time of PyTorch operators. A row is one
// operator, with the columns of the report `scopes`. Operators are recorded as
// scopes in a domain (a namespace of names) of their own. gpuprof.torch
// records the input shapes as an argument. From NVTX they become a part of each
// scope's name. This report sums over all shapes.
#include <map>
#include <set>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/scope_walker.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {
namespace {

class Operators final : public Report {
 public:
  explicit Operators(ProcessContext& context)
      : Report(context), walker_(context.Use<ScopeWalker>()) {}

  void OnThreadEvents(uint32_t /*tid*/,
                      absl::Span<const reader::ThreadEvent> events) override {
    for (const reader::ThreadEvent& event : events) {
      if (event.argument_count == 0 || !names().IsOperator(event.name) ||
          !WantsTime(event.time_ns)) {
        continue;
      }
      const absl::string_view shapes =
          format::TextOf(event.arguments(), format::kShapesKey, names());
      if (!shapes.empty()) {
        shapes_[event.name].insert(
            std::hash<std::string_view>()({shapes.data(), shapes.size()}));
      }
    }
  }

  void OnApiCall(const format::ApiCall& call,
                 absl::Span<const reader::LaunchedWork> launched) override {
    if (!WantsTime(call.span.start_ns)) return;
    for (const reader::LaunchedWork& work : launched) {
      if (work.op != format::kNoId && WantsDevice(work.device)) {
        self_gpu_ns_[work.op] += work.duration_ns;
      }
    }
  }

  // Sums the operators' nodes in the process's tree of scopes. PyTorch's
  // ProfilerStep#N scopes can be in the same domain, but are not operators.
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const ScopeTree::Node& node : walker_.tree().nodes) {
      if (!node.totals.empty() && !IsProfilerStep(names()[node.name]) &&
          names().DomainOf(node.name) == format::kOperatorDomain) {
        by_name_[node.name] += node.totals;
      }
    }
  }

  void Merge(Operators& later) {
    AddByKey(by_name_, later.by_name_);
    AddByKey(self_gpu_ns_, later.self_gpu_ns_);
    has_summary_ |= later.has_summary_;
    for (auto& [id, hashes] : later.shapes_) shapes_[id].merge(hashes);
  }

  void Serialize(reader::Archive& archive) override {
    archive(by_name_, shapes_, self_gpu_ns_, has_summary_);
  }

  Table Finish() override {
    std::map<absl::string_view, Operator> operators;
    for (const auto& [id, totals] : by_name_) {
      const absl::string_view name = format::WithoutShapes(names()[id]);
      operators[name].totals += totals;
      // An operator that began before --from is left out, with its launches.
      operators[name].self_gpu_ns += std::min(self_gpu_ns_[id], totals.gpu_ns);
      // Each name that has shapes is one distinct set of input shapes.
      operators[name].shapes += name == names()[id] ? shapes_[id].size() : 1;
    }
    Table table = {
        .title = "PyTorch operators",
        .columns = Join<Column>({{{"name", Unit::kName, "Name"}},
                                 ScopeTotals::Columns(),
                                 {{"self_gpu_ns", Unit::kNs, "Self GPU"},
                                  {"shapes", Unit::kCount, "Shapes"}}})};
    for (const auto& [name, sums] : operators) {
      table.rows.push_back(Join<Cell>(
          {{std::string(name)},
           sums.totals.Cells(),
           {NumberIf(sums.totals.gpu_known && !has_summary_, sums.self_gpu_ns),
            NumberIf(sums.shapes > 0, sums.shapes)}}));
    }
    const bool has_gpu = table.SumOf("self_gpu_ns") > 0;
    // Otherwise the report `scopes` has the same rows.
    table.is_redundant = table.SumOf("shapes") == 0 && !has_gpu;
    table.SortBy(has_gpu ? "self_gpu_ns" : "self_ns");
    // Leave room for the names in the terminal.
    if (has_gpu) table.SetHeading("gpu_span_ns", "");
    return table;
  }

 private:
  struct Operator {
    ScopeTotals totals;
    WideInt self_gpu_ns =
        0;                // Of the work for which it is the innermost operator.
    uint64_t shapes = 0;  // The number of distinct input shapes.
  };

  ScopeWalker& walker_;
  absl::flat_hash_map<format::NameId, ScopeTotals> by_name_;
  absl::flat_hash_map<format::NameId, std::set<uint64_t>> shapes_;  // Hashes.
  absl::flat_hash_map<format::NameId, WideInt> self_gpu_ns_;
  bool has_summary_ = process().totals_only;  // It has no single launches.
};

}  // namespace

const ReportKind kOperators = {"operators",
                               "PyTorch operators, summed over input shapes",
                               FactoryOf<Operators>()};

}  // namespace gpuprof::analysis

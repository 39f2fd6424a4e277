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
      const format::Argument& first = event.arguments().front();
      const auto* text = std::get_if<format::ArgumentText>(&first.value);
      if (text != nullptr && names()[first.key] == "shapes") {
        shapes_[event.name].insert(std::hash<std::string>()(**text));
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
    for (auto& [id, hashes] : later.shapes_) shapes_[id].merge(hashes);
  }

  void Serialize(reader::Archive& archive) override {
    archive(by_name_, shapes_);
  }

  Table Finish() override {
    std::map<absl::string_view, Operator> operators;
    for (const auto& [id, totals] : by_name_) {
      const absl::string_view name = format::WithoutShapes(names()[id]);
      operators[name].totals += totals;
      // Each name that has shapes is one distinct set of input shapes.
      operators[name].shapes += name == names()[id] ? shapes_[id].size() : 1;
    }
    Table table = {
        .title = "PyTorch operators",
        .columns = Join<Column>({{{"name", Unit::kName, "Name"}},
                                 ScopeTotals::Columns(),
                                 {{"shapes", Unit::kCount, "Shapes"}}})};
    for (const auto& [name, sums] : operators) {
      table.rows.push_back(
          Join<Cell>({{std::string(name)},
                      sums.totals.Cells(),
                      {NumberIf(sums.shapes > 0, sums.shapes)}}));
    }
    // Without shapes, the report `scopes` has the same rows.
    table.is_redundant = table.SumOf("shapes") == 0;
    table.SortBy("self_ns");
    return table;
  }

 private:
  struct Operator {
    ScopeTotals totals;
    uint64_t shapes = 0;  // The number of distinct input shapes.
  };

  ScopeWalker& walker_;
  absl::flat_hash_map<format::NameId, ScopeTotals> by_name_;
  absl::flat_hash_map<format::NameId, std::set<uint64_t>> shapes_;  // Hashes.
};

}  // namespace

const ReportKind kOperators = {"operators",
                               "PyTorch operators, summed over input shapes",
                               FactoryOf<Operators>()};

}  // namespace gpuprof::analysis

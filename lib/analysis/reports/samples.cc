// Samples of the CPU by function: flat, top-down and bottom-up.
#include "analysis/reports/all.h"
#include "analysis/totals/sample_tree.h"

namespace gpuprof::analysis {
namespace {

class AllSamples final : public JobTracker {
 public:
  explicit AllSamples(ProcessContext& context)
      : selection_(context.selection()) {}

  void OnStackSample(const format::StackSample& sample) override {
    if (!selection_.WantsTime(sample.span.start_ns)) return;
    tree_.Add(tree_.NodeOf(sample), SampleCount::Of(sample));
  }
  void Merge(AllSamples& later) { tree_ += later.tree_; }
  void Serialize(reader::Archive& archive) override { archive(tree_); }

  [[nodiscard]] const SampleTree& tree() const { return tree_; }

 private:
  const Selection& selection_;
  SampleTree tree_;
};

Table FlatSamples(const SampleTree& tree, const reader::NameTable& names) {
  Table table = tree.Flat(names);
  table.title = "Samples of the CPU, by function";
  return table;
}

Table SampledCallees(const SampleTree& tree, const reader::NameTable& names) {
  Table table = tree.TopDown(names);
  table.title = "Samples of the CPU, from callers down";
  return table;
}

Table SampledCallers(const SampleTree& tree, const reader::NameTable& names) {
  Table table = tree.Inverted().TopDown(names);
  table.title = "Samples of the CPU, from the running function to its callers";
  const auto self = static_cast<ptrdiff_t>(table.Find("self_samples").value());
  table.columns.erase(table.columns.begin() + self);
  for (Row& row : table.rows) row.erase(row.begin() + self);
  return table;
}

template <auto kView>
class SampleView final : public JobReport {
 public:
  explicit SampleView(ProcessContext& context)
      : JobReport(context), samples_(context.Use<AllSamples>()) {}

  Table Finish() override { return kView(samples_.tree(), names()); }

 private:
  const AllSamples& samples_;
};

}  // namespace

const ReportKind kSamples = {"samples", "samples of the CPU, by function",
                             FactoryOf<SampleView<FlatSamples>>()};
const ReportKind kSamplesTree = {"samples-tree", "the same, top-down",
                                 FactoryOf<SampleView<SampledCallees>>(),
                                 /*by_default=*/false};
const ReportKind kSamplesCallers = {"samples-callers", "the same, bottom-up",
                                    FactoryOf<SampleView<SampledCallers>>(),
                                    /*by_default=*/false};

}  // namespace gpuprof::analysis

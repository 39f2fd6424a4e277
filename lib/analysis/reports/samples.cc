// Three views of the CPU stack samples, summed over all threads and processes.
// A row of `samples` is one function. A row of `samples-tree` is one call path
// from the outermost caller down, and a row of `samples-callers` is one path
// from the running function up. samples_by.cc has the other views.
#include "analysis/reports/all.h"
#include "analysis/totals/sample_tree.h"

namespace gpuprof::analysis {
namespace {

// Builds the job's call tree once, for all three reports. As a JobTracker, it
// is created by the first context.Use<AllSamples>() of each process, and the
// framework merges the processes.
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

Table FlatView(const SampleTree& tree, const reader::NameTable& names) {
  Table table = tree.Flat(names);
  table.title = "CPU samples by function";
  return table;
}

Table TopDownView(const SampleTree& tree, const reader::NameTable& names) {
  Table table = tree.TopDown(names);
  table.title = "CPU samples, top-down from callers to callees";
  return table;
}

Table BottomUpView(const SampleTree& tree, const reader::NameTable& names) {
  Table table = tree.Inverted().TopDown(names);
  table.title = "CPU samples, bottom-up from callees to callers";
  // Self counts have no meaning in an inverted tree.
  const auto self = static_cast<ptrdiff_t>(table.Find("self_samples").value());
  table.columns.erase(table.columns.begin() + self);
  for (Row& row : table.rows) row.erase(row.begin() + self);
  return table;
}

// A report that shows the shared tree through one of the functions above.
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

const ReportKind kSamples = {"samples", "CPU samples by function",
                             FactoryOf<SampleView<FlatView>>()};
const ReportKind kSamplesTree = {"samples-tree", "CPU samples, top-down",
                                 FactoryOf<SampleView<TopDownView>>(),
                                 /*by_default=*/false};
const ReportKind kSamplesCallers = {"samples-callers", "CPU samples, bottom-up",
                                    FactoryOf<SampleView<BottomUpView>>(),
                                    /*by_default=*/false};

}  // namespace gpuprof::analysis

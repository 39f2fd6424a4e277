// The reports `samples-lines`, `samples-scopes` and `samples-threads`. They
// count CPU stack samples by the function that was running (self samples). A
// row is one function and one source line, innermost scope or thread.
#include <map>
#include <string>

#include "analysis/reports/all.h"
#include "analysis/totals/sample_tree.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

// Returns the innermost frame, which is the function that was running.
const format::Frame& LeafOf(const format::StackSample& sample) {
  return (*sample.frames)[sample.frame];
}

// Returns the columns that the three reports share, with `keys` before the
// function.
std::vector<Column> SelfColumns(const std::vector<Column>& keys) {
  return Join<Column>({{{"self_samples", Unit::kCount, "Self"},
                        {"self_ns", Unit::kNs, "CPU time"}},
                       keys,
                       {{"name", Unit::kKernelName, "Function"}}});
}

// Counts samples by a group (a line or a scope) and by the running function.
class GroupedSamples : public Report {
 public:
  using Report::Report;

  void Merge(GroupedSamples& later) { AddByKey(counts_, later.counts_); }
  void Serialize(reader::Archive& archive) final { archive(counts_); }

 protected:
  void Add(format::NameId group, const format::StackSample& sample) {
    if (!WantsTime(sample.span.start_ns)) return;
    counts_[{group, LeafOf(sample).function}] += SampleCount::Of(sample);
  }

  // text_of(names, id) returns the cell of the column `group`.
  Table TableBy(std::string title, const Column& group, auto text_of) {
    Table table = {.title = std::move(title), .columns = SelfColumns({group})};
    for (const auto& [key, count] : counts_) {
      table.rows.push_back({count.samples, count.time(),
                            text_of(names(), key.first), names()[key.second]});
    }
    table.SortBy("self_samples");
    table.PrependShareOf("self_samples", "Self%");
    if (table.rows.empty()) table.notes = {kHowToSample};
    return table;
  }

 private:
  std::map<NamePair, SampleCount> counts_;
};

class SamplesByLine final : public GroupedSamples {
 public:
  using GroupedSamples::GroupedSamples;

  void OnStackSample(const format::StackSample& sample) override {
    Add(LeafOf(sample).line, sample);
  }
  Table Finish() override {
    return TableBy("CPU samples by source line", {"line", Unit::kText, "Line"},
                   NameIfAny);
  }
};

class SamplesByScope final : public GroupedSamples {
 public:
  explicit SamplesByScope(ProcessContext& context)
      : GroupedSamples(context), host_(context.Use<HostTracker>()) {}

  void OnStackSample(const format::StackSample& sample) override {
    Add(host_.SiteOf(sample.tid).scope, sample);
  }
  Table Finish() override {
    return TableBy("CPU samples by innermost scope",
                   {"scope", Unit::kText, "Scope"}, ScopeText);
  }

 private:
  const HostTracker& host_;
};

class SamplesByThread final : public ProcessReport {
 public:
  using ProcessReport::ProcessReport;

  void OnThreadName(uint32_t tid, absl::string_view name) override {
    threads_[tid].given_name = std::string(name);
  }

  void OnStackSample(const format::StackSample& sample) override {
    if (!WantsTime(sample.span.start_ns)) return;
    Thread& thread = threads_[sample.tid];
    thread.system_name = sample.thread_name;
    thread.counts[LeafOf(sample).function] += SampleCount::Of(sample);
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    Table sorted = {.columns = Columns()};
    for (const auto& [tid, thread] : threads_) {
      const Cell name = thread.given_name.empty()
                            ? NameIfAny(names(), thread.system_name)
                            : thread.given_name;
      for (const auto& [function, count] : thread.counts) {
        sorted.rows.push_back({count.samples, count.time(), Number(tid), name,
                               names()[function]});
      }
    }
    // Sort by thread id (cell 2), and within a thread by sample count.
    sorted.SortBy("self_samples");
    absl::c_stable_sort(sorted.rows,
                        [](const Row& a, const Row& b) { return a[2] < b[2]; });
    for (const Row& row : sorted.rows) AddRow(row);
  }

  Table Finish() override {
    Table table = TakeTable("CPU samples by thread", Columns());
    table.PrependShareOf("self_samples", "Self%");
    table.top_rows_by = "self_samples";
    if (table.rows.empty()) table.notes = {kHowToSample};
    return table;
  }

 private:
  struct Thread {
    std::string given_name;  // Set by the program; preferred to `system_name`.
    format::NameId system_name = format::kNoId;
    std::map<format::NameId, SampleCount> counts;
  };

  static std::vector<Column> Columns() {
    return SelfColumns(
        {{"tid", Unit::kId, "TID"}, {"thread", Unit::kText, "Thread"}});
  }

  std::map<uint32_t, Thread> threads_;
};

}  // namespace

const ReportKind kSamplesLines = {"samples-lines", "CPU samples by source line",
                                  FactoryOf<SamplesByLine>(),
                                  /*by_default=*/false};
const ReportKind kSamplesScopes = {"samples-scopes", "CPU samples by scope",
                                   FactoryOf<SamplesByScope>(),
                                   /*by_default=*/false};
const ReportKind kSamplesThreads = {"samples-threads", "CPU samples by thread",
                                    FactoryOf<SamplesByThread>(),
                                    /*by_default=*/false};

}  // namespace gpuprof::analysis

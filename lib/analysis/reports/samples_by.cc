// The function that was running, by line, by scope and by thread.
#include <map>
#include <string>

#include "analysis/reports/all.h"
#include "analysis/totals/sample_tree.h"
#include "analysis/trackers/host_tracker.h"
#include "analysis/util/name_pair.h"

namespace gpuprof::analysis {
namespace {

const format::Frame& LeafOf(const format::StackSample& sample) {
  return (*sample.frames)[sample.frame];
}

std::vector<Column> SelfColumns(const std::vector<Column>& keys) {
  return Join<Column>({{{"self_samples", Unit::kCount, "Self"},
                        {"self_ns", Unit::kNs, "CPU time"}},
                       keys,
                       {{"name", Unit::kKernelName, "Function"}}});
}

// By something else first, and the function second.
class SamplesByPair : public Report {
 public:
  using Report::Report;

  void Merge(SamplesByPair& later) { AddByKey(counts_, later.counts_); }
  void Serialize(reader::Archive& archive) final { archive(counts_); }

 protected:
  void Add(format::NameId first, const format::StackSample& sample) {
    if (!WantsTime(sample.span.start_ns)) return;
    counts_[{first, LeafOf(sample).function}] += SampleCount::Of(sample);
  }

  // text_of(names, id) fills the column `first`.
  Table TableBy(std::string title, const Column& first, auto text_of) {
    Table table = {.title = std::move(title), .columns = SelfColumns({first})};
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

class SamplesByLine final : public SamplesByPair {
 public:
  using SamplesByPair::SamplesByPair;

  void OnStackSample(const format::StackSample& sample) override {
    Add(LeafOf(sample).line, sample);
  }
  Table Finish() override {
    return TableBy("Samples of the CPU, by line", {"line", Unit::kText, "Line"},
                   NameIfAny);
  }
};

class SamplesByScope final : public SamplesByPair {
 public:
  explicit SamplesByScope(ProcessContext& context)
      : SamplesByPair(context), host_(context.Use<HostTracker>()) {}

  void OnStackSample(const format::StackSample& sample) override {
    Add(host_.SiteOf(sample.tid).scope, sample);
  }
  Table Finish() override {
    return TableBy("Samples of the CPU, by innermost scope",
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
    Table own = {.columns = Columns()};
    for (const auto& [tid, thread] : threads_) {
      const Cell name = thread.given_name.empty()
                            ? NameIfAny(names(), thread.system_name)
                            : thread.given_name;
      for (const auto& [function, count] : thread.counts) {
        own.rows.push_back({count.samples, count.time(), Number(tid), name,
                            names()[function]});
      }
    }
    own.SortBy("self_samples");
    absl::c_stable_sort(own.rows,
                        [](const Row& a, const Row& b) { return a[2] < b[2]; });
    for (const Row& row : own.rows) AddRow(row);
  }

  Table Finish() override {
    Table table = TakeTable("Samples of the CPU, by thread", Columns());
    table.PrependShareOf("self_samples", "Self%");
    table.first_by = "self_samples";
    if (table.rows.empty()) table.notes = {kHowToSample};
    return table;
  }

 private:
  struct Thread {
    std::string given_name;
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

const ReportKind kSamplesLines = {"samples-lines", "the same, by source line",
                                  FactoryOf<SamplesByLine>(),
                                  /*by_default=*/false};
const ReportKind kSamplesScopes = {"samples-scopes", "the same, by scope",
                                   FactoryOf<SamplesByScope>(),
                                   /*by_default=*/false};
const ReportKind kSamplesThreads = {"samples-threads", "the same, by thread",
                                    FactoryOf<SamplesByThread>(),
                                    /*by_default=*/false};

}  // namespace gpuprof::analysis

// Reads a job once for any number of analyzers:
//
//   AnalysisPass pass(job, filter);
//   const auto counter = pass.Add<KernelCounter>();
//   if (absl::Status status = pass.Run(); !status.ok()) return status;
//   Print(counter->count());
//
// AddReports, AddAdvice and JobAxis::AddTo add whole groups of analyzers, so
// the page of `gpuprof report` gets all three from one pass.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYSIS_PASS_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYSIS_PASS_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "analysis/framework/analyzer.h"
#include "analysis/warnings/missing_records.h"
#include "reader/job/job.h"

namespace gpuprof::analysis {

class AnalysisPass {
 public:
  // Makes the analyzer of one process. It may be called on several threads at
  // once.
  using MakeAnalyzer =
      std::function<std::unique_ptr<Analyzer>(ProcessContext&)>;

  // Points to the merged analyzer once Run() has succeeded.
  template <typename T>
  class Result {
   public:
    T& operator*() const {
      return static_cast<T&>(*pass_->merged_.analyzers[index_]);
    }
    T* operator->() const { return &**this; }

   private:
    friend AnalysisPass;
    Result(const AnalysisPass* pass, size_t index)
        : pass_(pass), index_(index) {}

    const AnalysisPass* pass_;
    size_t index_;
  };

  AnalysisPass(reader::JobRequest job, Filter filter)
      : job_(std::move(job)), filter_(std::move(filter)) {}
  AnalysisPass(const AnalysisPass&) = delete;
  AnalysisPass& operator=(const AnalysisPass&) = delete;

  // Each process gets a T(context, arguments...).
  template <typename T>
  Result<T> Add(auto... arguments) {
    const auto make = [arguments...](ProcessContext& context) {
      return std::make_unique<T>(context, arguments...);
    };
    entries_.push_back({make, FactoryOf<T>::Merge});
    return {this, entries_.size() - 1};
  }
  template <typename Base>
  Result<Base> Add(const AnalyzerFactory<Base>& factory) {
    entries_.push_back({factory.make, factory.merge});
    return {this, entries_.size() - 1};
  }

  // Reads the job, and merges the analyzers of its processes.
  absl::Status Run();
  // Instead of Add and Run, for an analyzer that writes its output as it goes.
  // The processes are read one after another, and nothing is merged. `make` may
  // return null to skip a process.
  absl::Status Stream(MakeAnalyzer make);

  [[nodiscard]] const reader::JobRequest& job() const { return job_; }
  [[nodiscard]] const Filter& filter() const { return filter_; }
  // These three are valid after Run() or Stream().
  [[nodiscard]] const reader::NameTable& names() const { return *names_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const {
    return warnings_;
  }
  [[nodiscard]] const MissingRecords& missing() const { return missing_; }

 private:
  struct Entry {
    MakeAnalyzer make;
    void (*merge)(Analyzer& first, Analyzer& later);
  };
  // The analyzers of one process, in the order of `entries_`.
  struct Instances {
    std::unique_ptr<ProcessContext> context;
    std::vector<std::unique_ptr<Analyzer>> analyzers;
  };

  absl::Status Read(const reader::JobRequest& job, const Filter& filter,
                    bool merge);
  void Merge(Instances& later);

  reader::JobRequest job_;
  Filter filter_;
  std::vector<Entry> entries_;
  std::unique_ptr<reader::NameTable> names_;
  Instances merged_;
  std::vector<std::string> warnings_;
  MissingRecords missing_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_ANALYSIS_PASS_H_

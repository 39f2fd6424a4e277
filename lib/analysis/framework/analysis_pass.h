// Reads a job once for any number of analyzers:
//
//   AnalysisPass pass(job, filter);
//   const auto counter = pass.Add<KernelCounter>();
//   if (absl::Status status = pass.Run(); !status.ok()) return status;
//   Print(counter->count());
//
// AddReports, AddAdvice and JobAxis::AddTo add whole groups of analyzers, so
// `gpuprof report` gets its tables, its advice and its time axis from one pass.
//
// A job is the traces of all processes of one run. An analyzer (analyzer.h)
// computes a result from the events of one process, and is then merged with
// those of the other processes.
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

// Owns the analyzers and the job's name table. Use it from one thread; it
// starts the reading threads itself.
class AnalysisPass {
 public:
  // Creates the analyzer of one process. It may be called on several threads at
  // once.
  using MakeAnalyzer =
      std::function<std::unique_ptr<Analyzer>(ProcessContext&)>;

  // A handle to a merged analyzer. Dereference it only after Run() has
  // succeeded, and while the pass is alive.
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

  // Adds an analyzer to the pass. Each process gets its own T(context,
  // arguments...).
  template <typename T>
  Result<T> Add(auto... arguments) {
    const auto make = [arguments...](ProcessContext& context) {
      return std::make_unique<T>(context, arguments...);
    };
    entries_.push_back({make, FactoryOf<T>::Merge});
    return {this, entries_.size() - 1};
  }
  // Adds an analyzer whose class is chosen at run time, such as a report.
  template <typename Base>
  Result<Base> Add(const AnalyzerFactory<Base>& factory) {
    entries_.push_back({factory.make, factory.merge});
    return {this, entries_.size() - 1};
  }

  // Reads the job, and merges the analyzers of its processes. If an analyzer
  // uses GpuSharing and processes turn out to share a GPU, the job is read two
  // more times; see trackers/shared_gpus.h. In gpuprof-mpi, which spreads the
  // reading over MPI ranks, all ranks but 0 get a Cancelled status.
  absl::Status Run();
  // Replaces Add() and Run() for an analyzer that writes its output as it goes.
  // The processes are read one after another, and nothing is merged. `make` may
  // return null to skip a process.
  absl::Status Stream(MakeAnalyzer make);

  [[nodiscard]] const reader::JobRequest& job() const { return job_; }
  [[nodiscard]] const Filter& filter() const { return filter_; }
  // names(), warnings() and missing() are valid after Run() or Stream(). The
  // last two describe what the traces lack, such as dropped events.
  [[nodiscard]] const reader::NameTable& names() const { return *names_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const {
    return warnings_;
  }
  [[nodiscard]] const MissingRecords& missing() const { return missing_; }

 private:
  // How to create and merge one added analyzer.
  struct Entry {
    MakeAnalyzer make;
    void (*merge)(Analyzer& first, Analyzer& later);
  };
  // The context and analyzers of one process, in the order of `entries_`.
  struct Instances {
    std::unique_ptr<ProcessContext> context;
    std::vector<std::unique_ptr<Analyzer>> analyzers;
  };

  // Reads the job once. With `merge`, the result is left in `merged_`.
  absl::Status Read(const reader::JobRequest& job, const Filter& filter,
                    bool merge);
  // Merges the next process into `merged_`.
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

// Follows each step until the GPU work that it launched has ended. The host can
// be far ahead of the GPU, so the step's time on the host says little about how
// long the step took.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_WORK_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_WORK_H_

#include <bitset>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "analysis/totals/flop_totals.h"
#include "analysis/trackers/step_tracker.h"

namespace gpuprof::analysis {

struct CompletedStep {
  Step step;
  // From the step's begin, or from the end of earlier steps and their GPU work
  // if that is later, to the end of the step and its own GPU work.
  int64_t elapsed_ns = 0;
  int64_t gpu_ns = 0;  // The sum of the work that any thread launched in it.
  std::bitset<64> devices;  // The GPUs that it used, by id modulo 64.
  FlopTotals products;      // Only after StepWork::CountProducts().
};

// Get the process's instance with context.Use<StepWork>().
class StepWork final : public reader::Visitor {
 public:
  explicit StepWork(ProcessContext& context);

  // The subscriber receives the steps in order, the last ones in EndProcess().
  void Subscribe(std::function<void(const CompletedStep&)> subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  void CountProducts(Products& products);

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override;
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    PublishAllBut(0);
  }

 private:
  struct PendingStep : CompletedStep {
    int64_t ready_ns = INT64_MIN;  // When the GPU was free for its first work.
    int64_t work_end_ns = INT64_MIN;
  };

  PendingStep* StepAt(int64_t time_ns);
  void PublishAllBut(size_t newest);

  const Selection& selection_;
  Products* products_ = nullptr;
  std::deque<PendingStep> steps_;
  int64_t busy_until_ns_ = INT64_MIN;
  // Until then, the GPU ran work from before the recording.
  int64_t backlog_until_ns_ = INT64_MIN;
  int64_t published_until_ns_ = INT64_MIN;
  std::vector<std::function<void(const CompletedStep&)>> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_STEP_WORK_H_

// Work belongs to the step in which it was launched. It arrives when it starts,
// so the latest steps are held back.
#include "analysis/trackers/step_work.h"

#include <algorithm>

namespace gpuprof::analysis {
namespace {

// CUDA's launch queue keeps the host from getting further ahead than this.
constexpr size_t kMaxStepsAhead = 4096;
// Without GPU work, a whole chunk's steps can arrive before its operators.
constexpr size_t kMaxStepsInChunk = size_t{1} << 18;

}  // namespace

StepWork::StepWork(ProcessContext& context) : selection_(context.selection()) {
  context.Use<StepTracker>().Subscribe([this](const Step& step) {
    // The last step has either just ended, or was dropped without an end.
    const bool is_open = !steps_.empty() && !steps_.back().step.end_ns;
    if (is_open && step.end_ns) {
      steps_.back().step = step;
    } else if (!step.end_ns) {
      if (is_open) steps_.pop_back();
      steps_.push_back({{step}});
      PublishAllBut(kMaxStepsInChunk);
    }
  });
}

void StepWork::CountProducts(Products& products) {
  products_ = &products;
  products.Subscribe([this](const ProductCall& call) {
    if (PendingStep* step = StepAt(call.time_ns)) step->products.Add(call);
  });
}

StepWork::PendingStep* StepWork::StepAt(int64_t time_ns) {
  auto after = std::ranges::upper_bound(
      steps_, time_ns, {},
      [](const PendingStep& pending) { return pending.step.begin_ns; });
  if (after == steps_.begin()) return nullptr;
  --after;
  return time_ns < after->step.end_ns.value_or(INT64_MAX) ? &*after : nullptr;
}

void StepWork::OnGpuWork(const reader::GpuWork& work) {
  if (!selection_.WantsDevice(work.stream_id.device)) return;
  PendingStep* step =
      work.launch == nullptr ? nullptr : StepAt(work.launch->span.start_ns);
  if (step != nullptr) {
    if (step->devices.none()) {
      step->ready_ns = std::min(busy_until_ns_, work.span.start_ns);
    }
    if (work.span.start_ns == backlog_until_ns_) {
      step->ready_ns = backlog_until_ns_;
    }
    step->devices.set(work.stream_id.device % step->devices.size());
    step->gpu_ns += work.span.duration_ns;
    step->work_end_ns = std::max(step->work_end_ns, work.span.end_ns());
    if (products_ != nullptr && products_->IsUncounted(work)) {
      step->products.uncounted_ns += work.span.duration_ns;
    }
  }
  busy_until_ns_ = std::max(busy_until_ns_, work.span.end_ns());
  PublishAllBut(kMaxStepsAhead);
}

void StepWork::OnOpenWork(const format::OpenWork& work) {
  if (work.state == format::OpenWork::State::kUnrecorded && !work.provisional &&
      work.stream_id.device != format::kNoId) {
    backlog_until_ns_ = work.span.end_ns();
  }
}

void StepWork::PublishAllBut(size_t newest) {
  for (; steps_.size() > newest; steps_.pop_front()) {
    PendingStep& pending = steps_.front();
    if (!pending.step.end_ns) continue;
    const int64_t begin_ns = std::max(
        {pending.step.begin_ns, pending.ready_ns, published_until_ns_});
    published_until_ns_ =
        std::max({*pending.step.end_ns, pending.work_end_ns, begin_ns});
    pending.elapsed_ns = published_until_ns_ - begin_ns;
    for (const auto& subscriber : subscribers_) subscriber(pending);
  }
}

}  // namespace gpuprof::analysis

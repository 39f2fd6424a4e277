#include "analysis/trackers/waiting_streams.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

// Work is stuck if it has been open this long, and also twice as long as any
// finished launch of its kernel took, and if the process's other GPU work has
// stood still for half of that time. Otherwise it may just be waiting for that.
constexpr int64_t kStuckNs = 500'000'000;

auto KeyOf(const format::StreamId& place) {
  return std::tuple(place.device, place.context, place.stream);
}

}  // namespace

std::string WaitingStream::Describe() const {
  return absl::StrCat(
      kernel.empty() ? "a copy, memset or graph" : "the kernel " + kernel,
      " on stream ", stream, " of GPU ", device,
      process.rank ? absl::StrCat(" in rank ", *process.rank) : "");
}

void WaitingStreams::OnGpuWork(const reader::GpuWork& work) {
  if (work.kernel != nullptr) {
    int64_t& longest_ns = longest_ns_[work.kernel->name];
    longest_ns = std::max(longest_ns, work.span.duration_ns);
  }
  last_end_ns_ = std::max(last_end_ns_, work.span.end_ns());
}

void WaitingStreams::OnOpenWork(const format::OpenWork& work) {
  using State = format::OpenWork::State;
  if (work.state == State::kUnrecorded ||
      !context_.selection().WantsDevice(work.place.device)) {
    return;
  }
  Open& open = open_[KeyOf(work.place)];
  // All rows of one list have the same span. A later window makes a new list.
  if (open.span.start_ns != work.span.start_ns) open = {.span = work.span};
  if (work.state == State::kFirstInStream) {
    open.first = work;
  } else {
    ++open.queued;
  }
}

void WaitingStreams::EndProcess(const reader::ProcessSummary& summary) {
  const auto text = [this](format::NameId name) {
    return name == format::kNoId ? "" : context_.names()[name];
  };
  for (const auto& [key, open] : open_) {
    const format::OpenWork& first = open.first;
    if (first.state == format::OpenWork::State::kUnrecorded) continue;
    // What an earlier window left open may have ended unseen.
    if (!summary.stretches.empty() &&
        summary.stretches.back().start_ns > first.unknown_until_ns()) {
      continue;
    }
    const int64_t for_ns = first.span.duration_ns;
    streams_.push_back(
        {.process = summary.process,
         .device = first.place.device,
         .stream = first.place.stream,
         .kernel = text(first.kernel),
         .scope = text(first.scope),
         .for_ns = for_ns,
         .queued = open.queued,
         .is_stuck = for_ns >= kStuckNs &&
                     for_ns / 2 > longest_ns_[first.kernel] &&
                     first.span.end_ns() - for_ns / 2 > last_end_ns_});
  }
}

void WaitingStreams::Merge(WaitingStreams& later) {
  absl::c_move(later.streams_, std::back_inserter(streams_));
}

}  // namespace gpuprof::analysis

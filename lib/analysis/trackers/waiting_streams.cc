#include "analysis/trackers/waiting_streams.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

// Work is stuck if it has been open this long, and also twice as long as any
// finished launch of its kernel took.
constexpr int64_t kStuckNs = 500'000'000;

auto KeyOf(const format::Place& place) {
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
  if (open_.empty()) return;
  // Work that an earlier window left open has ended, if its stream goes on.
  const auto found = open_.find(KeyOf(work.place));
  if (found != open_.end() &&
      work.span.start_ns > found->second.first.unknown_until_ns()) {
    open_.erase(found);
  }
}

void WaitingStreams::OnOpenWork(const format::OpenWork& work) {
  using State = format::OpenWork::State;
  if (work.state == State::kUnrecorded ||
      !reading_.selection().WantsDevice(work.place.device)) {
    return;
  }
  Open& open = open_[KeyOf(work.place)];
  if (work.state == State::kFirstInStream &&
      open.first.state == State::kUnrecorded) {
    open.first = work;
  } else {
    ++open.queued;
  }
}

void WaitingStreams::EndProcess(const reader::ProcessSummary& summary) {
  const auto text = [this](format::NameId name) {
    return name == format::kNoId ? "" : reading_.names()[name];
  };
  for (const auto& [key, open] : open_) {
    const format::OpenWork& first = open.first;
    if (first.state == format::OpenWork::State::kUnrecorded) continue;
    const int64_t for_ns = first.span.duration_ns;
    streams_.push_back({.process = summary.process,
                        .device = first.place.device,
                        .stream = first.place.stream,
                        .kernel = text(first.kernel),
                        .scope = text(first.scope),
                        .for_ns = for_ns,
                        .queued = open.queued,
                        .is_stuck = for_ns >= kStuckNs &&
                                    for_ns / 2 > longest_ns_[first.kernel]});
  }
}

void WaitingStreams::Merge(JobTracker& later) {
  absl::c_move(static_cast<WaitingStreams&>(later).streams_,
               std::back_inserter(streams_));
}

}  // namespace gpuprof::analysis

// Finds the GPU streams that had unfinished work when recording ended, from the
// trace's OpenWork records (operations that were launched but not seen to end),
// and decides whether each stream's first unfinished operation is stuck.
#include "analysis/trackers/waiting_streams.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace gpuprof::analysis {
namespace {

// Unfinished work counts as stuck if all of these hold:
//   - It has been open for at least kMinStuckNs.
//   - That time is more than twice the longest finished launch of its kernel.
//   - No other GPU work of the process finished in the second half of that
//     time. Otherwise it may simply be waiting for that other work.
constexpr int64_t kMinStuckNs = 500'000'000;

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
      !context_.selection().WantsDevice(work.stream_id.device)) {
    return;
  }
  const format::StreamId& id = work.stream_id;
  OpenStream& open = open_[{id.device, id.context, id.stream}];
  // The recorder lists a stream's unfinished work as one record for each
  // operation, and all records of a list have the same span. A different span
  // starts the list of a later window, that is, a later period from start() to
  // stop().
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
    // `first` still has its default state, kUnrecorded, if the list had no
    // kFirstInStream record.
    if (first.state == format::OpenWork::State::kUnrecorded) continue;
    // Work that an earlier window left open may have finished while recording
    // was off.
    if (!summary.intervals.empty() &&
        summary.intervals.back().start_ns > first.unknown_until_ns()) {
      continue;
    }
    const int64_t for_ns = first.span.duration_ns;
    streams_.push_back(
        {.process = summary.process,
         .device = first.stream_id.device,
         .stream = first.stream_id.stream,
         .kernel = text(first.kernel),
         .scope = text(first.scope),
         .for_ns = for_ns,
         .queued = open.queued,
         .is_stuck = for_ns >= kMinStuckNs &&
                     for_ns / 2 > longest_ns_[first.kernel] &&
                     first.span.end_ns() - for_ns / 2 > last_end_ns_});
  }
}

void WaitingStreams::Merge(WaitingStreams& later) {
  absl::c_move(later.streams_, std::back_inserter(streams_));
}

}  // namespace gpuprof::analysis

// A chunk before a cut is needed if it overlaps the cut, if it may hold the
// launch of GPU work in the cut, or if its traits say that it affects later
// events. The host chunks at the time of a needed record chunk are needed too,
// because they give its records their scopes.
#include "reader/native/cut.h"

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "reader/native/chunk_loader.h"

namespace gpuprof::reader::native {
namespace {

bool HasTrait(const format::Bounds& bounds, uint32_t traits) {
  return (bounds.traits & traits) != 0;
}

// Whether the headers say enough for any chunk to be skipped.
bool CanSkipChunks(const Trace& trace, const Needs& needs) {
  if (needs.whole || trace.process.totals_only ||
      (needs.from_ns == INT64_MIN && needs.to_ns == INT64_MAX)) {
    return false;
  }
  const bool is_finished =
      !trace.truncated &&
      HasTrait(trace.chunks.back().header.bounds, format::kStopsNormally);
  if (needs.whole_if_unfinished && !is_finished) return false;
  // Steps can be counted from the headers only if one thread marks them all.
  std::optional<uint32_t> step_tid;
  return absl::c_all_of(trace.chunks, [&](const ChunkRef& chunk) {
    const format::Bounds& bounds = chunk.header.bounds;
    if (bounds.step_marks != 0 && !step_tid) step_tid = bounds.step_tid;
    return HasTrait(bounds, format::kHasTraits) &&
           !HasTrait(bounds, format::kHasStepsOfSeveralThreads) &&
           !(needs.whole_if_requests &&
             HasTrait(bounds, format::kHasRequests)) &&
           (bounds.step_marks == 0 || bounds.step_tid == step_tid);
  });
}

int64_t ValidTime(int64_t time_ns) {
  return std::clamp<int64_t>(time_ns, 0, kMaxTimeNs);
}

}  // namespace

Cut::Cut(const Trace& trace, const Needs& needs)
    : chunks_(trace.chunks),
      from_ns_(ValidTime(needs.from_ns)),
      to_ns_(ValidTime(needs.to_ns)),
      skipped_before_(chunks_.size()),
      is_always_read_(chunks_.size(), true) {
  if (!CanSkipChunks(trace, needs)) return;
  for (uint32_t i = 0; i < chunks_.size(); ++i) {
    if (!chunks_[i].has_events()) continue;
    (chunks_[i].header.content == format::Content::kHost ? hosts_ : records_)
        .push_back(i);
  }
  FindAlwaysRead();
  SkipHostChunks(SkipRecordChunks());
  KeepListsOfRanges();
  read_until_ns_ = FindReadUntil();
}

void Cut::FindAlwaysRead() {
  for (const std::vector<uint32_t>* indices : {&hosts_, &records_}) {
    // Whether a window ends or a chunk is missing after the chunk at
    // `position`. The start and the end of the trace count as such breaks.
    const auto breaks_after = [&](size_t position) {
      if (position >= indices->size() - 1) return true;
      const uint32_t index = (*indices)[position];
      const uint32_t next = (*indices)[position + 1];
      return HasTrait(BoundsOf(index), format::kStopsNormally) ||
             chunks_[next].header.sequence - chunks_[index].header.sequence !=
                 next - index;
    };
    for (size_t position = 0; position < indices->size(); ++position) {
      const uint32_t index = (*indices)[position];
      is_always_read_[index] =
          position == 0 || breaks_after(position - 1) ||
          breaks_after(position) ||
          HasTrait(BoundsOf(index),
                   format::kDescribesProcess | format::kDescribesGpu);
    }
  }
  // A chunk's metadata replace those of earlier chunks.
  for (size_t index = chunks_.size(); index-- > 0;) {
    if (!HasTrait(BoundsOf(index), format::kHasMetadata)) continue;
    is_always_read_[index] = true;
    break;
  }
}

std::vector<format::Span> Cut::SkipRecordChunks() {
  const int64_t from_ns = from_ns_ - kMarginNs;
  int64_t first_correlation = format::Bounds::kNone;
  // The rate of a telemetry counter comes from two consecutive samples.
  std::optional<uint32_t> last_telemetry;
  for (const uint32_t index : records_) {
    const format::Bounds& bounds = BoundsOf(index);
    if (bounds.last_ns >= from_ns) {
      first_correlation = std::min(first_correlation, bounds.first_correlation);
    } else if (HasTrait(bounds, format::kHasTelemetry)) {
      last_telemetry = index;
    }
  }
  std::vector<format::Span> needed;
  for (const uint32_t index : records_) {
    const format::Bounds& bounds = BoundsOf(index);
    const bool may_have_launch = bounds.last_correlation >= first_correlation;
    const bool needs_scopes =
        may_have_launch || HasTrait(bounds, format::kAffectsLaterEvents);
    if (needs_scopes && bounds.first_ns < from_ns) {
      const int64_t first_ns = ValidTime(bounds.first_ns) - kMarginNs;
      needed.push_back(
          {first_ns, ValidTime(bounds.last_ns) + kMarginNs - first_ns});
    }
    skipped_before_[index] = bounds.last_ns < from_ns && !needs_scopes &&
                             index != last_telemetry && !is_always_read_[index];
  }
  return needed;
}

void Cut::SkipHostChunks(std::vector<format::Span> needed) {
  std::ranges::sort(needed, {}, &format::Span::start_ns);
  // latest_ends[i] is the latest end of needed[0] to needed[i].
  std::vector<int64_t> latest_ends;
  latest_ends.reserve(needed.size());
  for (const format::Span& span : needed) {
    latest_ends.push_back(
        std::max(span.end_ns(), latest_ends.empty() ? 0 : latest_ends.back()));
  }
  // A chunk also tells which scopes were open since the end of the previous
  // one.
  int64_t previous_ns = 0;
  for (const uint32_t index : hosts_) {
    const format::Bounds& bounds = BoundsOf(index);
    if (bounds.last_ns >= from_ns_ - kMarginNs) return;
    const size_t begun = std::ranges::upper_bound(needed, bounds.last_ns, {},
                                                  &format::Span::start_ns) -
                         needed.begin();
    const int64_t first_ns =
        std::min(std::exchange(previous_ns, bounds.last_ns), bounds.first_ns);
    skipped_before_[index] = !is_always_read_[index] &&
                             !HasTrait(bounds, format::kAffectsLaterEvents) &&
                             (begun == 0 || latest_ends[begun - 1] < first_ns);
  }
}

void Cut::KeepListsOfRanges() {
  for (size_t position = hosts_.size(); position-- > 1;) {
    const uint32_t index = hosts_[position];
    if (!skipped_before_[index] &&
        HasTrait(BoundsOf(index), format::kOmitsOpenRanges)) {
      skipped_before_[hosts_[position - 1]] = false;
    }
  }
}

int64_t Cut::FindReadUntil() const {
  const int64_t to_ns = to_ns_ + kMarginNs;
  int64_t until_ns = to_ns;
  // A step that begins in the cut ends at the next mark. A chunk's marks may
  // all be earlier than its end, so wait for a chunk that begins after the cut.
  bool has_step = false;
  for (const uint32_t index : hosts_) {
    const format::Bounds& bounds = BoundsOf(index);
    if (bounds.last_ns < from_ns_) continue;
    if (bounds.first_ns < to_ns) {
      until_ns = std::max(until_ns, bounds.last_ns);
      has_step |= bounds.step_marks != 0;
    } else if (has_step && bounds.step_marks != 0) {
      until_ns = std::max(until_ns, bounds.last_ns);
      has_step = false;
    }
  }
  if (has_step) return INT64_MAX;
  const auto telemetry = absl::c_find_if(records_, [&](uint32_t index) {
    return HasTrait(BoundsOf(index), format::kHasTelemetry) &&
           BoundsOf(index).first_ns > until_ns;
  });
  return telemetry == records_.end() ? until_ns : BoundsOf(*telemetry).last_ns;
}

}  // namespace gpuprof::reader::native

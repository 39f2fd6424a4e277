// Merges each batch of GPU work into the recent timeline. The segments that the
// batch may overlap are taken out, and are then swept again together with it.
#include "record/encoder/gpu_busy_times.h"

#include <algorithm>

namespace gpuprof::recorder {
namespace {

// 3 MiB for each GPU, which is 13 s at 10,000 kernels a second.
constexpr size_t kMaxSegments = size_t{1} << 17;

}  // namespace

GpuBusyTimes::Times GpuBusyTimes::Add(const std::vector<Work>& batch) {
  Times change = {};
  const auto span_ns = [this] {
    return last_ns_ - std::min(first_ns_, last_ns_);
  };
  const int64_t old_span_ns = span_ns();
  std::vector<Segment> pieces;
  pieces.reserve(batch.size());
  int64_t from_ns = INT64_MAX;
  for (const auto& [start_ns, end_ns, kind] : batch) {
    const int64_t known_ns = std::clamp(known_from_ns_, start_ns, end_ns);
    change[format::Total::kOverlapUnknown] += known_ns - start_ns;
    if (end_ns < known_from_ns_) continue;
    pieces.push_back({known_ns, end_ns, 1U << kind});
    from_ns = std::min(from_ns, known_ns);
    last_ns_ = std::max(last_ns_, end_ns);
  }
  first_ns_ = std::min(first_ns_, from_ns);
  // Any change in the time of some work is taken from the idle time.
  change[0] = span_ns() - old_span_ns;
  const auto count = [&change](uint32_t kinds, int64_t ns) {
    change[kinds] += ns;
    change[0] -= ns;
  };
  while (!timeline_.empty() && timeline_.back().end_ns > from_ns) {
    const Segment& segment = pieces.emplace_back(timeline_.back());
    count(segment.kinds, segment.start_ns - segment.end_ns);
    timeline_.pop_back();
  }
  std::ranges::sort(pieces, {}, &Segment::start_ns);

  // For each kind, the latest end of the pieces that have begun by `now_ns`.
  std::array<int64_t, format::kNumKinds> until_ns = {};
  int64_t now_ns = 0;
  const auto advance_to = [&](int64_t time_ns) {
    while (now_ns < time_ns) {
      Segment segment = {now_ns, time_ns, 0};
      for (size_t kind = 0; kind < until_ns.size(); ++kind) {
        if (until_ns[kind] <= now_ns) continue;
        segment.kinds |= 1U << kind;
        segment.end_ns = std::min(segment.end_ns, until_ns[kind]);
      }
      now_ns = segment.end_ns;
      if (segment.kinds == 0) continue;
      count(segment.kinds, segment.end_ns - segment.start_ns);
      timeline_.push_back(segment);
    }
  };
  for (const Segment& piece : pieces) {
    advance_to(piece.start_ns);
    for (size_t kind = 0; kind < until_ns.size(); ++kind) {
      if ((piece.kinds >> kind & 1) == 0) continue;
      until_ns[kind] = std::max(until_ns[kind], piece.end_ns);
    }
  }
  advance_to(last_ns_);

  for (; timeline_.size() > kMaxSegments; timeline_.pop_front()) {
    known_from_ns_ = timeline_.front().end_ns;
  }
  return change;
}

}  // namespace gpuprof::recorder

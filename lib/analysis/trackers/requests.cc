// Sorts the pieces of all requests by id and time, on disk if necessary, and
// then walks through each request. At any time, the piece that began last and
// is still open says what the request is doing.
#include "analysis/trackers/requests.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "analysis/framework/analyzer.h"
#include "analysis/trackers/launch_calls.h"
#include "common/format/duration_buckets.h"

namespace gpuprof::analysis {

Requests::Sums& Requests::Sums::operator+=(const Sums& other) {
  count += other.count;
  AddByKey(parts, other.parts);
  gpu_ns += other.gpu_ns;
  return *this;
}

std::array<WideInt, 3> Requests::Sums::ByActivity() const {
  std::array<WideInt, kActivities> ns = {};
  for (const auto& [part, part_ns] : parts) ns[part.first] += part_ns;
  return {ns[kQueued] + ns[kWaiting], ns[kOwn], ns[kBatch]};
}

Requests::Type& Requests::Type::operator+=(const Type& other) {
  latencies += other.latencies;
  AddByKey(by_latency, other.by_latency);
  open += other.open;
  return *this;
}

// Takes the pieces of one request in order.
class Requests::Builder {
 public:
  explicit Builder(const Piece& piece) : first(piece), now_ns(piece.begin_ns) {
    Open(piece);
    // A range around the whole request only gives its begin and its end.
    if (piece.activity == kWaiting) open_.back().activity = kQueued;
  }

  void Add(const Piece& piece) {
    AdvanceTo(piece.begin_ns, piece.name);
    Open(piece);
  }
  void Finish() { AdvanceTo(end_ns_, format::kNoId); }

  Piece first;
  int64_t now_ns;  // The time up to which `sums` is complete.
  Sums sums = {.count = 1};
  bool has_ended = true;

 private:
  void Open(const Piece& piece) {
    open_.push_back(piece);
    end_ns_ = std::max(end_ns_, piece.end_ns);
    sums.gpu_ns += piece.gpu_ns;
    has_ended &= piece.has_ended;
  }

  // `next` is the name of the piece that begins at `time_ns`.
  void AdvanceTo(int64_t time_ns, format::NameId next) {
    while (now_ns < time_ns) {
      while (!open_.empty() && open_.back().end_ns <= now_ns) open_.pop_back();
      const int64_t until_ns =
          open_.empty() ? time_ns : std::min(time_ns, open_.back().end_ns);
      const bool is_queued = open_.empty() || open_.back().activity == kQueued;
      const Part part = is_queued
                            ? Part(kQueued, next)
                            : Part(open_.back().activity, open_.back().name);
      sums.parts[part] += until_ns - std::exchange(now_ns, until_ns);
    }
  }

  std::vector<Piece> open_;  // In order of their begins. Some may have ended.
  int64_t end_ns_ = INT64_MIN;
};

Requests::Requests(ProcessContext& context) : context_(context) {
  context.Use<AnnotatedScopes>().Subscribe([this](const AnnotatedScope& scope) {
    const Activity activity = scope.is_batch ? kBatch
                              : scope.kind == AnnotatedScope::Kind::kScope
                                  ? kOwn
                                  : kWaiting;
    for (const int64_t request : scope.requests) {
      pieces_.Add({request, scope.begin_ns,
                   std::max(scope.end_ns, scope.begin_ns),
                   static_cast<double>(scope.own_gpu_ns) /
                       static_cast<double>(scope.requests.size()),
                   scope.name, activity, scope.has_ended});
    }
  });
}

void Requests::Add(const Builder& request) {
  const Piece& first = request.first;
  if (!context_.selection().WantsTime(first.begin_ns)) return;
  Type& type = types_[first.name];
  if (!request.has_ended) {
    ++type.open;
    return;
  }
  const int64_t latency_ns = request.now_ns - first.begin_ns;
  type.latencies.Add(latency_ns);
  type.by_latency[format::DurationBuckets::BucketOf(latency_ns)] +=
      request.sums;
  // The first kMaxSlowest entries are sorted.
  if (slowest_.size() >= kMaxSlowest &&
      latency_ns < slowest_[kMaxSlowest - 1].latency_ns) {
    return;
  }
  const format::Process& process = context_.process();
  slowest_.push_back({latency_ns, process.rank, process.pid, first.request,
                      first.begin_ns - process.start_ns, first.name,
                      request.sums});
  if (slowest_.size() % kMaxSlowest == 0) KeepSlowest();
}

void Requests::KeepSlowest() {
  absl::c_stable_sort(slowest_, [](const Request& a, const Request& b) {
    return a.latency_ns > b.latency_ns;
  });
  slowest_.resize(std::min(slowest_.size(), kMaxSlowest));
}

void Requests::EndProcess(const reader::ProcessSummary& summary) {
  std::optional<Builder> request;
  const auto finish = [&] {
    if (!request) return;
    request->Finish();
    Add(*request);
  };
  pieces_.ForEach([&](const Piece& piece) {
    if (request && request->first.request == piece.request) {
      return request->Add(piece);
    }
    finish();
    request.emplace(piece);
  });
  finish();
  KeepSlowest();
  gpu_recorded_ = request && HasLaunchCalls(summary);
  if (!pieces_.status().ok()) {
    warnings_.push_back(
        absl::StrCat("requests are missing: ", pieces_.status().message()));
  }
  pieces_ = ExternalSorter<Piece>();
}

void Requests::Merge(Requests& later) {
  AddByKey(types_, later.types_);
  absl::c_move(later.slowest_, std::back_inserter(slowest_));
  KeepSlowest();
  gpu_recorded_ |= later.gpu_recorded_;
  absl::c_move(later.warnings_, std::back_inserter(warnings_));
}

}  // namespace gpuprof::analysis

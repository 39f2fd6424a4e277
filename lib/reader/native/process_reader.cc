#include "reader/native/process_reader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/native/host_loader.h"
#include "reader/native/original.h"
#include "reader/native/timeline.h"

namespace gpuprof::reader::native {
namespace {

using format::Bounds;
using format::Content;
using format::SourceState;

// The GPU chunks that are not loaded yet, lowest bound first.
class GpuQueue {
 public:
  GpuQueue(const std::vector<ChunkRef>& chunks, int64_t Bounds::*bound,
           const std::vector<bool>& loaded)
      : loaded_(loaded) {
    for (size_t i = 0; i < chunks.size(); ++i) {
      if (chunks[i].header.content != Content::kGpu) continue;
      entries_.emplace_back(chunks[i].header.bounds.*bound, i);
    }
    absl::c_sort(entries_, std::greater<>());
  }

  bool empty() {
    while (!entries_.empty() && loaded_[entries_.back().second]) {
      entries_.pop_back();
    }
    return entries_.empty();
  }
  int64_t bound() { return empty() ? Bounds::kNone : entries_.back().first; }
  [[nodiscard]] size_t front() const { return entries_.back().second; }

 private:
  const std::vector<bool>& loaded_;
  std::vector<std::pair<int64_t, size_t>> entries_;
};

// GPU records arrive late and in any order. The headers' bounds tell which
// chunk may hold the next event, so only chunks that overlap are in memory.
class ProcessReader {
 public:
  ProcessReader(const Trace& trace, const Opening& opening,
                const VisitorList& visitors)
      : trace_(trace),
        names_(opening.names),
        progress_(opening.progress),
        split_communicators_(opening.split_communicators),
        visitors_(visitors),
        loader_(trace.files),
        host_loader_(trace.files, names_),
        timeline_(names_, visitors, [this](int64_t id) { LoadGpuUpTo(id); }),
        loaded_(trace.chunks.size()),
        by_time_(trace.chunks, &Bounds::first_ns, loaded_),
        by_correlation_(trace.chunks, &Bounds::first_correlation, loaded_) {
    int64_t first_ns = Bounds::kNone;
    for (size_t i = trace.chunks.size(); i-- > 0;) {
      const format::Header& header = trace.chunks[i].header;
      if (header.content == Content::kHost) {
        first_ns = std::min(first_ns, header.bounds.first_ns);
        hosts_.push_back({i, first_ns});
      } else if (header.content != Content::kGpu) {
        ++good_chunks_;  // A later version's, and not missing.
      }
    }
  }

  ProcessSummary Read() && {
    LoadProvisionalWork();
    while (!hosts_.empty() || !by_time_.empty()) {
      // Reading on at the end of the last host chunk, even if the next begins
      // later, shows in time which scopes ended in a gap between the two.
      const int64_t host_ns =
          hosts_.empty() ? Bounds::kNone
                         : std::min(hosts_.back().first_ns, host_last_ns_);
      timeline_.Deliver(std::min(host_ns, by_time_.bound()));
      progress_.Set(good_chunks_, trace_.chunks.size());
      if (!hosts_.empty() && host_ns <= by_time_.bound()) {
        LoadHost();
      } else if (!by_time_.empty()) {
        LoadGpu(by_time_.front());
      }
    }
    timeline_.Deliver(KWayMerge::kEnd);
    return Summarise();
  }

 private:
  struct HostEntry {
    size_t chunk;
    int64_t first_ns;  // Of it and all later ones.
  };

  // It may begin long before the rest of its chunk, and so is loaded first.
  void LoadProvisionalWork() {
    const auto last = std::find_if(trace_.chunks.rbegin(), trace_.chunks.rend(),
                                   [](const ChunkRef& ref) {
                                     return ref.header.content == Content::kGpu;
                                   });
    if (last == trace_.chunks.rend()) return;
    if (const auto chunk = loader_.Load(*last); chunk.ok()) {
      GpuEvents events;
      events.open_work = DecodeProvisionalWork(**chunk, names_);
      timeline_.Add(std::move(events));
    }
  }

  void LoadGpuUpTo(int64_t correlation) {
    while (!by_correlation_.empty() && by_correlation_.bound() <= correlation) {
      LoadGpu(by_correlation_.front());
    }
  }

  void LoadHost() {
    const size_t index = hosts_.back().chunk;
    const ChunkRef& ref = trace_.chunks[index];
    // Each chunk that is absent leaves the numbers further ahead of the places.
    const uint64_t absent = ref.header.sequence - index;
    after_gap_ |= std::exchange(absent_so_far_, absent) != absent;
    hosts_.pop_back();
    absl::StatusOr<HostChunk> chunk = host_loader_.Load(
        ref, hosts_.empty() ? nullptr : &trace_.chunks[hosts_.back().chunk]);
    summary_.damage.Update(chunk.status());
    const bool readable = chunk.ok();
    const bool closes_window = readable && chunk->facts.window().closed();
    if (readable) {
      Note(ref, chunk->facts);
      const int64_t known_until_ns = host_last_ns_;
      host_last_ns_ =
          std::clamp<int64_t>(ref.header.bounds.last_ns, 0, kMaxTimeNs);
      const auto first_ns =
          std::clamp<int64_t>(ref.header.bounds.first_ns, 0, host_last_ns_);
      host_first_ns_ = std::min(host_first_ns_, first_ns);
      if (after_gap_) {
        chunk->events.gap = Gap{std::min(known_until_ns, first_ns), first_ns};
      }
      const proto::Window& window = chunk->facts.window();
      if (std::exchange(window_, window.index()) != window.index()) {
        timeline_.AddBreak(static_cast<int64_t>(window.start_ns()));
      }
      if (after_gap_) timeline_.AddBreak(first_ns);
      NoteStretch(window, after_gap_ ? first_ns : 0);
      FillInSplitCommunicators(chunk->events);
      TellTotals(chunk->events.totals, first_ns);
      timeline_.Add(std::move(chunk->events), host_last_ns_);
    }
    after_gap_ = !readable;
    if (hosts_.empty() || closes_window) timeline_.LeaveAllOpen();
  }

  void FillInSplitCommunicators(HostEvents& events) const {
    if (split_communicators_.empty()) return;
    for (ThreadPiece& thread : events.threads) {
      for (format::CommEvent& exchange : thread.events.exchanges) {
        FillInPlace(split_communicators_, exchange);
      }
    }
    for (format::Total& total : events.totals) {
      FillInPlace(split_communicators_, total.exchange);
    }
  }

  void LoadGpu(size_t index) {
    loaded_[index] = true;
    const ChunkRef& ref = trace_.chunks[index];
    const absl::StatusOr<const proto::Chunk*> chunk = loader_.Load(ref);
    summary_.damage.Update(chunk.status());
    if (!chunk.ok()) return;
    if (std::optional<GpuEvents> gpu = DecodeGpuEvents(**chunk, names_)) {
      Note(ref, **chunk);
      TellTotals(gpu->totals, ref.header.bounds.first_ns);
      timeline_.Add(*std::move(gpu));
    } else {
      summary_.damage.Update(Contradiction());
    }
  }

  // The latest host chunk tells of no time before `from_ns`.
  void NoteStretch(const proto::Window& window, int64_t from_ns) {
    std::vector<format::Span>& stretches = summary_.stretches;
    const auto start_ns =
        static_cast<int64_t>(std::min(window.start_ns(), kMaxTimeNs));
    const int64_t known_ns = stretches.empty() ? -1 : stretches.back().end_ns();
    if (after_gap_ || start_ns > known_ns) {
      stretches.push_back({std::max({start_ns, from_ns, known_ns})});
    }
    stretches.back().duration_ns =
        std::max<int64_t>(host_last_ns_ - stretches.back().start_ns, 0);
  }

  void TellTotals(absl::Span<const format::Total> totals, int64_t time_ns) {
    if (totals.empty()) return;
    visitors_.Dispatch(&Visitor::OnTotals, totals,
                       std::clamp<int64_t>(time_ns, 0, kMaxTimeNs));
  }

  void Note(const ChunkRef& ref, const proto::Chunk& chunk) {
    ++good_chunks_;
    for (const proto::Source& source : chunk.sources()) {
      const format::SourceStatus status =
          DecodeMessage<format::SourceStatus>(source);
      if (!absl::c_linear_search(summary_.sources, status)) {
        summary_.sources.push_back(status);
      }
    }
    if (chunk.has_original()) original_ = chunk.original();
    if (ref.header.sequence < newest_sequence_) return;
    newest_sequence_ = ref.header.sequence;
    const proto::Window& window = chunk.window();
    window_closed_ = window.closed();
    summary_.cut_short = window.cut_short();
    summary_.windows = window.index() + 1;
    summary_.recorded_ns = static_cast<int64_t>(
        window.earlier_ns() + chunk.clock().trace_ns() - window.start_ns());
    summary_.losses = DecodeMessage<format::Losses>(chunk.losses());
  }

  // Those absent right before the first chunk of a file.
  [[nodiscard]] uint64_t ChunksBetweenSnapshots() const {
    uint64_t count = 0;
    for (size_t i = 1; i < trace_.chunks.size(); ++i) {
      const ChunkRef& chunk = trace_.chunks[i];
      if (chunk.offset != chunk.header.header_bytes) continue;
      count += chunk.header.sequence - trace_.chunks[i - 1].header.sequence - 1;
    }
    return count;
  }

  ProcessSummary Summarise() {
    summary_.process = trace_.process;
    summary_.damage.Update(trace_.damage);
    summary_.file = trace_.files.front().name;
    summary_.damaged_bytes = trace_.damaged_bytes;
    const bool read_the_newest =
        absl::c_none_of(trace_.chunks, [this](const ChunkRef& chunk) {
          return chunk.has_events() && chunk.header.sequence > newest_sequence_;
        });
    summary_.finished = !trace_.torn && read_the_newest &&
                        (window_closed_ || !trace_.snapshot_ends.empty());
    std::vector<std::string> reasons;
    for (const ChunkRef& chunk : trace_.snapshot_ends) {
      const auto end = loader_.Load(chunk);
      if (end.ok() &&
          !absl::c_linear_search(reasons, (*end)->snapshot_reason())) {
        reasons.push_back((*end)->snapshot_reason());
      }
    }
    summary_.snapshot_reason = absl::StrJoin(reasons, "; ");
    if (trace_.process.ring || trace_.process.rotated) {
      summary_.evicted_chunks = trace_.chunks.front().header.sequence;
    }
    if (summary_.evicted_chunks != 0 && host_first_ns_ != Bounds::kNone) {
      summary_.kept_from_ns = host_first_ns_ - trace_.process.start_ns;
    }
    if (trace_.process.ring) {
      summary_.evicted_chunks += ChunksBetweenSnapshots();
    }
    summary_.missing_chunks = trace_.chunks.back().header.sequence + 1 -
                              summary_.evicted_chunks - good_chunks_;
    summary_.gpu_recorded = absl::c_any_of(
        summary_.sources, [](const format::SourceStatus& source) {
          return format::DescribeSource(source.name).records_gpu_work &&
                 (source.state == SourceState::kRecording ||
                  source.state == SourceState::kFailed);
        });
    if (original_) TakeOver(*original_, summary_);
    if (const auto minor = trace_.chunks.front().header.minor_version;
        minor > format::kMinorVersion) {
      summary_.caveats.push_back(absl::StrCat(
          "the trace has format version ", format::kMajorVersion, ".", minor,
          ", and what that added is left out; use a newer gpuprof"));
    }
    return std::move(summary_);
  }

  const Trace& trace_;
  NameTable& names_;
  Progress& progress_;
  const SplitCommunicators& split_communicators_;
  const VisitorList& visitors_;
  ChunkLoader loader_;
  HostLoader host_loader_;
  Timeline timeline_;
  std::vector<HostEntry> hosts_;  // Last first.
  int64_t host_last_ns_ = 0;
  int64_t host_first_ns_ = Bounds::kNone;
  uint64_t absent_so_far_ = 0;
  bool after_gap_ = false;
  uint32_t window_ = 0;
  std::vector<bool> loaded_;
  GpuQueue by_time_;
  GpuQueue by_correlation_;
  uint64_t good_chunks_ = 0;
  uint64_t newest_sequence_ = 0;
  bool window_closed_ = false;
  ProcessSummary summary_;
  std::optional<proto::Original> original_;
};

}  // namespace

ProcessSummary ReadProcess(const Trace& trace, const Opening& opening,
                           const VisitorList& visitors) {
  return ProcessReader(trace, opening, visitors).Read();
}

}  // namespace gpuprof::reader::native

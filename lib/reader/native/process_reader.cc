// Reads one process's .gpuprof trace: loads its chunks (self-contained blocks)
// as they are needed, passes their events to a Timeline for dispatch in time
// order, and builds the summary of what is missing or damaged. Host chunks hold
// the threads' events, and record chunks hold GPU activity, API calls and
// samples.
#include "reader/native/process_reader.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "reader/native/cut.h"
#include "reader/native/host_loader.h"
#include "reader/native/original.h"
#include "reader/native/timeline.h"

namespace gpuprof::reader::native {
namespace {

using format::Bounds;
using format::Content;
using format::SourceState;

// A priority queue of the record chunks (Content::kGpu) that are not loaded
// yet, ordered by one field of their headers' Bounds, lowest first. A chunk
// leaves the queue when its flag in `loaded` is set.
class ChunkQueue {
 public:
  ChunkQueue(const std::vector<ChunkRef>& chunks, int64_t Bounds::*bound,
             const std::vector<bool>& loaded)
      : loaded_(loaded) {
    for (size_t i = 0; i < chunks.size(); ++i) {
      if (chunks[i].header.content != Content::kGpu || loaded[i]) continue;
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
  // The bound of the front chunk, or Bounds::kNone (the maximum) if empty.
  int64_t bound() { return empty() ? Bounds::kNone : entries_.back().first; }
  // An index into Trace::chunks. Valid only after empty() returned false.
  [[nodiscard]] size_t front() const { return entries_.back().second; }

 private:
  const std::vector<bool>& loaded_;
  // Pairs of bound and chunk index, in descending order.
  std::vector<std::pair<int64_t, size_t>> entries_;
};

// Loads the chunks of a trace and feeds them to a Timeline. GPU records are
// written late and out of order, so the bounds in the chunk headers decide
// which chunk to load next. Only chunks that overlap are in memory at once.
class ProcessReader {
 public:
  ProcessReader(const Trace& trace, const OpenContext& context,
                const VisitorList& visitors)
      : trace_(trace),
        names_(context.names),
        progress_(context.progress),
        split_communicators_(context.split_communicators),
        visitors_(visitors),
        loader_(trace.files),
        host_loader_(trace.files, names_),
        timeline_(names_, visitors, [this](int64_t id) { LoadUpTo(id); }),
        cut_(trace, NeedsOf(visitors)),
        loaded_(cut_.skipped_before()),
        by_time_(trace.chunks, &Bounds::first_ns, loaded_),
        by_correlation_(trace.chunks, &Bounds::first_correlation, loaded_) {
    int64_t first_ns = Bounds::kNone;
    // Going backwards makes `first_ns` the minimum over all later host chunks.
    for (size_t i = trace.chunks.size(); i-- > 0;) {
      const format::Header& header = trace.chunks[i].header;
      if (header.content == Content::kHost && !loaded_[i]) {
        first_ns = std::min(first_ns, header.bounds.first_ns);
        hosts_.push_back({i, first_ns});
      } else if (loaded_[i] || header.content != Content::kGpu) {
        // A chunk that is not needed, or is from a later format version, is
        // skipped, but not missing.
        ++chunks_read_;
      }
    }
  }

  ProcessSummary Read() && {
    LoadProvisionalWork();
    while (!hosts_.empty() || !by_time_.empty()) {
      // Load the next host chunk as soon as delivery reaches the end of the
      // previous one, without waiting for the next chunk's own start time. If
      // chunks are missing between the two, the scopes that ended in that gap
      // are then closed before any later record is delivered.
      const int64_t host_ns =
          hosts_.empty() ? Bounds::kNone
                         : std::min(hosts_.back().first_ns, host_last_ns_);
      timeline_.Deliver(std::min(host_ns, by_time_.bound()));
      progress_.Set(chunks_read_, trace_.chunks.size());
      if (HasDeliveredCut(std::min(host_ns, by_time_.bound()))) {
        SkipRest();
        continue;
      }
      if (!hosts_.empty() && host_ns <= by_time_.bound()) {
        LoadHostChunk();
      } else if (!by_time_.empty()) {
        LoadRecordChunk(by_time_.front());
      }
    }
    timeline_.Deliver(KWayMerge::kEnd);
    return Summarize();
  }

 private:
  struct HostEntry {
    size_t chunk;  // An index into Trace::chunks.
    // The earliest event time in this and all later host chunks.
    int64_t first_ns;
  };

  static Needs NeedsOf(const VisitorList& visitors) {
    Needs needs;
    visitors.Dispatch(&Visitor::AddNeeds, needs);
    return needs;
  }

  // Returns true once: when everything that began in the cut has ended before
  // `delivered_ns`, the time up to which events have been delivered.
  bool HasDeliveredCut(int64_t delivered_ns) {
    if (has_skipped_rest_ || host_last_ns_ < cut_.read_until_ns()) return false;
    if (!cut_ends_ns_ &&
        !timeline_.HasOpenInterval(cut_.from_ns(), cut_.to_ns())) {
      cut_ends_ns_ = host_last_ns_;
    }
    return cut_ends_ns_ && delivered_ns > *cut_ends_ns_ + Cut::kMarginNs;
  }

  // Skips the chunks that are not loaded yet, except those that the summary of
  // the process needs.
  void SkipRest() {
    has_skipped_rest_ = true;
    // The loader may already be decoding the next host chunk.
    const size_t next_host = hosts_.empty() ? 0 : hosts_.back().chunk;
    for (size_t i = 0; i < trace_.chunks.size(); ++i) {
      if (loaded_[i] || i == next_host || cut_.IsAlwaysRead(i)) continue;
      loaded_[i] = true;
      ++chunks_read_;
    }
    std::erase_if(hosts_,
                  [&](const HostEntry& host) { return loaded_[host.chunk]; });
  }

  // Loads the GPU work that was still unfinished when the last record chunk was
  // written. Such work can start long before that chunk's time bounds, so it
  // must be loaded before anything is delivered.
  void LoadProvisionalWork() {
    const auto last = std::find_if(trace_.chunks.rbegin(), trace_.chunks.rend(),
                                   [](const ChunkRef& ref) {
                                     return ref.header.content == Content::kGpu;
                                   });
    if (last == trace_.chunks.rend()) return;
    if (const auto chunk = loader_.Load(*last); chunk.ok()) {
      ChunkRecords records;
      records.open_work = DecodeProvisionalWork(**chunk, names_);
      timeline_.Add(std::move(records));
    }
  }

  // Loads every record chunk that can contain this correlation id.
  void LoadUpTo(int64_t correlation) {
    while (!by_correlation_.empty() && by_correlation_.bound() <= correlation) {
      LoadRecordChunk(by_correlation_.front());
    }
  }

  // Loads the next host chunk into the timeline. A new window or missing chunks
  // before it become a break, a time about which the trace says nothing.
  void LoadHostChunk() {
    const size_t index = hosts_.back().chunk;
    const ChunkRef& ref = trace_.chunks[index];
    loaded_[index] = true;
    for (; after_host_ < index; ++after_host_) {
      timeline_.Skip(trace_.chunks[after_host_].header.bounds);
    }
    after_host_ = index + 1;
    // Sequence numbers count all chunks written, and `index` only those found.
    // So sequence - index is the number of chunks missing before this chunk. If
    // it has changed since the previous host chunk, there is a gap.
    const uint64_t missing = ref.header.sequence - index;
    after_gap_ |= std::exchange(num_missing_, missing) != missing;
    hosts_.pop_back();
    absl::StatusOr<HostChunk> chunk = host_loader_.Load(
        ref, hosts_.empty() ? nullptr : &trace_.chunks[hosts_.back().chunk]);
    summary_.damage.Update(chunk.status());
    const bool closes_window = chunk.ok() && chunk->metadata.window().closed();
    if (chunk.ok()) {
      AddMetadata(ref, chunk->metadata);
      const int64_t previous_end_ns = host_last_ns_;
      host_last_ns_ =
          std::clamp<int64_t>(ref.header.bounds.last_ns, 0, kMaxTimeNs);
      auto first_ns =
          std::clamp<int64_t>(ref.header.bounds.first_ns, 0, host_last_ns_);
      // The end of a last step moves the header's first time before the chunk.
      if (absl::c_any_of(chunk->events.threads,
                         std::mem_fn(&ThreadSegment::last_step_end_ns))) {
        first_ns = std::max(first_ns, std::min(previous_end_ns, host_last_ns_));
      }
      host_first_ns_ = std::min(host_first_ns_, first_ns);
      if (after_gap_) {
        chunk->events.gap = Gap{std::min(previous_end_ns, first_ns), first_ns};
      }
      const proto::Window& window = chunk->metadata.window();
      if (std::exchange(window_, window.index()) != window.index()) {
        timeline_.AddBreak(static_cast<int64_t>(window.start_ns()));
      }
      if (after_gap_) timeline_.AddBreak(first_ns);
      ExtendInterval(window, after_gap_ ? first_ns : 0);
      FillInSplitCommunicators(chunk->events);
      DispatchTotals(chunk->events.totals, first_ns);
      timeline_.Add(std::move(chunk->events), host_last_ns_);
    }
    after_gap_ = !chunk.ok();
    // Scopes and ranges that are still open here will never get an end.
    if (hosts_.empty() || closes_window) timeline_.LeaveAllOpen();
  }

  // Adds the rank and size to the events of communicators that ncclCommSplit
  // created. These are known only from the traces of all ranks together.
  void FillInSplitCommunicators(HostEvents& events) const {
    if (split_communicators_.empty()) return;
    for (ThreadSegment& thread : events.threads) {
      for (format::CommEvent& event : thread.events.comm_events) {
        FillInMembers(split_communicators_, event);
      }
    }
    for (format::Total& total : events.totals) {
      FillInMembers(split_communicators_, total.comm_event);
    }
  }

  void LoadRecordChunk(size_t index) {
    loaded_[index] = true;
    const ChunkRef& ref = trace_.chunks[index];
    const absl::StatusOr<const proto::Chunk*> chunk = loader_.Load(ref);
    summary_.damage.Update(chunk.status());
    if (!chunk.ok()) return;
    if (std::optional<ChunkRecords> records = DecodeRecords(**chunk, names_)) {
      AddMetadata(ref, **chunk);
      DispatchTotals(records->totals, ref.header.bounds.first_ns);
      timeline_.Add(*std::move(records));
    } else {
      summary_.damage.Update(InvalidChunk());
    }
  }

  // Extends the summary's last recorded interval to the end of the latest host
  // chunk. After a gap or in a new window, starts a new interval instead, no
  // earlier than `from_ns`.
  void ExtendInterval(const proto::Window& window, int64_t from_ns) {
    std::vector<format::Span>& intervals = summary_.intervals;
    const int64_t start_ns = ClampTime(window.start_ns());
    const int64_t last_end_ns =
        intervals.empty() ? -1 : intervals.back().end_ns();
    if (after_gap_ || start_ns > last_end_ns) {
      intervals.push_back({std::max({start_ns, from_ns, last_end_ns})});
    }
    intervals.back().duration_ns =
        std::max<int64_t>(host_last_ns_ - intervals.back().start_ns, 0);
  }

  void DispatchTotals(absl::Span<const format::Total> totals, int64_t time_ns) {
    if (totals.empty()) return;
    visitors_.Dispatch(&Visitor::OnTotals, totals,
                       std::clamp<int64_t>(time_ns, 0, kMaxTimeNs));
  }

  // Counts a readable chunk and adds its metadata to the summary. The window's
  // index and times and the loss counts are cumulative, so those of the newest
  // chunk are used.
  void AddMetadata(const ChunkRef& ref, const proto::Chunk& chunk) {
    ++chunks_read_;
    for (const proto::Source& source : chunk.sources()) {
      const auto status = DecodeMessage<format::SourceStatus>(source);
      if (!absl::c_linear_search(summary_.sources, status)) {
        summary_.sources.push_back(status);
      }
    }
    if (chunk.has_original()) original_ = chunk.original();
    if (!chunk.metadata().empty()) summary_.metadata.clear();
    for (const proto::Metadata& entry : chunk.metadata()) {
      summary_.metadata.push_back(DecodeMessage<format::Metadata>(entry));
    }
    if (ref.header.sequence < newest_sequence_) return;
    newest_sequence_ = ref.header.sequence;
    const proto::Window& window = chunk.window();
    window_closed_ = window.closed();
    summary_.cut_short = window.cut_short();
    summary_.recovered = window.recovered();
    summary_.ending.reset();
    if (window.has_ending()) {
      summary_.ending = DecodeMessage<format::Ending>(window.ending());
      summary_.ending->time_ns = ClampTime(window.ending().time_ns());
    }
    summary_.windows = window.index() + 1;
    summary_.recorded_ns = static_cast<int64_t>(
        window.earlier_ns() + chunk.clock().trace_ns() - window.start_ns());
    summary_.losses = DecodeMessage<format::Losses>(chunk.losses());
  }

  // Counts the chunks that are missing directly before the first chunk of a
  // file. Used for a trace that was kept in a ring buffer, which stays in
  // memory and drops its oldest chunks. Each file is then a snapshot (saved
  // copy) of the buffer, so the counted chunks were dropped on purpose between
  // two snapshots, and not lost.
  [[nodiscard]] uint64_t ChunksBetweenSnapshots() const {
    uint64_t count = 0;
    for (size_t i = 1; i < trace_.chunks.size(); ++i) {
      const ChunkRef& chunk = trace_.chunks[i];
      // Only the data of a file's first chunk starts one header into the file.
      if (chunk.offset != chunk.header.header_bytes) continue;
      count += chunk.header.sequence - trace_.chunks[i - 1].header.sequence - 1;
    }
    return count;
  }

  // Completes the summary after the last chunk has been read.
  ProcessSummary Summarize() {
    summary_.process = trace_.process;
    summary_.damage.Update(trace_.damage);
    summary_.file = trace_.files.front().name;
    summary_.damaged_bytes = trace_.damaged_bytes;
    // A trace is finished if its last chunk could be read, and either closed
    // the window or is followed by the end marker of a snapshot (a saved copy
    // of the trace so far).
    const bool has_newest =
        absl::c_none_of(trace_.chunks, [this](const ChunkRef& chunk) {
          return chunk.has_events() && chunk.header.sequence > newest_sequence_;
        });
    summary_.finished = !trace_.truncated && has_newest &&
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
    // A ring buffer and file rotation discard the oldest chunks on purpose, so
    // the chunks before the first are evicted and not missing.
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
                              summary_.evicted_chunks - chunks_read_;
    summary_.gpu_recorded = absl::c_any_of(
        summary_.sources, [](const format::SourceStatus& source) {
          return format::DescribeSource(source.name).records_gpu_work &&
                 (source.state == SourceState::kRecording ||
                  source.state == SourceState::kFailed);
        });
    if (original_) ApplyOriginal(*original_, summary_);
    if (const auto minor = trace_.chunks.front().header.minor_version;
        minor > format::kMinorVersion) {
      summary_.warnings.push_back(absl::StrCat(
          "the trace has format version ", format::kMajorVersion, ".", minor,
          ", whose new data is skipped; use a newer gpuprof"));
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
  // The host chunks that are not loaded yet, in reverse order.
  std::vector<HostEntry> hosts_;
  // The end of the latest loaded host chunk, and the start of the earliest.
  int64_t host_last_ns_ = 0;
  int64_t host_first_ns_ = Bounds::kNone;
  uint64_t num_missing_ = 0;  // Chunks missing before the latest host chunk.
  // Whether chunks are missing or unreadable before the host chunk being
  // loaded.
  bool after_gap_ = false;
  uint32_t window_ = 0;    // The recording window of the latest host chunk.
  size_t after_host_ = 0;  // The index after that of the latest host chunk.
  Cut cut_;
  // By when everything that began in the cut has ended, once that is known.
  std::optional<int64_t> cut_ends_ns_;
  bool has_skipped_rest_ = false;
  // Which chunks have been loaded or skipped. Indexed like Trace::chunks.
  std::vector<bool> loaded_;
  ChunkQueue by_time_;
  ChunkQueue by_correlation_;
  uint64_t chunks_read_ = 0;
  uint64_t newest_sequence_ = 0;
  bool window_closed_ = false;
  ProcessSummary summary_;
  std::optional<proto::Original> original_;  // Set for an exported trace.
};

}  // namespace

ProcessSummary ReadProcess(const Trace& trace, const OpenContext& context,
                           const VisitorList& visitors) {
  return ProcessReader(trace, context, visitors).Read();
}

}  // namespace gpuprof::reader::native

// Assembles host chunks from the threads' encoders and the table of open
// ranges. For a summary with recent chunks, it also accumulates each recent
// chunk into the chunk of the whole summary interval.
#include "record/encoder/host_encoder.h"

#include <algorithm>
#include <functional>

namespace gpuprof::recorder {
namespace {

// Up to this many open ranges are listed in every chunk.
constexpr size_t kFewRanges = 64;
// More are listed again only after this many bytes of other data for each
// range, which limits the lists to about 5% of a trace. They are repeated at
// all because the chunk with a range's begin may be deleted or damaged.
constexpr uint64_t kBytesBetweenLists = 256;

}  // namespace

HostEncoder::HostEncoder(const NameLookup& names, Mode mode,
                         SlowScopeCheck check)
    : names_(names),
      mode_(mode),
      check_(std::move(check)),
      ranges_(check_),
      history_(names),
      builder_(NewBuilder()) {
  if (mode != Mode::kSummaryWithRecentChunks) return;
  interval_ = NewBuilder();
  builder_->interval = interval_.get();
}

std::unique_ptr<HostChunkBuilder> HostEncoder::NewBuilder() {
  auto builder = std::make_unique<HostChunkBuilder>(
      names_, name_totals_, std::exchange(recycled_, {}));
  builder->earlier_bytes = finished_bytes_;
  builder->keeps_history = keeps_history_;
  if (mode_ != Mode::kEvents) builder->totals_from_ns = last_ns_;
  return builder;
}

ThreadEncoder& HostEncoder::Thread(uint32_t serial, uint32_t tid) {
  const auto [entry, added] =
      threads_.try_emplace(serial, check_, mode_ != Mode::kEvents);
  ThreadEncoder& thread = entry->second;
  if (added) {
    thread.info = {.tid = tid, .serial = serial};
    if (keeps_history_ && mode_ != Mode::kEvents) thread.TrackPaths(paths_);
  }
  return thread;
}

void HostEncoder::KeepHistory() {
  if (std::exchange(keeps_history_, true)) return;
  builder_->keeps_history = true;
  if (mode_ == Mode::kEvents) return;
  for (auto& [serial, thread] : threads_) thread.TrackPaths(paths_);
}

void HostEncoder::Flush(ThreadEncoder& thread) {
  const KeptEvents kept = thread.FlushTo(*builder_);
  if (interval_ == nullptr) return;
  IntervalThread& so_far = interval_threads_[thread.info.serial];
  so_far.info = thread.info;
  so_far.kept.Append(kept);
  so_far.open = thread.OpenEvents();
  interval_->thread_bytes += kept.size() * sizeof(TrackedEvent);
}

void HostEncoder::EndLastSteps(std::optional<int64_t> stop_ns) {
  for (auto& [serial, thread] : threads_) {
    thread.EndLastStep(stop_ns, *builder_);
  }
}

void HostEncoder::RemoveThread(uint32_t serial) {
  threads_.at(serial).EndLastStep(std::nullopt, *builder_);
  Flush(threads_.at(serial));
  threads_.erase(serial);
  if (interval_ != nullptr) interval_->thread_bytes += sizeof(IntervalThread);
}

void HostEncoder::MergeIntoInterval() {
  interval_->totals.Merge(builder_->totals, std::identity());
  interval_->counts += builder_->counts;
  interval_->NoteEventAt(builder_->first_ns);
  std::vector<int64_t>& begun = interval_->begun_ranges;
  begun.insert(begun.end(), builder_->begun_ranges.begin(),
               builder_->begun_ranges.end());
  if (begun.size() > 2 * ranges_.open().size()) {
    std::erase_if(begun,
                  [this](int64_t id) { return !ranges_.open().contains(id); });
  }
}

HostEncoder::Chunk HostEncoder::Finish(HostChunkBuilder& builder,
                                       bool list_all_ranges,
                                       uint64_t& unlisted_bytes) {
  const size_t open = ranges_.open().size();
  unlisted_bytes += builder.size();
  const bool all = list_all_ranges || open <= kFewRanges ||
                   unlisted_bytes > open * kBytesBetweenLists;
  if (all) unlisted_bytes = 0;
  ranges_.AddOpenRanges(all, builder);
  const format::Losses counts = builder.counts;
  return {std::move(builder).Finish(last_ns_), counts};
}

HostEncoder::Chunk HostEncoder::FinishChunk(int64_t last_ns,
                                            bool list_all_ranges) {
  // A reader tells by these times which recent chunks an interval includes, so
  // no two may be equal.
  last_ns_ = mode_ == Mode::kEvents ? last_ns : std::max(last_ns, last_ns_ + 1);
  for (auto& [serial, thread] : threads_) Flush(thread);
  builder_->history.last_ns = last_ns_;
  history_.Add(std::exchange(builder_->history, {}));
  if (interval_ != nullptr) MergeIntoInterval();
  if (all_sums_ != nullptr) {
    all_sums_->Merge(builder_->totals, std::identity());
    for (const auto& [name, duration_ns] : builder_->listed_ranges) {
      all_sums_->Add(all_sums_->RowOf(format::Total::Kind::kRange, name),
                     duration_ns);
    }
  }
  finished_bytes_ += builder_->size();
  Chunk chunk = Finish(*builder_, list_all_ranges, unlisted_bytes_);
  builder_ = NewBuilder();
  builder_->interval = interval_.get();
  return chunk;
}

HostEncoder::Chunk HostEncoder::FinishInterval(bool list_all_ranges) {
  for (const auto& [serial, thread] : std::exchange(interval_threads_, {})) {
    AddSummaryThread(thread.info, thread.kept.Sorted(thread.open), *interval_);
  }
  Chunk chunk = Finish(*interval_, list_all_ranges, interval_unlisted_bytes_);
  interval_ = NewBuilder();
  builder_->interval = interval_.get();
  return chunk;
}

bool HostEncoder::Serialize(ByteArchive& archive) {
  uint64_t count = threads_.size();
  archive(last_ns_, ranges_, count);
  if (!archive.is_loading()) {
    for (auto& [serial, thread] : threads_) thread.Serialize(archive);
    return true;
  }
  builder_ = NewBuilder();
  for (; count > 0 && archive.ok(); --count) {
    ThreadEncoder thread(check_, mode_ != Mode::kEvents);
    if (!thread.Serialize(archive)) return false;
    const uint32_t serial = thread.info.serial;
    threads_.try_emplace(serial, std::move(thread));
  }
  return archive.ok();
}

}  // namespace gpuprof::recorder

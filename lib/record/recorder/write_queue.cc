// Queues compressed chunks (blocks of the trace) for the disk writer thread, so
// that a slow disk does not block the drain thread, which produces them. The
// queue is double-buffered: one batch of chunks fills while the other is
// written. The events of a chunk that cannot be queued or written are counted
// as lost.
#include "record/recorder/write_queue.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gpuprof/gpuprof.h"
#include "record/recorder/budget.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

// How long the drain thread may wait for the disk while recording. The
// per-thread event queues, which it does not empty meanwhile, can absorb a
// stall of this length.
constexpr std::chrono::milliseconds kTimeoutWhileRecording(100);

}  // namespace

WriteQueue::WriteQueue(TraceFiles files)
    : files_(std::move(files)), path_(files_.path()) {}

bool WriteQueue::Open(const Options& options,
                      absl::FunctionRef<void()> start_writer) {
  Lock lock(mutex_);
  // One batch fills while the other is written.
  batch_bytes_ = WriteQueueBytes(options) / 2;
  block_when_full_ = options.on_full == OnFull::kBlock;
  disk_wait_ = options.disk_wait;
  status_ = absl::OkStatus();
  if (!has_writer_) {
    if (is_file_closed_) {
      lock.unlock();
      if (!files_.Reopen()) return false;
      lock.lock();
      is_file_closed_ = false;
    }
    start_writer();
    has_writer_ = true;
  }
  is_open_ = true;
  return true;
}

bool WriteQueue::Close() {
  Lock lock(mutex_);
  is_open_ = false;
  work_available_.notify_one();
  return chunks_done_ == chunks_added_ &&
         Wait(lock, disk_wait_, [this] { return !has_writer_; });
}

bool WriteQueue::Wait(Lock& lock, Clock::duration timeout,
                      absl::FunctionRef<bool()> done) {
  return progress_made_.wait_until(
      lock, busy_since_.value_or(Clock::now()) + timeout, done);
}

uint64_t WriteQueue::pending_chunks() {
  const std::scoped_lock lock(mutex_);
  return chunks_added_ - chunks_done_;
}

bool WriteQueue::Add(absl::string_view frames, const format::Losses& counts,
                     TraceFiles::Target target) {
  const auto has_room = [&] {
    return pending_.frames.empty() ||
           pending_.frames.size() + frames.size() <= batch_bytes_;
  };
  Lock lock(mutex_);
  // With on_full=block, wait for as long as recording lasts. Otherwise wait
  // briefly while recording, and up to `disk_wait` after the stop.
  while (block_when_full_ && !has_room() && gpuprof_is_recording() != 0) {
    progress_made_.wait_for(lock, kTimeoutWhileRecording);
  }
  const Clock::duration timeout =
      gpuprof_is_recording() != 0 ? kTimeoutWhileRecording : disk_wait_;
  // After recording has stopped, a chunk without events may be the final one,
  // which holds the loss counters. So that those counters reach the file, it is
  // accepted even if it overfills the batch, as long as the batch is not
  // overfull already.
  const bool may_overfill = gpuprof_is_recording() == 0 &&
                            counts == format::Losses() &&
                            pending_.frames.size() <= batch_bytes_;
  if (!may_overfill && !Wait(lock, timeout, has_room)) {
    lock.unlock();
    RecordLoss(counts, absl::UnavailableError(absl::StrCat(
                           "cannot write ", path_, ": the disk is too slow")));
    return false;
  }
  pending_.frames.reserve(
      std::max<uint64_t>(batch_bytes_, pending_.frames.size() + frames.size()));
  pending_.chunks.push_back({frames.size(), counts, target});
  pending_.frames.append(frames.data(), frames.size());
  ++chunks_added_;
  lock.unlock();
  work_available_.notify_one();
  return true;
}

// Takes all pending chunks at once. An empty batch means that Close was called
// and everything is written, so the file is closed. The loop goes on if Open is
// called meanwhile.
void WriteQueue::WriteUntilClosed() {
  Batch batch;
  Lock lock(mutex_);
  while (is_open_ || !pending_.chunks.empty() || !is_file_closed_) {
    work_available_.wait(
        lock, [this] { return !is_open_ || !pending_.chunks.empty(); });
    std::swap(batch, pending_);
    busy_since_ = Clock::now();
    progress_made_.notify_all();
    lock.unlock();
    if (batch.chunks.empty()) {
      files_.Close();  // A network file system may block here.
    } else {
      Write(batch);
    }
    lock.lock();
    is_file_closed_ = batch.chunks.empty();
    busy_since_.reset();
    chunks_done_ += batch.chunks.size();
    for (const Batch::Chunk& chunk : batch.chunks) {
      has_first_chunk_ |= chunk.target == TraceFiles::Target::kTrace;
    }
    batch.chunks.clear();
    batch.frames.clear();
    progress_made_.notify_all();
  }
  PagedBytes().swap(pending_.frames);
  has_writer_ = false;
  progress_made_.notify_all();
}

// Joins as many chunks as fit in the current file into one write, because a
// slow disk takes about as long for a large write as for a small one.
void WriteQueue::Write(const Batch& batch) {
  const char* next = batch.frames.data();
  for (auto chunk = batch.chunks.begin(); chunk != batch.chunks.end();) {
    const TraceFiles::Target target = chunk->target;
    // Only the chunks of the trace itself are joined.
    const bool joins = target == TraceFiles::Target::kTrace;
    const uint64_t room = files_.RoomFor(chunk->bytes);
    size_t bytes = 0;
    format::Losses counts;
    for (const auto first = chunk;
         chunk == first ||
         (joins && chunk != batch.chunks.end() && chunk->target == target &&
          bytes + chunk->bytes <= room);
         ++chunk) {
      bytes += chunk->bytes;
      counts += chunk->counts;
    }
    absl::Status status;
    try {
      using Content = common::OutputFile::Content;
      // Chunks without events may use some of the space that is reserved on a
      // nearly full disk.
      status = joins ? files_.Append({next, bytes}, counts == format::Losses()
                                                        ? Content::kMetadata
                                                        : Content::kEvents)
                     : files_.AppendRecent({next, bytes}, target);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("");
    }
    if (!status.ok()) RecordLoss(counts, status);
    next += bytes;
  }
}

void WriteQueue::RecordLoss(const format::Losses& counts,
                            const absl::Status& cause) {
  {
    const std::scoped_lock lock(mutex_);
    losses_ += counts;
    status_.Update(cause);
  }
  NoticeOnce(cause.message().empty() ? "out of memory" : cause.message());
}

void WriteQueue::TakeLosses(format::Losses& total) {
  const std::scoped_lock lock(mutex_);
  total += std::exchange(losses_, {});
}

absl::Status WriteQueue::failure() {
  const std::scoped_lock lock(mutex_);
  return status_;
}

absl::Status WriteQueue::WaitUntilWritten(Lock& lock) {
  const uint64_t chunks = chunks_added_;
  if (Wait(lock, disk_wait_, [&] { return chunks_done_ >= chunks; })) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError(
      absl::StrCat("gave up waiting for the disk to write ", path_,
                   "; see GPUPROF_DISK_WAIT"));
}

absl::Status WriteQueue::AwaitWrites() {
  Lock lock(mutex_);
  absl::Status status = WaitUntilWritten(lock);
  status.Update(status_);
  return status;
}

void WriteQueue::AwaitFirstChunk() {
  Lock lock(mutex_);
  Wait(lock, kTimeoutWhileRecording, [this] { return has_first_chunk_; });
}

absl::StatusOr<std::vector<common::OutputFile::Extent>>
WriteQueue::AwaitExtents() {
  Lock lock(mutex_);
  absl::Status status = WaitUntilWritten(lock);
  if (!status.ok()) return status;
  // Only the calling thread adds chunks, so the writer is idle and cannot
  // change files_.
  return files_.extents();
}

}  // namespace gpuprof::recorder

#include "record/recorder/backlog.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gpuprof/gpuprof.h"
#include "record/recorder/budget.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

// The threads' queues can take up this much of a delay.
constexpr std::chrono::milliseconds kPatienceWhileRecording(100);

}  // namespace

Backlog::Backlog(TraceFiles files)
    : files_(std::move(files)), path_(files_.path()) {}

bool Backlog::Open(const Options& options,
                   absl::FunctionRef<void()> start_writer) {
  Lock lock(mutex_);
  // One batch fills while the other is written.
  batch_bytes_ = BacklogBytes(options) / 2;
  block_when_full_ = options.on_full == OnFull::kBlock;
  disk_wait_ = options.disk_wait;
  status_ = absl::OkStatus();
  if (!has_writer_) {
    if (file_closed_) {
      lock.unlock();
      if (!files_.Reopen()) return false;
      lock.lock();
      file_closed_ = false;
    }
    start_writer();
    has_writer_ = true;
  }
  open_ = true;
  return true;
}

bool Backlog::Close() {
  Lock lock(mutex_);
  open_ = false;
  work_.notify_one();
  return chunks_done_ == chunks_added_ &&
         Wait(lock, disk_wait_, [this] { return !has_writer_; });
}

bool Backlog::Wait(Lock& lock, Clock::duration patience,
                   absl::FunctionRef<bool()> done) {
  return progress_.wait_until(
      lock, busy_since_.value_or(Clock::now()) + patience, done);
}

void Backlog::Add(absl::string_view frames, const format::Losses& contents) {
  const auto has_room = [&] {
    return waiting_.frames.empty() ||
           waiting_.frames.size() + frames.size() <= batch_bytes_;
  };
  Lock lock(mutex_);
  while (block_when_full_ && !has_room() && gpuprof_is_recording() != 0) {
    progress_.wait_for(lock, kPatienceWhileRecording);
  }
  const Clock::duration patience =
      gpuprof_is_recording() != 0 ? kPatienceWhileRecording : disk_wait_;
  // A chunk without events may be the last, which has the count of the losses.
  const bool spared = gpuprof_is_recording() == 0 &&
                      contents == format::Losses() &&
                      waiting_.frames.size() <= batch_bytes_;
  if (!spared && !Wait(lock, patience, has_room)) {
    lock.unlock();
    Lose(contents, absl::UnavailableError(absl::StrCat(
                       "cannot write ", path_, ": the disk is too slow")));
    return;
  }
  waiting_.frames.reserve(
      std::max<uint64_t>(batch_bytes_, waiting_.frames.size() + frames.size()));
  waiting_.chunks.push_back({frames.size(), contents});
  waiting_.frames.append(frames.data(), frames.size());
  ++chunks_added_;
  lock.unlock();
  work_.notify_one();
}

void Backlog::WriteUntilClosed() {
  Batch batch;
  Lock lock(mutex_);
  while (open_ || !waiting_.chunks.empty() || !file_closed_) {
    work_.wait(lock, [this] { return !open_ || !waiting_.chunks.empty(); });
    std::swap(batch, waiting_);
    busy_since_ = Clock::now();
    progress_.notify_all();
    lock.unlock();
    if (batch.chunks.empty()) {
      files_.Close();  // A network file system does its writing here.
    } else {
      Write(batch);
    }
    lock.lock();
    file_closed_ = batch.chunks.empty();
    busy_since_.reset();
    chunks_done_ += batch.chunks.size();
    batch.chunks.clear();
    batch.frames.clear();
    progress_.notify_all();
  }
  PagedBytes().swap(waiting_.frames);
  has_writer_ = false;
  progress_.notify_all();
}

// A slow disk takes about as long for a large write as for a small one.
void Backlog::Write(const Batch& batch) {
  const char* next = batch.frames.data();
  for (auto chunk = batch.chunks.begin(); chunk != batch.chunks.end();) {
    const uint64_t room = files_.RoomFor(chunk->bytes);
    size_t bytes = 0;
    format::Losses contents;
    for (; chunk != batch.chunks.end() && bytes + chunk->bytes <= room;
         ++chunk) {
      bytes += chunk->bytes;
      contents += chunk->contents;
    }
    absl::Status status;
    try {
      using Content = common::OutputFile::Content;
      status = files_.Append({next, bytes}, contents == format::Losses()
                                                ? Content::kBookkeeping
                                                : Content::kEvents);
    } catch (const std::bad_alloc&) {
      status = absl::ResourceExhaustedError("");
    }
    if (!status.ok()) Lose(contents, status);
    next += bytes;
  }
}

void Backlog::Lose(const format::Losses& contents, const absl::Status& why) {
  {
    const std::scoped_lock lock(mutex_);
    losses_ += contents;
    status_.Update(why);
  }
  NoticeOnce(why.message().empty() ? "out of memory" : why.message());
}

void Backlog::TakeLosses(format::Losses& total) {
  const std::scoped_lock lock(mutex_);
  total += std::exchange(losses_, {});
}

absl::Status Backlog::failure() {
  const std::scoped_lock lock(mutex_);
  return status_;
}

absl::Status Backlog::WaitUntilWritten(Lock& lock) {
  const uint64_t chunks = chunks_added_;
  if (Wait(lock, disk_wait_, [&] { return chunks_done_ >= chunks; })) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError(
      absl::StrCat("gave up waiting for the disk to take ", path_,
                   "; see GPUPROF_DISK_WAIT"));
}

absl::Status Backlog::Settle() {
  Lock lock(mutex_);
  absl::Status status = WaitUntilWritten(lock);
  status.Update(status_);
  return status;
}

void Backlog::AwaitFirstChunk() {
  Lock lock(mutex_);
  Wait(lock, kPatienceWhileRecording, [this] { return chunks_done_ > 0; });
}

absl::StatusOr<std::vector<common::OutputFile::Extent>>
Backlog::SettledExtents() {
  Lock lock(mutex_);
  absl::Status status = WaitUntilWritten(lock);
  if (!status.ok()) return status;
  // Only the caller adds chunks, so the writer has nothing left to change.
  return files_.extents();
}

}  // namespace gpuprof::recorder

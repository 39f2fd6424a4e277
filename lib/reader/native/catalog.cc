// Scans .gpuprof files and groups their chunks by trace id, giving one sorted
// list of chunks for each process. A chunk is a compressed block of a trace
// that can be decoded on its own.
#include "reader/native/catalog.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "reader/native/chunk_loader.h"

namespace gpuprof::reader::native {
namespace {

bool IsSnapshotEnd(const ChunkRef& chunk) {
  return chunk.header.content == format::Content::kSnapshotEnd;
}

// Sorts the chunks by sequence number, and removes duplicates and the end
// markers of snapshots.
void SortChunks(Trace& trace) {
  std::vector<ChunkRef>& chunks = trace.chunks;
  // A snapshot's end marker has the same sequence number as the chunk after it,
  // so it must sort before that chunk.
  const auto precedes = [](const ChunkRef& a, const ChunkRef& b) {
    return std::pair(a.header.sequence, !IsSnapshotEnd(a)) <
           std::pair(b.header.sequence, !IsSnapshotEnd(b));
  };
  if (!absl::c_is_sorted(chunks, precedes)) {
    absl::c_stable_sort(chunks, precedes);
  }
  if (IsSnapshotEnd(chunks.back())) {
    absl::c_copy_if(chunks, std::back_inserter(trace.snapshot_ends),
                    IsSnapshotEnd);
  }
  std::erase_if(chunks, IsSnapshotEnd);
  chunks.erase(std::unique(chunks.begin(), chunks.end(),
                           [](const ChunkRef& a, const ChunkRef& b) {
                             return a.header.sequence == b.header.sequence;
                           }),
               chunks.end());
}

// Whether no later part of a rotated trace exists beside `path`.
bool IsNewestPart(const std::string& path) {
  const std::string name(format::FileName(path));
  const std::string trace = format::WithoutPart(name);
  const auto is_later = [&](const std::string& file) {
    return file > name && format::WithoutPart(file) == trace;
  };
  return trace == name || format::SiblingFiles(path, is_later).empty();
}

bool EndsWithClosedWindow(const Trace& trace) {
  ChunkLoader loader(trace.files);
  const auto chunk = loader.Load(trace.chunks.back());
  return chunk.ok() && (*chunk)->window().closed();
}

// Appends the chunks of `recent`, a summary's recent file, whose totals are not
// yet in the summary. They are numbered so as to follow the summary's chunks.
void AddRecentChunks(const SeekableFile& recent, Trace& trace) {
  const absl::StatusOr<Scan> scan = ScanFile(recent);
  if (!scan.ok()) {
    // A file that is empty, or ends in its first chunk, is still being written.
    const absl::StatusOr<InputFile> file = InputFile::Open(recent.path);
    if (file.ok() && !HasSignature(recent.path)) {
      trace.damaged_bytes += file->size();
    }
    return;
  }
  trace.damaged_bytes += scan->damaged_bytes;
  // A chunk of the summary includes the recent chunks of the same content type
  // that end no later than it does.
  std::map<format::Content, int64_t> included_until_ns;
  for (const ChunkRef& chunk : trace.chunks) {
    included_until_ns[chunk.header.content] = chunk.header.bounds.last_ns;
  }
  const format::Header last = trace.chunks.back().header;
  // The number to add to a recent chunk's sequence number.
  std::optional<uint64_t> shift;
  for (ChunkRef chunk : scan->chunks) {
    format::Header& header = chunk.header;
    if (header.trace_id != format::RecentTraceId(last.trace_id)) return;
    if (header.bounds.last_ns <= included_until_ns[header.content]) {
      if (shift) --*shift;
      continue;
    }
    if (!shift) {
      // Within a window, a new recent file starts by repeating chunks that the
      // summary includes. If there are none, the summary lacks an interval.
      const bool follows_gap = chunk.offset == scan->chunks.front().offset &&
                               header.sequence != 0 &&
                               !EndsWithClosedWindow(trace);
      shift = last.sequence + (follows_gap ? 2 : 1) - header.sequence;
      trace.files.push_back(recent);
    }
    header.trace_id = last.trace_id;
    header.sequence += *shift;
    chunk.file = trace.files.size() - 1;
    trace.chunks.push_back(chunk);
  }
}

// Updates the rank, the world size and the MPI and NCCL fields of
// `trace.process` from the newest readable chunk. The first chunk may predate
// MPI_Init, and then lacks them.
void UpdateRankInfo(Trace& trace) {
  constexpr size_t kMaxTries = 4;
  ChunkLoader loader(trace.files);
  size_t tries = 0;
  for (size_t i = trace.chunks.size() - 1; i > 0 && tries < kMaxTries; --i) {
    if (!trace.chunks[i].has_events()) continue;
    ++tries;
    const auto chunk = loader.Load(trace.chunks[i]);
    if (!chunk.ok()) continue;
    const format::Process latest = DecodeProcess(**chunk);
    trace.process.rank = latest.rank;
    trace.process.world_size = latest.world_size;
    trace.process.local_rank = latest.local_rank;
    trace.process.communicates = latest.communicates;
    trace.process.nccl_splits = latest.nccl_splits;
    trace.process.cpu_binding = latest.cpu_binding;
    return;
  }
}

}  // namespace

absl::Status Catalog::AddNewTraces(const SeekableFile& file,
                                   std::vector<ChunkRef>& chunks) {
  const std::vector<SeekableFile> files = {file};
  ChunkLoader loader(files);
  absl::Status failure;
  size_t kept = 0;
  // A trace's first readable chunk provides its process and clock. Unreadable
  // chunks before that one are left out, and later count as missing.
  for (const ChunkRef& chunk : chunks) {
    if (chunk.has_events() && !traces_.contains(chunk.header.trace_id)) {
      const absl::StatusOr<const proto::Chunk*> first = loader.Load(chunk);
      if (!first.ok()) {
        failure = first.status();
        continue;
      }
      traces_[chunk.header.trace_id] = {
          .process = DecodeProcess(**first),
          .clock = DecodeMessage<format::ClockPair>((*first)->clock())};
      traces_[chunk.header.trace_id].process.run = chunk.header.run;
    }
    chunks[kept++] = chunk;
  }
  chunks.resize(kept);
  return failure;
}

absl::Status Catalog::AddFile(const std::string& path) {
  // Copy the recent file first. Whatever the process then removes from it is in
  // the summary by the time that the summary is scanned.
  if (const std::string recent = format::RecentPath(path);
      !recent_files_.contains(recent)) {
    absl::StatusOr<SeekableFile> copy = SeekableFile::CopyOf(recent);
    if (!copy.ok() && !absl::IsNotFound(copy.status())) return copy.status();
    if (copy.ok()) recent_files_[recent] = *std::move(copy);
  }
  const absl::StatusOr<SeekableFile> file =
      MayBeTrace(path) ? SeekableFile::Open(path) : SeekableFile{path, path};
  if (!file.ok()) return file.status();
  absl::StatusOr<Scan> scan = ScanFile(*file);
  if (!scan.ok()) return scan.status();
  std::vector<ChunkRef>& chunks = scan->chunks;
  const absl::Status failure = AddNewTraces(*file, chunks);
  // Add each chunk to its trace. The damage in the file cannot be assigned to a
  // particular trace, so it is added to the trace of the file's last chunk.
  Trace* trace = nullptr;
  // A long trace's list is large, so avoid a copy in the common case.
  const bool has_one_trace = absl::c_all_of(chunks, [&](const ChunkRef& chunk) {
    return chunk.header.trace_id == chunks.front().header.trace_id;
  });
  for (ChunkRef& chunk : chunks) {
    const auto found = traces_.find(chunk.header.trace_id);
    if (found == traces_.end()) continue;
    trace = &found->second;
    if (trace->files.empty() || trace->files.back().name != path) {
      trace->files.push_back(*file);
    }
    chunk.file = trace->files.size() - 1;
    if (!has_one_trace || !trace->chunks.empty()) {
      trace->chunks.push_back(chunk);
    }
  }
  if (trace == nullptr) {
    return absl::DataLossError(absl::StrCat(
        "no chunk of the trace can be read: ",
        failure.ok() ? "the file has no events" : failure.message()));
  }
  if (trace->chunks.empty()) trace->chunks = std::move(chunks);
  trace->damage.Update(failure);
  trace->damaged_bytes += scan->damaged_bytes;
  trace->truncated |= scan->truncated;
  return absl::OkStatus();
}

std::vector<Trace> Catalog::TakeTraces() && {
  std::vector<Trace> traces;
  for (auto& [id, trace] : traces_) {
    SortChunks(trace);
    // A part of a rotated summary that is read alone may be from any time, so
    // the recent file belongs only with the newest part.
    const std::string last_file = trace.files[trace.chunks.back().file].name;
    if (const auto recent = recent_files_.find(format::RecentPath(last_file));
        recent != recent_files_.end() && IsNewestPart(last_file)) {
      AddRecentChunks(recent->second, trace);
    }
    UpdateRankInfo(trace);
    traces.push_back(std::move(trace));
  }
  return traces;
}

}  // namespace gpuprof::reader::native

#include "reader/job/job_files.h"

#include <map>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/format/file_names.h"
#include "common/format/frame.h"
#include "reader/import/chrome/json_trace.h"
#include "reader/import/unread_formats.h"
#include "reader/native/process_reader.h"

namespace gpuprof::reader {
namespace {

namespace fs = std::filesystem;

// The format is null for our own, and for a file of none.
using Files = std::map<std::string, const ForeignFormat*>;

// As deep as JAX's plugins/profile/DATE.
constexpr int kLevelsBelow = 3;

// JAX saves each profile in two formats.
bool RepeatsAnXPlane(absl::string_view path) {
  std::error_code ignored;
  return absl::ConsumeSuffix(&path, ".trace.json.gz") &&
         fs::exists(absl::StrCat(path, ".xplane.pb"), ignored);
}

// A folder without traces of its own may have them in one folder a host.
Files TracesIn(const fs::path& folder, int levels_below,
               std::error_code& error) {
  Files traces;
  std::vector<fs::path> folders;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    const std::string path = entry->path();
    if (entry->is_directory(ignored)) {
      // An export that is under way stands in a hidden one.
      if (entry->path().filename().string()[0] != '.') {
        folders.emplace_back(path);
      }
    } else if (entry->is_regular_file(ignored) && !RepeatsAnXPlane(path)) {
      const ForeignFormat* format = ForeignFormatOf(path);
      if (format != nullptr || native::MayBeTrace(path)) traces[path] = format;
    }
  }
  if (traces.empty() && levels_below > 0) {
    for (const fs::path& below : folders) {
      std::error_code ignored;
      traces.merge(TracesIn(below, levels_below - 1, ignored));
    }
  }
  return traces;
}

// What the name stands for besides itself.
Files PiecesOf(const fs::path& path) {
  const std::string name = path.filename();
  const auto is_piece = [&](const std::string& file) {
    return file != name && format::StandsFor(name, file);
  };
  Files pieces;
  for (const std::string& file : format::FilesBeside(path, is_piece)) {
    pieces[file] = nullptr;
  }
  return pieces;
}

// Keeps those of the first one's run. Where no two ranks share an id, each had
// a `gpuprof run` of its own, and the ids say nothing.
void LeaveOutOtherRuns(Files& pieces, std::vector<std::string>& left_out) {
  std::map<uint64_t, std::set<std::string>> traces_of_run;
  for (const auto& [file, format] : pieces) {
    traces_of_run[format::RunOfFile(file)].insert(format::WithoutPart(file));
  }
  if (traces_of_run.size() < 2 ||
      absl::c_none_of(traces_of_run, [](const auto& run) {
        return run.first != 0 && run.second.size() > 1;
      })) {
    return;
  }
  const std::string first = pieces.begin()->first;
  const std::set<std::string>& kept = traces_of_run[format::RunOfFile(first)];
  const auto is_other = [&](const auto& piece) {
    return !kept.contains(format::WithoutPart(piece.first));
  };
  const auto other = absl::c_find_if(pieces, is_other);
  if (other == pieces.end()) return;
  left_out.push_back(absl::StrCat(
      other->first, " and its like, because they are of another run than ",
      first));
  std::erase_if(pieces, is_other);
}

// Under `gpuprof run`, the process that finds run.gpuprof taken writes
// run.2.gpuprof. The first of these names stands for all of its run.
Files OthersOfRun(const fs::path& path, const Files& found) {
  std::set<uint64_t> runs;
  for (const auto& [file, format] : found) runs.insert(format::RunOfFile(file));
  runs.erase(0);
  if (runs.empty()) return {};
  const std::string name = path.filename();
  const std::string stem = format::WithoutNumber(name);
  const uint64_t own_trace = format::TraceOfFile(path);
  bool is_first = true;
  const auto is_other = [&](const std::string& file) {
    const std::string trace = format::WithoutPart(file);
    const std::string plain = format::WithoutNumber(trace);
    const bool below = format::StandsFor(name, plain);
    const fs::path other = path.parent_path() / file;
    // A later snapshot of the same process is another incident.
    if ((!below && plain != stem) || !runs.contains(format::RunOfFile(other)) ||
        (trace == file && format::TraceOfFile(other) == own_trace)) {
      return false;
    }
    is_first &=
        below || std::pair(trace.size(), trace) >= std::pair(name.size(), name);
    return true;
  };
  Files others;
  for (const std::string& file : format::FilesBeside(path, is_other)) {
    if (fs::path(file).filename() != name) others[file] = nullptr;
  }
  return is_first ? others : Files();
}

void NoteHiddenPieces(const std::string& path, const Files& taken,
                      std::vector<std::string>& left_out) {
  for (const auto& [piece, format] : PiecesOf(path)) {
    if (taken.contains(piece)) continue;
    left_out.push_back(
        absl::StrCat(piece, " and its like, because ", path, " itself exists"));
    return;
  }
}

int64_t OnTheWallClock(const native::Trace& trace, int64_t ns) {
  return static_cast<int64_t>(static_cast<uint64_t>(ns) - trace.clock.trace_ns +
                              trace.clock.unix_ns);
}

int64_t StartOf(const native::Trace& trace) {
  return OnTheWallClock(trace, trace.process.start_ns);
}

// Whether `trace` is of another run, which ended before `later` began.
bool IsBefore(const native::Trace& trace, const native::Trace& later) {
  int64_t end_ns = trace.process.start_ns;
  for (const native::ChunkRef& chunk : trace.chunks) {
    end_ns = std::max(end_ns, chunk.header.bounds.last_ns);
  }
  return OnTheWallClock(trace, end_ns) < StartOf(later) &&
         (trace.process.run == 0 || trace.process.run != later.process.run);
}

void KeepIfNewer(const native::Trace& trace, const native::Trace*& newest) {
  if (newest == nullptr || StartOf(trace) > StartOf(*newest)) newest = &trace;
}

// A job that is run again into one folder leaves each rank there twice. Returns
// how many traces it has removed.
size_t KeepNewestRun(std::vector<native::Trace>& traces) {
  std::map<uint32_t, const native::Trace*> newest_of_rank;
  for (const native::Trace& trace : traces) {
    if (!trace.process.rank) continue;
    KeepIfNewer(trace, newest_of_rank[*trace.process.rank]);
  }
  std::set<uint64_t> earlier;
  const native::Trace* last = nullptr;
  for (const native::Trace& trace : traces) {
    if (!trace.process.rank) continue;
    const native::Trace& newest = *newest_of_rank[*trace.process.rank];
    if (!IsBefore(trace, newest)) continue;
    earlier.insert(trace.chunks.front().header.trace_id);
    KeepIfNewer(newest, last);
  }
  if (last == nullptr) {
    // The newest run may have replaced the files of its own ranks.
    for (const auto& [rank, trace] : newest_of_rank) {
      KeepIfNewer(*trace, last);
    }
  }
  // An earlier run may have had more ranks.
  for (const auto& [rank, trace] : newest_of_rank) {
    if (trace->process.world_size != last->process.world_size &&
        IsBefore(*trace, *last)) {
      earlier.insert(trace->chunks.front().header.trace_id);
    }
  }
  return std::erase_if(traces, [&](const native::Trace& trace) {
    return earlier.contains(trace.chunks.front().header.trace_id);
  });
}

absl::Status CheckThatItMayBeRead(const std::string& path,
                                  const ForeignFormat* format) {
  // A job's output may hold nvidia-smi's table above a readable trace.
  if (format != nullptr || native::MayBeTrace(path)) return absl::OkStatus();
  const absl::Status why = RefuseUnreadFormat(path);
  return {why.code(), absl::StrCat(path, ": ", why.message())};
}

// Makes one part of the JSON files that may be windows of one process.
std::vector<JobFiles::Part> JoinWindows(std::vector<JobFiles::Part> parts) {
  if (parts.size() < 2) return parts;
  std::vector<JobFiles::Part> joined;
  std::map<std::string, size_t> places;
  for (JobFiles::Part& part : parts) {
    const std::string process =
        part.is_json ? chrome::ProcessNamedBy(part.path) : "";
    const auto [place, added] = places.try_emplace(process, joined.size());
    if (added || process.empty()) {
      joined.push_back(std::move(part));
      continue;
    }
    joined[place->second].files.push_back(part.path);
  }
  for (JobFiles::Part& part : joined) {
    if (part.files.size() == 1) continue;
    part.open = std::bind_front(chrome::OpenWindows, part.files);
  }
  return joined;
}

}  // namespace

absl::Status JobFiles::Find(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    absl::Status status = AddArgument(path, paths.size() == 1);
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status JobFiles::AddArgument(const std::string& path, bool alone) {
  std::error_code error;
  Files files;
  const bool is_folder = fs::is_directory(path, error);
  const bool is_missing = error == std::errc::no_such_file_or_directory;
  if (alone && (is_folder || is_missing)) only_collection_ = path;
  if (is_folder) {
    files = TracesIn(path, kLevelsBelow, error);
    if (error || files.empty()) {
      return absl::NotFoundError(absl::StrCat(
          path, ": ", error ? error.message() : "the folder holds no traces"));
    }
  } else if (is_missing) {
    files = PiecesOf(path);
    LeaveOutOtherRuns(files, left_out_);
  }
  const bool exists = files.empty();
  if (exists) {
    files[path] = ForeignFormatOf(path, takes_bare_logs_);
    absl::Status status = CheckThatItMayBeRead(path, files[path]);
    if (!status.ok()) return status;
  }
  if (!is_folder) files.merge(OthersOfRun(path, files));
  if (exists && alone) NoteHiddenPieces(path, files, left_out_);

  return AddFiles(files);
}

absl::Status JobFiles::AddFiles(const Files& files) {
  std::error_code error;
  const size_t argument = not_failed_.size();
  not_failed_.push_back(files.size());
  for (const auto& [file, format] : files) {
    const bool is_new = seen_.insert(fs::canonical(file, error)).second;
    if (format != nullptr) {
      if (!is_new) continue;
      foreign_.push_back({file, format->open, argument, {file}});
      foreign_.back().is_json = format->open == chrome::Open;
    } else if (absl::Status status = catalog_.AddFile(file); !status.ok()) {
      status = NoteFailure(argument, file, status);
      if (!status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

absl::Status JobFiles::NoteFailure(size_t argument, const std::string& path,
                                   const absl::Status& why) {
  std::string message = absl::StrCat(path, ": ", why.message());
  if (--not_failed_[argument] == 0) return {why.code(), message};
  left_out_.push_back(std::move(message));
  return absl::OkStatus();
}

ProcessSources JobFiles::Reopen(const std::vector<std::string>& files,
                                std::optional<uint64_t> trace_id,
                                const Opening& opening) {
  absl::Status gone = absl::NotFoundError(
      "another process of gpuprof-mpi does not find it; all must see the same "
      "files");
  if (!trace_id && files.size() > 1) return chrome::OpenWindows(files, opening);
  if (!trace_id) {
    const ForeignFormat* format =
        ForeignFormatOf(files.front(), !opening.hints.columns.empty());
    return format == nullptr ? gone : format->open(opening);
  }
  JobFiles found;
  for (const std::string& file : files) {
    if (!found.catalog_.AddFile(file).ok()) return gone;
  }
  for (const Part& part : found.TakeParts()) {
    if (part.trace_id == trace_id) return part.open(opening);
  }
  return gone;
}

std::vector<JobFiles::Part> JobFiles::TakeParts() {
  std::vector<native::Trace> traces = std::move(catalog_).TakeTraces();
  if (const size_t count = only_collection_.empty() ? 0 : KeepNewestRun(traces);
      count != 0) {
    left_out_.push_back(absl::StrCat(count, " of the traces in ",
                                     only_collection_,
                                     ", because the job ran again "
                                     "later; to read them, name their files"));
  }
  absl::c_stable_sort(traces, [](const auto& a, const auto& b) {
    return std::tie(a.process.rank, a.process.host, a.process.start_ns) <
           std::tie(b.process.rank, b.process.host, b.process.start_ns);
  });
  std::vector<std::vector<format::NcclSplit>> splits;
  splits.reserve(traces.size());
  for (native::Trace& trace : traces) {
    splits.push_back(std::exchange(trace.process.nccl_splits, {}));
  }
  std::vector<SplitCommunicators> resolved = ResolveSplits(splits);
  std::vector<Part> parts;
  for (native::Trace& found : traces) {
    auto trace = std::make_shared<const native::Trace>(std::move(found));
    const auto open = [trace](const Opening& opening) {
      const auto read = [trace, opening](const VisitorList& visitors) {
        return native::ReadProcess(*trace, opening, visitors);
      };
      return std::vector<ProcessSource>{{trace->process, trace->clock, read}};
    };
    Part& part = parts.emplace_back(Part{trace->files.front().name, open});
    for (const PlainFile& file : trace->files) part.files.push_back(file.name);
    part.trace_id = trace->chunks.front().header.trace_id;
    part.split_communicators = std::move(resolved[parts.size() - 1]);
  }
  absl::c_move(JoinWindows(std::move(foreign_)), std::back_inserter(parts));
  return parts;
}

}  // namespace gpuprof::reader

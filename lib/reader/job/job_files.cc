// Expands the user's paths into the trace files of one job, and groups the
// files into tasks for ReadJob. A path may be a file, a folder, or a base name
// such as run.gpuprof, which stands for its per-rank files and their rotated
// parts. Traces that other runs left in the same place are skipped.
#include "reader/job/job_files.h"

#include <map>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/format/file_names.h"
#include "common/format/frame.h"
#include "reader/import/chrome/json_trace.h"
#include "reader/import/rocprof/formats.h"
#include "reader/import/unsupported_formats.h"
#include "reader/native/process_reader.h"

namespace gpuprof::reader {
namespace {

namespace fs = std::filesystem;
using format::RunIdOfFile;

// Maps a path to its format, which is null for gpuprof's own or an unknown one.
using Files = std::map<std::string, const ForeignFormat*>;

// How far to search below a folder. JAX needs 3, for plugins/profile/DATE.
constexpr int kMaxDepth = 3;

// Whether `path` is the JSON copy of a profile. JAX saves each profile both as
// JSON and as a .xplane.pb file, of which only the latter is read.
bool DuplicatesXPlane(absl::string_view path) {
  std::error_code ignored;
  return absl::ConsumeSuffix(&path, ".trace.json.gz") &&
         fs::exists(absl::StrCat(path, ".xplane.pb"), ignored);
}

// Whether gpuprof.torch has renamed the trace, to make way for a newer one.
bool WasSetAside(absl::string_view path) {
  return absl::StrContains(format::FileName(path), ".gpuprof.old-");
}

// Returns the traces in `folder`. If it has none, searches its subfolders,
// because a job may write one folder for each host.
Files TracesIn(const fs::path& folder, int max_depth, std::error_code& error) {
  Files traces;
  std::vector<fs::path> folders;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    const std::string path = entry->path();
    if (entry->is_directory(ignored)) {
      // Skip hidden folders, which may hold an unfinished export.
      if (entry->path().filename().string()[0] != '.') {
        folders.emplace_back(path);
      }
    } else if (entry->is_regular_file(ignored) && !DuplicatesXPlane(path) &&
               !WasSetAside(path) && !rocprof::IsCoveredByOtherFile(path)) {
      const ForeignFormat* format = DetectForeignFormat(path);
      if (format != nullptr || native::MayBeTrace(path)) traces[path] = format;
    }
  }
  if (traces.empty() && max_depth > 0) {
    for (const fs::path& subfolder : folders) {
      std::error_code ignored;
      traces.merge(TracesIn(subfolder, max_depth - 1, ignored));
    }
  }
  return traces;
}

// Returns the rank files and the rotated parts that belong to the name `path`.
Files MemberFiles(const fs::path& path) {
  const std::string name = path.filename();
  const auto is_member = [&](const std::string& file) {
    return file != name && format::IsFileOfTrace(name, file);
  };
  Files members;
  for (const std::string& file : format::SiblingFiles(path, is_member)) {
    members[file] = nullptr;
  }
  return members;
}

// Removes the files whose run id differs from that of the first file. If no two
// ranks share an id, each rank had its own `gpuprof run`. The ids then do not
// tell one job from another, and nothing is removed. `skipped` gets a message
// about the removed files.
void SkipOtherRuns(Files& members, std::vector<std::string>& skipped) {
  std::map<uint64_t, std::set<std::string>> traces_of_run;
  for (const auto& [file, format] : members) {
    traces_of_run[RunIdOfFile(file)].insert(format::WithoutPart(file));
  }
  if (traces_of_run.size() < 2 ||
      absl::c_none_of(traces_of_run, [](const auto& run) {
        return run.first != 0 && run.second.size() > 1;
      })) {
    return;
  }
  const std::string first = members.begin()->first;
  const std::set<std::string>& kept = traces_of_run[RunIdOfFile(first)];
  const auto is_other = [&](const auto& member) {
    return !kept.contains(format::WithoutPart(member.first));
  };
  const auto other = absl::c_find_if(members, is_other);
  if (other == members.end()) return;
  skipped.push_back(absl::StrCat(
      other->first,
      " and similar files, because they are from another run than ", first));
  std::erase_if(members, is_other);
}

// Under `gpuprof run`, a process that finds run.gpuprof taken writes
// run.2.gpuprof, and so on. If `path` has the lowest number among the files
// with its run id, returns the other files with that id. Otherwise returns
// none. So run.gpuprof selects the whole run, and run.2.gpuprof only itself.
// `found` has the files that `path` itself stands for. A file that was recorded
// without `gpuprof run` has the run id 0, and selects no others.
Files OtherFilesOfRun(const fs::path& path, const Files& found) {
  std::set<uint64_t> runs;
  for (const auto& [file, format] : found) runs.insert(RunIdOfFile(file));
  runs.erase(0);
  if (runs.empty()) return {};
  const std::string name = path.filename();
  const std::string stem = format::WithoutNumber(name);
  const uint64_t own_trace = format::TraceIdOfFile(path);
  // Cleared if a file of the run has a name that is numbered before `name`.
  bool is_first = true;
  const auto is_other = [&](const std::string& file) {
    const std::string trace = format::WithoutPart(file);
    const std::string unnumbered = format::WithoutNumber(trace);
    // Whether `file` is `name` with a rank, number or part inserted, as
    // run.rank0.2.gpuprof is for run.gpuprof. If not, it may still be `stem`
    // with another number.
    const bool is_derived = format::IsFileOfTrace(name, unnumbered);
    const fs::path other = path.parent_path() / file;
    // A trace id identifies the trace of one process. So a file that has the
    // trace id of `path`, and is not a rotated part, is another snapshot (saved
    // copy) of the same trace. It was taken on another occasion, and is not
    // added.
    if ((!is_derived && unnumbered != stem) ||
        !runs.contains(RunIdOfFile(other)) ||
        (trace == file && format::TraceIdOfFile(other) == own_trace)) {
      return false;
    }
    // Comparing the lengths first orders the names by their numbers.
    is_first &= is_derived ||
                std::pair(trace.size(), trace) >= std::pair(name.size(), name);
    return true;
  };
  Files others;
  for (const std::string& file : format::SiblingFiles(path, is_other)) {
    if (fs::path(file).filename() != name) others[file] = nullptr;
  }
  return is_first ? others : Files();
}

// If `path` exists, the rank files and parts of that name are not read. This
// adds a message about them to `skipped`, unless they are all in `taken`, the
// files that are read anyway.
void ReportShadowedFiles(const std::string& path, const Files& taken,
                         std::vector<std::string>& skipped) {
  for (const auto& [member, format] : MemberFiles(path)) {
    if (taken.contains(member)) continue;
    skipped.push_back(absl::StrCat(member, " and similar files, because ", path,
                                   " itself exists"));
    return;
  }
}

// Converts a time of the trace to Unix time, which is comparable across hosts.
// Unsigned arithmetic keeps a damaged clock from overflowing.
int64_t ToUnixNs(const native::Trace& trace, int64_t ns) {
  return static_cast<int64_t>(static_cast<uint64_t>(ns) - trace.clock.trace_ns +
                              trace.clock.unix_ns);
}

int64_t StartUnixNs(const native::Trace& trace) {
  return ToUnixNs(trace, trace.process.start_ns);
}

// Whether `trace` is from a different run, and ended before `later` began.
bool IsEarlierRun(const native::Trace& trace, const native::Trace& later) {
  int64_t end_ns = trace.process.start_ns;
  for (const native::ChunkRef& chunk : trace.chunks) {
    end_ns = std::max(end_ns, chunk.header.bounds.last_ns);
  }
  return ToUnixNs(trace, end_ns) < StartUnixNs(later) &&
         (trace.process.run == 0 || trace.process.run != later.process.run);
}

void KeepIfNewer(const native::Trace& trace, const native::Trace*& newest) {
  if (newest == nullptr || StartUnixNs(trace) > StartUnixNs(*newest)) {
    newest = &trace;
  }
}

// Running a job again into the same folder leaves two traces of each rank.
// Removes the traces of earlier runs, and returns how many it removed.
size_t KeepNewestRun(std::vector<native::Trace>& traces) {
  std::map<uint32_t, const native::Trace*> newest_of_rank;
  for (const native::Trace& trace : traces) {
    if (!trace.process.rank) continue;
    KeepIfNewer(trace, newest_of_rank[*trace.process.rank]);
  }
  // The ids of the traces to remove.
  std::set<uint64_t> earlier;
  const native::Trace* last = nullptr;  // A trace of the newest run.
  for (const native::Trace& trace : traces) {
    if (!trace.process.rank) continue;
    const native::Trace& newest = *newest_of_rank[*trace.process.rank];
    if (!IsEarlierRun(trace, newest)) continue;
    earlier.insert(trace.chunks.front().header.trace_id);
    KeepIfNewer(newest, last);
  }
  if (last == nullptr) {
    // No rank ran twice, but the newest run may have overwritten the files
    // of its own ranks.
    for (const auto& [rank, trace] : newest_of_rank) KeepIfNewer(*trace, last);
  }
  // An earlier run with more ranks leaves traces of ranks that the newest run
  // does not have. Recognize them by their world size, and remove them too.
  for (const auto& [rank, trace] : newest_of_rank) {
    if (trace->process.world_size != last->process.world_size &&
        IsEarlierRun(*trace, *last)) {
      earlier.insert(trace->chunks.front().header.trace_id);
    }
  }
  return std::erase_if(traces, [&](const native::Trace& trace) {
    return earlier.contains(trace.chunks.front().header.trace_id);
  });
}

// Fails with an explanation if the file has a known format that is unsupported.
absl::Status CheckFormat(const std::string& path, const ForeignFormat* format) {
  // Check for a supported format first. One file, such as a job's standard
  // output, may have nvidia-smi's table, which is unsupported, followed by a
  // log that gpuprof can read.
  if (format != nullptr || native::MayBeTrace(path)) return absl::OkStatus();
  const absl::Status cause = RejectUnsupportedFormat(path);
  return {cause.code(), absl::StrCat(path, ": ", cause.message())};
}

// Merges into one task the JSON files that may come from the same process.
// PyTorch can write one file for each window, a period of recording.
std::vector<JobFiles::Task> JoinWindows(std::vector<JobFiles::Task> tasks) {
  if (tasks.size() < 2) return tasks;
  std::vector<JobFiles::Task> joined;
  std::map<std::string, size_t> indices;
  for (JobFiles::Task& task : tasks) {
    const std::string process =
        task.is_json ? chrome::ReadProcessKey(task.path) : "";
    const auto [entry, added] = indices.try_emplace(process, joined.size());
    if (added || process.empty()) {
      joined.push_back(std::move(task));
    } else {
      joined[entry->second].files.push_back(task.path);
    }
  }
  for (JobFiles::Task& task : joined) {
    if (task.files.size() == 1) continue;
    task.open = std::bind_front(chrome::OpenWindows, task.files);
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

absl::Status JobFiles::AddArgument(const std::string& path, bool is_only_path) {
  // A summary's recent file cannot be read alone, and so stands for the
  // summary.
  if (absl::EndsWith(path, format::kRecentEnding)) {
    return AddArgument(
        path.substr(0, path.size() - format::kRecentEnding.size()),
        is_only_path);
  }
  std::error_code error;
  Files files;
  const bool is_folder = fs::is_directory(path, error);
  const bool is_missing = error == std::errc::no_such_file_or_directory;
  if (is_only_path && (is_folder || is_missing)) {
    sole_folder_or_base_name_ = path;
  }
  if (is_folder) {
    files = TracesIn(path, kMaxDepth, error);
    if (error || files.empty()) {
      return absl::NotFoundError(absl::StrCat(
          path, ": ", error ? error.message() : "the folder holds no traces"));
    }
  } else if (is_missing) {
    files = MemberFiles(path);
    SkipOtherRuns(files, skipped_);
  }
  // If `path` is neither a folder nor a base name, it is read as one file. If
  // that file is missing, opening it reports the error.
  const bool exists = files.empty();
  if (exists) {
    files[path] = DetectForeignFormat(path, allow_headerless_);
    absl::Status status = CheckFormat(path, files[path]);
    if (!status.ok()) return status;
  }
  if (!is_folder) files.merge(OtherFilesOfRun(path, files));
  if (exists && is_only_path) ReportShadowedFiles(path, files, skipped_);

  return AddFiles(files);
}

absl::Status JobFiles::AddFiles(const Files& files) {
  std::error_code error;
  const size_t argument = num_usable_.size();
  const auto is_recent = [](absl::string_view file) {
    return absl::EndsWith(file, format::kRecentEnding);
  };
  num_usable_.push_back(std::ranges::count_if(
      files, [&](const auto& entry) { return !is_recent(entry.first); }));
  for (const auto& [file, format] : files) {
    // The catalog reads a summary's recent file together with the summary.
    if (is_recent(file)) continue;
    const fs::path canonical = fs::canonical(file, error);
    bool is_new = seen_.insert(canonical).second;
    if (is_new && format != nullptr && format->open == rocprof::OpenCsv) {
      // One task reads all CSV files of a recording.
      is_new = csv_prefixes_.insert(rocprof::CsvPrefix(canonical)).second;
      if (!is_new) --num_usable_[argument];
    }
    if (format != nullptr) {
      if (!is_new) continue;
      foreign_.push_back({file, format->open, argument, {file}});
      foreign_.back().is_json = format->open == chrome::Open;
    } else if (absl::Status status = catalog_.AddFile(file); !status.ok()) {
      status = RecordFailure(argument, file, status);
      if (!status.ok()) return status;
    }
  }
  return absl::OkStatus();
}

absl::Status JobFiles::RecordFailure(size_t argument, const std::string& path,
                                     const absl::Status& cause) {
  std::string message = absl::StrCat(path, ": ", cause.message());
  if (--num_usable_[argument] == 0) return {cause.code(), message};
  skipped_.push_back(std::move(message));
  return absl::OkStatus();
}

ProcessSources JobFiles::Reopen(const std::vector<std::string>& files,
                                std::optional<uint64_t> trace_id,
                                const OpenContext& context) {
  absl::Status not_found = absl::NotFoundError(
      "a gpuprof-mpi rank cannot find the file; all ranks must see the same "
      "files");
  if (!trace_id) {
    if (files.size() > 1) return chrome::OpenWindows(files, context);
    const ForeignFormat* format =
        DetectForeignFormat(files.front(), !context.hints.columns.empty());
    return format == nullptr ? not_found : format->open(context);
  }
  JobFiles found;
  for (const std::string& file : files) {
    if (!found.catalog_.AddFile(file).ok()) return not_found;
  }
  for (const Task& task : found.TakeTasks()) {
    if (task.trace_id == trace_id) return task.open(context);
  }
  return not_found;
}

std::vector<JobFiles::Task> JobFiles::TakeTasks() {
  std::vector<native::Trace> traces = std::move(catalog_).TakeTraces();
  const size_t count =
      sole_folder_or_base_name_.empty() ? 0 : KeepNewestRun(traces);
  if (count != 0) {
    skipped_.push_back(absl::StrCat(
        count, " of the traces in ", sole_folder_or_base_name_,
        ", because the job ran again later; to read them, name their files"));
  }
  absl::c_stable_sort(traces, [](const auto& a, const auto& b) {
    return std::tie(a.process.rank, a.process.host, a.process.start_ns) <
           std::tie(b.process.rank, b.process.host, b.process.start_ns);
  });
  // The members of a communicator from ncclCommSplit follow from the calls of
  // all processes, so they can be worked out only here.
  std::vector<std::vector<format::NcclSplit>> splits;
  splits.reserve(traces.size());
  for (native::Trace& trace : traces) {
    splits.push_back(std::exchange(trace.process.nccl_splits, {}));
  }
  std::vector<SplitCommunicators> resolved = ResolveSplits(splits);
  std::vector<Task> tasks;
  for (native::Trace& found : traces) {
    auto trace = std::make_shared<const native::Trace>(std::move(found));
    const auto open = [trace](const OpenContext& context) {
      const auto read = [trace, context](const VisitorList& visitors) {
        return native::ReadProcess(*trace, context, visitors);
      };
      return std::vector<ProcessSource>{{trace->process, trace->clock, read}};
    };
    Task& task = tasks.emplace_back(Task{trace->files.front().name, open});
    for (const auto& file : trace->files) task.files.push_back(file.name);
    task.trace_id = trace->chunks.front().header.trace_id;
    task.split_communicators = std::move(resolved[tasks.size() - 1]);
  }
  absl::c_move(JoinWindows(std::move(foreign_)), std::back_inserter(tasks));
  return tasks;
}

}  // namespace gpuprof::reader

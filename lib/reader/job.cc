#include "reader/job.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "format/file_names.h"
#include "reader/chrome/json_trace.h"
#include "reader/native/catalog.h"
#include "reader/native/process_reader.h"
#include "reader/nsys/export.h"

namespace gpuprof::reader {
namespace {

namespace fs = std::filesystem;

// A folder without traces of its own may have them in one folder a host.
std::vector<std::string> TracesIn(const fs::path& folder, int levels_below,
                                  std::error_code& error) {
  std::vector<std::string> traces;
  std::vector<fs::path> folders;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->is_directory(ignored)) {
      folders.push_back(entry->path());
    } else if (entry->is_regular_file(ignored) &&
               (native::MayBeTrace(entry->path()) ||
                nsys::MayBeExport(entry->path()) ||
                chrome::MayBeTrace(entry->path()))) {
      traces.push_back(entry->path());
    }
  }
  if (traces.empty() && levels_below > 0) {
    for (const fs::path& below : folders) {
      std::error_code ignored;
      absl::c_move(TracesIn(below, levels_below - 1, ignored),
                   std::back_inserter(traces));
    }
  }
  absl::c_sort(traces);
  return traces;
}

// run.gpuprof also stands for run.rank0.gpuprof, run.part000001.gpuprof and
// their like.
std::vector<std::string> PiecesOf(const fs::path& path) {
  const std::string name = path.filename();
  std::vector<std::string> files =
      format::FilesBeside(path, [&](const std::string& file) {
        const std::string trace = format::WithoutPart(file);
        return file != name &&
               (trace == name || format::WithoutRank(trace) == name);
      });
  absl::c_sort(files);
  return files;
}

// The processes that a job's files hold.
class Finds {
 public:
  // Its errors begin with the path.
  absl::Status AddFile(const std::string& path) {
    const bool is_export = nsys::MayBeExport(path);
    if (!is_export &&
        (native::HasSignature(path) || !chrome::MayBeTrace(path))) {
      return catalog_.AddFile(path);
    }
    std::error_code ignored;
    if (!seen_.insert(fs::canonical(path, ignored)).second) {
      return absl::OkStatus();
    }
    const absl::Status status = is_export ? AddExport(path) : AddJson(path);
    return {status.code(), absl::StrCat(path, ": ", status.message())};
  }

  std::vector<ProcessSource> Take() && {
    for (native::Trace& trace : std::move(catalog_).TakeTraces()) {
      ProcessSource source = {trace.process, trace.clock};
      source.read = [trace = std::move(trace)](NameTable& names,
                                               const Audience& audience) {
        return native::ReadProcess(trace, names, audience);
      };
      sources_.push_back(std::move(source));
    }
    return std::move(sources_);
  }

 private:
  absl::Status AddExport(const std::string& path) {
    absl::StatusOr<std::vector<ProcessSource>> found =
        nsys::FindProcesses(path);
    if (found.ok()) absl::c_move(*found, std::back_inserter(sources_));
    return found.status();
  }

  absl::Status AddJson(const std::string& path) {
    constexpr size_t kKeptInMemory = 8;
    absl::StatusOr<ProcessSource> found =
        chrome::FindProcess(path, sources_.size() < kKeptInMemory);
    if (!found.ok()) return found.status();
    sources_.push_back(*std::move(found));
    return absl::OkStatus();
  }

  native::Catalog catalog_;
  std::set<fs::path> seen_;  // A file that is named twice counts once.
  std::vector<ProcessSource> sources_;
};

// Of several files, only one needs to be readable.
absl::Status AddPath(const std::string& path, bool alone, Finds& finds,
                     JobSummary& job) {
  std::error_code error;
  std::vector<std::string> files;
  if (fs::is_directory(path, error)) {
    files = TracesIn(path, 1, error);
    if (error || files.empty()) {
      return absl::NotFoundError(absl::StrCat(
          path, ": ", error ? error.message() : "the folder holds no traces"));
    }
  } else if (error == std::errc::no_such_file_or_directory) {
    files = PiecesOf(path);
  } else if (alone && !error) {
    if (const std::vector<std::string> hidden = PiecesOf(path);
        !hidden.empty()) {
      job.unreadable.push_back(absl::StrCat(
          hidden.front(), " and its like, because ", path, " itself exists"));
    }
  }
  if (files.empty()) files = {path};
  size_t failures = 0;
  for (const std::string& file : files) {
    absl::Status status = finds.AddFile(file);
    if (status.ok()) continue;
    if (++failures == files.size()) return status;
    job.unreadable.emplace_back(status.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<JobSummary> ReadJob(const JobRequest& request, NameTable& names,
                                   const Audience& audience) {
  JobSummary job;
  Finds finds;
  for (const std::string& path : request.paths) {
    absl::Status status = AddPath(path, request.paths.size() == 1, finds, job);
    if (!status.ok()) return status;
  }

  std::vector<ProcessSource> traces = std::move(finds).Take();
  std::erase_if(traces, [&](const ProcessSource& trace) {
    return !request.ranks.empty() &&
           !absl::c_linear_search(request.ranks,
                                  trace.process.rank.value_or(0));
  });
  if (traces.empty()) {
    return absl::NotFoundError(absl::StrCat(
        "no trace has rank ", absl::StrJoin(request.ranks, " or ")));
  }
  absl::c_stable_sort(traces, [](const auto& a, const auto& b) {
    return std::tie(a.process.rank, a.process.host, a.process.start_ns) <
           std::tie(b.process.rank, b.process.host, b.process.start_ns);
  });
  for (const ProcessSource& trace : traces) {
    audience.Tell(&Visitor::BeginProcess, trace.process, trace.clock);
    audience.Tell(&Visitor::EndProcess,
                  job.processes.emplace_back(trace.read(names, audience)));
  }
  return job;
}

}  // namespace gpuprof::reader

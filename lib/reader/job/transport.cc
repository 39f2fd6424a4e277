// The protocol between the ranks of gpuprof-mpi, the MPI version of the tool.
// Rank 0 sends each other rank a list of tasks (the files to read). That rank
// analyzes them, and sends back each process's summary and the serialized state
// of its visitors.
#include "reader/job/transport.h"

#include <memory>
#include <utility>

#include "reader/import/chrome/json_trace.h"
#include "reader/job/archive.h"

namespace gpuprof::reader {
namespace {

// The files, trace_id and split_communicators of each task of one rank.
using Assignments =
    std::vector<std::tuple<std::vector<std::string>, std::optional<uint64_t>,
                           SplitCommunicators>>;
using ProcessList = std::vector<std::pair<format::Process, format::ClockPair>>;

Archive WriterTo(Transport& transport, size_t rank, NameTable& names) {
  return Archive::ForWriting(
      names, std::bind_front(&Transport::Send, &transport, rank));
}

Archive ReaderFrom(Transport& transport, size_t rank, NameTable& names) {
  return Archive::ForReading(
      names, [&transport, rank] { return transport.Receive(rank); });
}

absl::Status PeerFailed() {
  return absl::UnavailableError("the gpuprof-mpi rank that read it failed");
}

// Runs on rank 0. Returns sources that, instead of reading a file, deserialize
// the results that `rank` sends for its next task.
ProcessSources ReceiveResults(Transport& transport, size_t rank,
                              NameTable& names) {
  const auto archive =
      std::make_shared<Archive>(ReaderFrom(transport, rank, names));
  absl::Status status;
  ProcessList processes;
  (*archive)(status, processes);
  if (archive->truncated()) return PeerFailed();
  if (!status.ok()) return status;
  const auto read = [archive](const VisitorList& visitors) {
    ProcessSummary summary;
    (*archive)(summary);
    visitors.Dispatch(&Visitor::Serialize, *archive);
    if (archive->truncated()) summary.damage = PeerFailed();
    return summary;
  };
  std::vector<ProcessSource> sources;
  for (const auto& [process, clock] : processes) {
    sources.push_back({process, clock, read, /*read_elsewhere=*/true});
  }
  return sources;
}

// Runs on a rank other than 0. Sends the status and the list of processes of
// one task, and then the summary and the visitors' state for each process.
void AnalyzeAndSend(ProcessSources sources, const JobRequest& request,
                    const NameTable& names, const VisitorFactory& factory,
                    Archive& archive) {
  absl::Status status = sources.status();
  std::vector<ProcessSource> wanted =
      std::move(sources).value_or(std::vector<ProcessSource>());
  std::erase_if(wanted, [&](const ProcessSource& source) {
    return !request.Wants(source.process);
  });
  ProcessList processes;
  for (const ProcessSource& source : wanted) {
    processes.emplace_back(source.process, source.clock);
  }
  archive(status, processes);
  for (const ProcessSource& source : wanted) {
    const ProcessVisitors created = factory(source.process, source.clock);
    ProcessSummary summary = source.Replay(names, created.visitors);
    archive(summary);
    created.visitors.Dispatch(&Visitor::Serialize, archive);
  }
  archive.Flush();
}

}  // namespace

void ScatterFiles(Transport& transport, NameTable& names,
                  std::vector<JobFiles::Task>& tasks) {
  for (size_t rank = 1; rank < transport.size(); ++rank) {
    Assignments assignments;
    for (size_t i = rank; i < tasks.size(); i += transport.size()) {
      assignments.emplace_back(tasks[i].files, tasks[i].trace_id,
                               tasks[i].split_communicators);
      tasks[i].open = [&transport, rank](const OpenContext& context) {
        return ReceiveResults(transport, rank, context.names);
      };
    }
    Archive archive = WriterTo(transport, rank, names);
    archive(assignments);
    archive.Flush();
  }
}

void ReadAsWorker(const JobRequest& request, NameTable& names,
                  const VisitorFactory& factory) {
  Assignments assignments;
  ReaderFrom(*request.transport, 0, names)(assignments);
  if (assignments.empty()) return;
  // Rank 0 has read these files, and has reported any error.
  const auto captures = chrome::ReadGraphCaptures(request.graph_captures, names)
                            .value_or(nullptr);
  for (const auto& [files, trace_id, split_communicators] : assignments) {
    Progress progress;
    Archive archive = WriterTo(*request.transport, 0, names);
    const OpenContext context = {
        files.front(),       names,   progress, request.hints,
        split_communicators, captures};
    AnalyzeAndSend(JobFiles::Reopen(files, trace_id, context), request, names,
                   factory, archive);
  }
}

}  // namespace gpuprof::reader

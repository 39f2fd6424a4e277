#include "reader/job/transport.h"

#include <memory>
#include <utility>

#include "reader/job/archive.h"

namespace gpuprof::reader {
namespace {

using Origins =
    std::vector<std::tuple<std::vector<std::string>, std::optional<uint64_t>,
                           SplitCommunicators>>;
using Heads = std::vector<std::pair<format::Process, format::ClockPair>>;

Archive To(Transport& team, size_t member, NameTable& names) {
  return Archive::Writing(names, [&team, member](const std::string& bytes) {
    team.Send(member, bytes);
  });
}

Archive From(Transport& team, size_t member, NameTable& names) {
  return Archive::Reading(names,
                          [&team, member] { return team.Receive(member); });
}

absl::Status Left() {
  return absl::UnavailableError(
      "the process of gpuprof-mpi that read it has failed");
}

ProcessSources HearOfPart(Transport& team, size_t member, NameTable& names) {
  const auto archive = std::make_shared<Archive>(From(team, member, names));
  absl::Status status;
  Heads heads;
  (*archive)(status, heads);
  if (archive->truncated()) return Left();
  if (!status.ok()) return status;
  const auto read = [archive](const VisitorList& visitors) {
    ProcessSummary summary;
    (*archive)(summary);
    visitors.Dispatch(&Visitor::Serialize, *archive);
    if (archive->truncated()) summary.damage = Left();
    return summary;
  };
  std::vector<ProcessSource> sources;
  for (const auto& [process, clock] : heads) {
    sources.push_back({process, clock, read, /*read_elsewhere=*/true});
  }
  return sources;
}

void TellOfPart(ProcessSources sources, const JobRequest& request,
                const NameTable& names, const Listen& listen,
                Archive& archive) {
  absl::Status status = sources.status();
  std::vector<ProcessSource> wanted =
      std::move(sources).value_or(std::vector<ProcessSource>());
  std::erase_if(wanted, [&](const ProcessSource& source) {
    return !request.Wants(source.process);
  });
  Heads heads;
  for (const ProcessSource& source : wanted) {
    heads.emplace_back(source.process, source.clock);
  }
  archive(status, heads);
  for (const ProcessSource& source : wanted) {
    const Listeners listeners = listen(source.process, source.clock);
    ProcessSummary summary = source.Play(names, listeners.visitors);
    archive(summary);
    listeners.visitors.Dispatch(&Visitor::Serialize, archive);
  }
  archive.Flush();
}

}  // namespace

void ScatterFiles(Transport& team, NameTable& names,
                  std::vector<JobFiles::Part>& parts) {
  for (size_t member = 1; member < team.size(); ++member) {
    Origins origins;
    for (size_t i = member; i < parts.size(); i += team.size()) {
      origins.emplace_back(parts[i].files, parts[i].trace_id,
                           parts[i].split_communicators);
      parts[i].open = [&team, member](const Opening& opening) {
        return HearOfPart(team, member, opening.names);
      };
    }
    Archive archive = To(team, member, names);
    archive(origins);
    archive.Flush();
  }
}

void ReadShare(const JobRequest& request, NameTable& names,
               const Listen& listen) {
  Origins origins;
  From(*request.team, 0, names)(origins);
  for (const auto& [files, trace_id, split_communicators] : origins) {
    Progress progress;
    Archive archive = To(*request.team, 0, names);
    const Opening opening = {files.front(), names, progress, request.hints,
                             split_communicators};
    TellOfPart(JobFiles::Reopen(files, trace_id, opening), request, names,
               listen, archive);
  }
}

}  // namespace gpuprof::reader

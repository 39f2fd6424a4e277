// Runs a set of analyzers over all traces of a job in one reading. Creates an
// instance of each analyzer for every process, has the reader dispatch that
// process's events to the instances, and merges them into those of the first
// process. The job is read again if its processes turn out to share a GPU.
#include "analysis/framework/analysis_pass.h"

#include "analysis/trackers/shared_gpus.h"
#include "analysis/warnings/warnings.h"
#include "reader/job/transport.h"

namespace gpuprof::analysis {

void AnalysisPass::Merge(Instances& later) {
  // The first process's instances become the result.
  if (merged_.context == nullptr) {
    merged_ = std::move(later);
    return;
  }
  merged_.context->MergeJobTrackers(*later.context);
  for (size_t i = 0; i < entries_.size(); ++i) {
    entries_[i].merge(*merged_.analyzers[i], *later.analyzers[i]);
  }
}

absl::Status AnalysisPass::Read(const reader::JobRequest& job,
                                const Filter& filter, bool merge) {
  names_ = std::make_unique<reader::NameTable>(job.communication_patterns);
  // Called once for each process, on the thread that reads it.
  const auto make_visitors = [&](const format::Process& process,
                                 const format::ClockPair& clock) {
    auto instances = std::make_shared<Instances>();
    instances->context =
        std::make_unique<ProcessContext>(filter, *names_, process, clock);
    for (const Entry& entry : entries_) {
      instances->analyzers.push_back(entry.make(*instances->context));
    }
    // The analyzers' constructors have asked the context for their trackers,
    // the helper visitors that analyzers share. The trackers come first, so
    // that they are up to date when an analyzer gets a record.
    std::vector<reader::Visitor*> visitors = instances->context->Visitors();
    for (const auto& analyzer : instances->analyzers) {
      if (analyzer != nullptr) visitors.push_back(analyzer.get());
    }
    // The reader calls the lambda when it has finished with this process.
    return reader::ProcessVisitors{reader::VisitorList(std::move(visitors)),
                                   [this, instances, merge] {
                                     if (merge) Merge(*instances);
                                   }};
  };
  // In gpuprof-mpi, the other ranks read their files and send the state to rank
  // 0.
  if (job.transport != nullptr && job.transport->rank() != 0) {
    reader::ReadAsWorker(job, *names_, make_visitors);
    return absl::CancelledError("rank 0 of gpuprof-mpi has the result");
  }
  const absl::StatusOr<reader::JobSummary> summary =
      reader::ReadJob(job, *names_, make_visitors);
  if (!summary.ok()) return summary.status();
  warnings_ = WarningsFor(*summary, job.ranks.empty());
  missing_ = MissingRecords::Of(*summary);
  return absl::OkStatus();
}

absl::Status AnalysisPass::Run() {
  if (absl::Status status = Read(job_, filter_, /*merge=*/true); !status.ok()) {
    return status;
  }
  const auto* sharing = merged_.context->Find<GpuSharing>();
  const std::set<std::string> uuids =
      sharing == nullptr ? std::set<std::string>() : sharing->SharedUuids();
  if (uuids.empty()) return absl::OkStatus();

  // Several processes used one GPU, so the idle times just computed are wrong.
  // Collect that GPU's busy intervals from all of those processes, and start
  // over.
  merged_.analyzers.clear();
  merged_.context = nullptr;
  reader::JobRequest job = job_;
  job.transport = nullptr;  // The other ranks of gpuprof-mpi have finished.
  absl::StatusOr<SharedGpus> shared = SharedGpus::Read(job, filter_, uuids);
  if (!shared.ok()) return shared.status();
  Filter filter = filter_;
  filter.shared_gpus = std::make_shared<SharedGpus>(*std::move(shared));
  return Read(job, filter, /*merge=*/true);
}

absl::Status AnalysisPass::Stream(MakeAnalyzer make) {
  entries_ = {{std::move(make), nullptr}};
  job_.threads = 1;
  return Read(job_, filter_, /*merge=*/false);
}

}  // namespace gpuprof::analysis

#include "analysis/framework/analysis_pass.h"

#include "analysis/trackers/shared_gpus.h"
#include "analysis/warnings/warnings.h"
#include "reader/job/transport.h"

namespace gpuprof::analysis {

void AnalysisPass::Merge(Instances& later) {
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
  const auto listen = [&](const format::Process& process,
                          const format::ClockPair& clock) {
    auto own = std::make_shared<Instances>();
    own->context =
        std::make_unique<ProcessContext>(filter, *names_, process, clock);
    for (const Entry& entry : entries_)
      own->analyzers.push_back(entry.make(*own->context));
    std::vector<reader::Visitor*> visitors = own->context->Visitors();
    for (const auto& analyzer : own->analyzers) {
      if (analyzer != nullptr) visitors.push_back(analyzer.get());
    }
    return reader::Listeners{reader::VisitorList(std::move(visitors)),
                             [this, own, merge] {
                               if (merge) Merge(*own);
                             }};
  };
  if (job.team != nullptr && job.team->own_place() != 0) {
    reader::ReadShare(job, *names_, listen);
    return absl::CancelledError("rank 0 of gpuprof-mpi has the result");
  }
  const absl::StatusOr<reader::JobSummary> summary =
      reader::ReadJob(job, *names_, listen);
  if (!summary.ok()) return summary.status();
  warnings_ = WarningsFor(*summary, job.ranks.empty());
  missing_ = MissingRecords::Of(*summary);
  return absl::OkStatus();
}

absl::Status AnalysisPass::Run() {
  if (absl::Status status = Read(job_, filter_, /*merge=*/true); !status.ok())
    return status;
  const auto* sharing = merged_.context->Find<GpuSharing>();
  const std::set<std::string> uuids =
      sharing == nullptr ? std::set<std::string>() : sharing->SharedUuids();
  if (uuids.empty()) return absl::OkStatus();

  // Several processes used one GPU, so the idle times just computed are wrong.
  // Collect that GPU's busy intervals from all of them, and start over.
  merged_.analyzers.clear();
  merged_.context = nullptr;
  reader::JobRequest job = job_;
  job.team = nullptr;  // The other ranks of gpuprof-mpi have finished.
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

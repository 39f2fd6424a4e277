#include "analysis/framework/analyzer.h"

#include <utility>

#include "analysis/trackers/shared_gpus.h"
#include "analysis/warnings/warnings.h"
#include "reader/job/transport.h"

namespace gpuprof::analysis {

namespace {

absl::StatusOr<AnalysisPass> ReadOnce(
    const reader::JobRequest& request, const Filter& filter,
    const std::function<AnalysisPass::Listeners(ProcessContext&)>& make,
    AnalysisPass::Afterwards afterwards) {
  AnalysisPass all = {.names = std::make_unique<reader::NameTable>(
                     request.communication_patterns)};
  const auto merge = [&all, afterwards](AnalysisPass& one) {
    if (afterwards == AnalysisPass::kForgetEach) return;
    if (all.reading == nullptr) {
      all.reading = std::move(one.reading);
      all.listeners = std::move(one.listeners);
      return;
    }
    all.reading->MergeJobTrackers(*one.reading);
    for (size_t i = 0; i < all.listeners.size(); ++i) {
      all.listeners[i]->Merge(*one.listeners[i]);
    }
  };
  const auto listen = [&](const format::Process& process,
                          const format::ClockPair& clock) {
    auto one = std::make_shared<AnalysisPass>();
    one->reading =
        std::make_unique<ProcessContext>(filter, *all.names, process, clock);
    one->listeners = make(*one->reading);
    std::vector<reader::Visitor*> visitors = one->reading->Visitors();
    for (const auto& listener : one->listeners) {
      visitors.push_back(listener.get());
    }
    return reader::Listeners{reader::VisitorList(std::move(visitors)),
                             [one, merge] { merge(*one); }};
  };
  if (request.team != nullptr && request.team->own_place() != 0) {
    reader::ReadShare(request, *all.names, listen);
    return absl::CancelledError("the team's first member has the result");
  }
  const absl::StatusOr<reader::JobSummary> job =
      reader::ReadJob(request, *all.names, listen);
  if (!job.ok()) return job.status();
  all.warnings = WarningsFor(*job, request.ranks.empty());
  all.lacking = MissingRecords::Of(*job);
  return all;
}

}  // namespace

absl::StatusOr<AnalysisPass> AnalysisPass::Of(
    const reader::JobRequest& request, const Filter& filter,
    const std::function<Listeners(ProcessContext&)>& make, Afterwards afterwards) {
  absl::StatusOr<AnalysisPass> heard = ReadOnce(request, filter, make, afterwards);
  if (!heard.ok() || heard->reading == nullptr) return heard;
  const auto* sharing = heard->reading->Find<GpuSharing>();
  if (sharing == nullptr) return heard;
  const std::set<std::string> uuids = sharing->SharedUuids();
  if (uuids.empty()) return heard;

  heard = absl::CancelledError();  // Frees its memory.
  reader::JobRequest alone = request;
  alone.team = nullptr;  // The other members have finished.
  absl::StatusOr<SharedGpus> shared = SharedGpus::Read(alone, filter, uuids);
  if (!shared.ok()) return shared.status();
  Filter with_shared = filter;
  with_shared.shared_gpus = std::make_shared<SharedGpus>(*std::move(shared));
  return ReadOnce(alone, with_shared, make, afterwards);
}

}  // namespace gpuprof::analysis

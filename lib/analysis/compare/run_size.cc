#include "analysis/compare/run_size.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/communication/job_times.h"
#include "analysis/framework/analysis_pass.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/timeline/slicer.h"
#include "analysis/trackers/shared_gpus.h"

namespace gpuprof::analysis {
namespace {

// Only what lies in the run's measured time counts.
struct OwnTimes final : SliceSink {
  explicit OwnTimes(ProcessContext& context)
      : names(context.names()), times(context.Use<JobTimes>()) {}

  void Add(const Slice& slice, Exchanges /*exchanges*/) override {
    if (slice.open || slice.is_instant() || slice.kind == Slice::kCall ||
        slice.kind == Slice::kOpenMp) {
      return;
    }
    // What ended earlier was counted before the measured time was known.
    if (absl::StartsWith(names[slice.name], "MPI_Init")) {
      ns.clear();
      children_ns.clear();
    }
    const bool on_gpu = slice.is_gpu_work();
    const uint32_t place = on_gpu ? slice.lane.device : slice.lane.id;
    (on_gpu ? gpus : threads).insert(place);
    int64_t own_ns = times.MeasuredPart(slice.start_ns, slice.end_ns());
    if (slice.parent != 0) children_ns[slice.parent] += own_ns;
    if (const auto children = children_ns.extract(slice.serial)) {
      own_ns -= children.mapped();
    }
    ns[{slice.kind, slice.name, place}] +=
        on_gpu ? own_ns : std::max<int64_t>(std::min(own_ns, slice.self_ns), 0);
  }

  const reader::NameTable& names;
  const JobTimes& times;
  absl::flat_hash_map<uint64_t, int64_t> children_ns;  // Of the open scopes.
  absl::flat_hash_map<std::tuple<Slice::Kind, format::NameId, uint32_t>,
                      int64_t>
      ns;
  std::set<uint32_t> threads;
  std::set<uint32_t> gpus;
};

class Measure final : public Slicer {
 public:
  explicit Measure(ProcessContext& context)
      : Measure(context, std::make_unique<OwnTimes>(context)) {}
  Measure(ProcessContext& context, std::unique_ptr<OwnTimes> own)
      : Slicer(context, 0, 0, *own),
        times(context.Use<JobTimes>()),
        own_(std::move(own)) {}

  void EndProcess(const reader::ProcessSummary& summary) override {
    std::map<std::pair<RunTimes::Key, uint32_t>, int64_t> by_place;
    for (const auto& [what, ns] : std::exchange(own_->ns, {})) {
      const auto& [kind, name, place] = what;
      by_place[{KeyOf(kind, name), place}] += ns;
    }
    for (const auto& [what, ns] : by_place) {
      size.own_ns[what.first] = std::max(size.own_ns[what.first], ns);
    }
    size.gpus = absl::c_count_if(own_->gpus, [this](uint32_t device) {
      return context().Use<GpuSharing>().Reports(device);
    });
    size.threads = own_->threads.size();
    size.ranks = summary.process.world_size.value_or(0);
    ranks.insert(summary.process.rank.value_or(0));
  }

  void Merge(Measure& later) {
    for (const auto& [key, ns] : later.size.own_ns) {
      size.own_ns[key] = std::max(size.own_ns[key], ns);
    }
    size.gpus += later.size.gpus;
    size.threads += later.size.threads;
    size.ranks = std::max(size.ranks, later.size.ranks);
    ranks.merge(later.ranks);
  }

  const JobTimes& times;
  RunSize size;
  std::set<uint32_t> ranks;

 private:
  [[nodiscard]] RunTimes::Key KeyOf(Slice::Kind kind,
                                    format::NameId name) const {
    if (kind >= Slice::kKernel) {
      return {kind == Slice::kCopy ? "copy" : "kernel", "", names()[name]};
    }
    const std::string domain = names().DomainOf(name);
    return {domain == format::kMpiDomain ? "call" : "scope", domain,
            std::string(WithoutStepNumber(names()[name]))};
  }

  std::unique_ptr<OwnTimes> own_;
};

}  // namespace

absl::StatusOr<RunSize> RunSize::Of(const reader::JobRequest& job,
                                    const Filter& filter) {
  AnalysisPass pass(job, filter);
  const auto result = pass.Add<Measure>();
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  Measure& measure = *result;
  RunSize size = std::move(measure.size);
  size.warnings = pass.warnings();
  size.ranks = std::max<uint64_t>(size.ranks, measure.ranks.size());
  const std::vector<ProcessTimes>& processes = measure.times.processes();
  size.uses_mpi = absl::c_any_of(processes, [](const ProcessTimes& one) {
    return one.mpi_ns.has_value();
  });
  uint64_t openmp_threads = 0;
  for (const ProcessTimes& process : processes) {
    openmp_threads += process.threads;
    if (process.mpi_ns || !size.uses_mpi) {
      size.elapsed_ns = std::max(size.elapsed_ns, process.elapsed_ns);
    }
  }
  if (openmp_threads != 0) size.threads = openmp_threads;
  if (size.elapsed_ns > 0) return size;
  return absl::NotFoundError(absl::StrCat(
      job.paths[0], filter.scope.empty()
                        ? " has no recorded time that passes the filters"
                        : " has no scope \"" + filter.scope + "\""));
}

}  // namespace gpuprof::analysis

// Reads one run for `gpuprof scaling`. Counts its ranks, GPUs and threads, and
// finds the self time (the time without child scopes) of each scope, kernel,
// copy and MPI call on the thread or GPU where that time is largest.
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

// Sums the self time of one process's slices, the intervals of its timeline
// (timeline/slice.h), by name and by thread or GPU. Only the measured time
// counts: from MPI_Init to MPI_Finalize, or inside --scope.
struct SelfTimes final : SliceSink {
  explicit SelfTimes(ProcessContext& context)
      : names(context.names()), times(context.Use<JobTimes>()) {}

  void Add(const Slice& slice, CommEvents /*exchanges*/) override {
    if (slice.open || slice.is_instant() || slice.kind == Slice::kCall ||
        slice.kind == Slice::kOpenMp) {
      return;
    }
    // The measured time starts with MPI_Init, so discard what was counted
    // before that call was seen.
    if (absl::StartsWith(names[slice.name], "MPI_Init")) {
      ns.clear();
      children_ns.clear();
    }
    const bool on_gpu = slice.is_gpu_work();
    const uint32_t track = on_gpu ? slice.track.device : slice.track.id;
    (on_gpu ? gpus : threads).insert(track);
    // Slice::self_ns ignores the measured time, so compute the self time again
    // from the measured parts. A scope arrives after its children.
    // Slice::self_ns still caps the result, because it also excludes MPI polls,
    // such as MPI_Test, that completed nothing and so have no slices.
    int64_t own_ns = times.MeasuredPart(slice.start_ns, slice.end_ns());
    if (slice.parent != 0) children_ns[slice.parent] += own_ns;
    if (const auto children = children_ns.extract(slice.serial)) {
      own_ns -= children.mapped();
    }
    ns[{slice.kind, slice.name, track}] +=
        on_gpu ? own_ns : std::max<int64_t>(std::min(own_ns, slice.self_ns), 0);
  }

  const reader::NameTable& names;
  const JobTimes& times;
  // For each open scope, by Slice::serial: the time of its finished children.
  absl::flat_hash_map<uint64_t, int64_t> children_ns;
  // The kind, the name, and the thread or GPU.
  using Key = std::tuple<Slice::Kind, format::NameId, uint32_t>;
  absl::flat_hash_map<Key, int64_t> ns;
  std::set<uint32_t> threads;
  std::set<uint32_t> gpus;
};

// Computes the RunSize of one process, and merges those of the job.
class RunSizeAnalyzer final : public Slicer {
 public:
  explicit RunSizeAnalyzer(ProcessContext& context)
      : RunSizeAnalyzer(context, std::make_unique<SelfTimes>(context)) {}
  // The sink is a parameter because the base class needs it before any member
  // exists.
  RunSizeAnalyzer(ProcessContext& context, std::unique_ptr<SelfTimes> sink)
      : Slicer(context, 0, 0, *sink),
        times(context.Use<JobTimes>()),
        self_times_(std::move(sink)) {}

  void EndProcess(const reader::ProcessSummary& summary) override {
    std::map<std::pair<RunTimes::Key, uint32_t>, int64_t> by_track;
    for (const auto& [key, ns] : std::exchange(self_times_->ns, {})) {
      const auto& [kind, name, track] = key;
      by_track[{KeyOf(kind, name), track}] += ns;
    }
    for (const auto& [key, ns] : by_track) {
      size.self_ns[key.first] = std::max(size.self_ns[key.first], ns);
    }
    // A GPU that several processes share is counted by only one of them.
    size.gpus = absl::c_count_if(self_times_->gpus, [this](uint32_t device) {
      return context().Use<GpuSharing>().Reports(device);
    });
    size.threads = self_times_->threads.size();
    size.ranks = summary.process.world_size.value_or(0);
    ranks.insert(summary.process.rank.value_or(0));
  }

  void Merge(RunSizeAnalyzer& later) {
    for (const auto& [key, ns] : later.size.self_ns) {
      size.self_ns[key] = std::max(size.self_ns[key], ns);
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
  // Returns the key under which `gpuprof diff` would list the slice.
  [[nodiscard]] RunTimes::Key KeyOf(Slice::Kind kind,
                                    format::NameId name) const {
    // The kinds from kKernel on are GPU work. A CUDA graph counts as a kernel.
    if (kind >= Slice::kKernel) {
      return {kind == Slice::kCopy ? "copy" : "kernel", "", names()[name]};
    }
    const std::string domain = names().DomainOf(name);
    return {domain == format::kMpiDomain ? "call" : "scope", domain,
            std::string(WithoutStepNumber(names()[name]))};
  }

  std::unique_ptr<SelfTimes> self_times_;
};

}  // namespace

absl::StatusOr<RunSize> RunSize::Read(const reader::JobRequest& job,
                                      const Filter& filter) {
  AnalysisPass pass(job, filter);
  const auto result = pass.Add<RunSizeAnalyzer>();
  if (absl::Status status = pass.Run(); !status.ok()) return status;
  RunSizeAnalyzer& analyzer = *result;
  RunSize size = std::move(analyzer.size);
  size.warnings = pass.warnings();
  size.ranks = std::max<uint64_t>(size.ranks, analyzer.ranks.size());
  const std::vector<ProcessTimes>& processes = analyzer.times.processes();
  size.uses_mpi = absl::c_any_of(processes, [](const ProcessTimes& process) {
    return process.mpi_ns.has_value();
  });
  uint64_t openmp_threads = 0;
  for (const ProcessTimes& process : processes) {
    openmp_threads += process.threads;
    // In an MPI job, ignore processes without MPI, such as a launcher.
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

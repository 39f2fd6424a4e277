// The report `efficiency`: the parallel efficiency metrics of POP (Performance
// Optimisation and Productivity) for MPI and OpenMP, and those of the profiling
// tool TALP for GPUs. A row is one metric from 0 to 1, for the whole run or
// inside --scope. analysis/communication/pop.h computes them.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/communication/pop.h"
#include "analysis/graph/diagnosis.h"
#include "analysis/reports/all.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// Whether the process uses GPUs, but their work may be missing from the trace
// for over 1% of the time.
bool LacksGpuTime(const ProcessTimes& process) {
  return process.lacks_gpu_time && process.uses_gpus;
}

class Efficiency final : public JobReport {
 public:
  explicit Efficiency(ProcessContext& context)
      : JobReport(context),
        times_(context.Use<JobTimes>()),
        job_(context.Use<JobAnalysis>()) {}

  Table Finish() override {
    const std::string& scope = filter().scope;
    Table table = {.title = scope.empty()
                                ? "Efficiency"
                                : absl::StrCat("Efficiency inside ", scope),
                   .columns = {{"metric", Unit::kText, "Metric"},
                               {"value", Unit::kShare, "Value"},
                               {"elapsed_ns", Unit::kNs, "Elapsed"},
                               {"meaning", Unit::kText, "Cause of loss"}}};
    const std::vector<ProcessTimes>& job = times_.processes();
    int64_t elapsed_ns = 0;
    // The HTML page shows a metric's `meaning` after the words "lost when", so
    // it must fit that sentence.
    const auto add = [&](const char* metric, double value,
                         const char* meaning) {
      // The framework applies --name only to a Unit::kName column, which the
      // terminal would print last. So the filter is applied here.
      if (!absl::StrContains(metric, filter().name_part)) return;
      table.rows.push_back(
          {std::string(metric), value, elapsed_ns, std::string(meaning)});
    };
    const auto mpi = MpiEfficiency::Of(job);
    if (mpi) {
      elapsed_ns = mpi->elapsed_ns;
      add("parallel", mpi->parallel(), "load_balance x communication");
      add("load_balance", mpi->load_balance(),
          "some ranks have less work than others");
      add("communication", mpi->communication(),
          "even the busiest rank spends time in MPI");
      if (const std::optional<double> transfer = TransferEfficiency(*mpi)) {
        add("serialization", mpi->communication() / *transfer,
            "ranks wait for each other in turn");
        add("transfer", *transfer, "moving the data takes time");
      }
    }
    if (const auto hybrid = HybridEfficiency::Of(job)) {
      elapsed_ns = hybrid->elapsed_ns;
      if (mpi) {
        add("hybrid_parallel", hybrid->parallel, "parallel x openmp_parallel");
      }
      add("openmp_parallel", hybrid->openmp_parallel,
          "threads wait, or idle outside parallel regions");
    }
    const auto gpu = GpuEfficiency::Of(job);
    if (gpu) {
      elapsed_ns = gpu->elapsed_ns;
      add("gpu_parallel", gpu->parallel, "the product of the next three");
      add("gpu_load_balance", gpu->load_balance,
          "some GPUs have less to compute than others");
      add("gpu_communication", gpu->communication,
          "GPUs copy or communicate without computing");
      add("gpu_orchestration", gpu->orchestration,
          "even the busiest GPU has idle time");
      if (gpu->offload) {
        add("gpu_offload", *gpu->offload, "the host is in GPU API calls");
      }
    }
    // With at most one rank and one GPU, show the table only on request.
    table.is_redundant = (!mpi || mpi->ranks <= 1) && (!gpu || gpu->gpus <= 1);
    if (absl::c_any_of(job, LacksGpuTime)) {
      table.notes.emplace_back(
          "The GPU efficiencies are left out, because the end of some GPU work "
          "was not recorded.");
    }
    if (mpi && mpi->scaled) {
      table.notes.emplace_back(
          "Some traces cover only part of the run, so each rank's MPI share is "
          "extrapolated.");
    }
    if (mpi && mpi->ranks < mpi->world_size) {
      table.notes.push_back(absl::StrCat("The metrics cover ", mpi->ranks,
                                         " of the job's ", mpi->world_size,
                                         " ranks."));
    }
    // Ranks that --detail-ranks excludes store sums instead of individual
    // events. JobTimes leaves such a rank out if its sums would have to be
    // split, as by --from or --to, or between threads that were in MPI at once.
    if (times_.left_out() != 0) {
      table.warnings.push_back(
          absl::StrCat("the efficiencies leave out ",
                       Counted(times_.left_out(), "rank", "ranks"),
                       " whose totals cannot be limited to the chosen time, "
                       "or whose threads were in MPI at the same time"));
    } else if (job.empty() && !scope.empty()) {
      table.notes.emplace_back(
          "No scope has exactly that name; --report scopes lists the names.");
    }
    if (mpi && absl::c_any_of(job, std::mem_fn(&ProcessTimes::incomplete))) {
      table.warnings.emplace_back(
          "the efficiencies are too high, because dropped MPI calls count as "
          "useful time");
    }
    return table;
  }

 private:
  // Returns the run time on an ideal network / the real run time. The replay
  // covers the whole run, and so cannot be limited to --scope.
  std::optional<double> TransferEfficiency(const MpiEfficiency& mpi) {
    if (!filter().scope.empty() || mpi.scaled || mpi.max_useful_ns <= 0) {
      return std::nullopt;
    }
    const std::optional<int64_t> saving_ns = job_.diagnosis().network_saving_ns;
    if (!saving_ns) return std::nullopt;
    const double share =
        static_cast<double>(*saving_ns) / static_cast<double>(mpi.elapsed_ns);
    return std::min(std::max(1 - share, mpi.communication()), 1.0);
  }

  const JobTimes& times_;
  JobAnalysis& job_;
};

}  // namespace

const ReportKind kEfficiency = {
    "efficiency", "POP efficiency metrics for MPI, OpenMP and GPUs",
    FactoryOf<Efficiency>()};

}  // namespace gpuprof::analysis

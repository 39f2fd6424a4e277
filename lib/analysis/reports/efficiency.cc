// POP's metrics, for the run or for one scope.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "analysis/communication/pop.h"
#include "analysis/reports/all.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

bool LacksGpuTime(const ProcessTimes& process) {
  return process.lacks_gpu_time && process.uses_gpus;
}

class Efficiency final : public JobReport {
 public:
  explicit Efficiency(ProcessContext& context)
      : JobReport(context), times_(context.Use<JobTimes>()) {}

  Table Finish() override {
    const std::string& scope = filter().scope;
    Table table = {
        .title = scope.empty() ? "Efficiency"
                               : absl::StrCat("Efficiency inside ", scope),
        .columns = {{"metric", Unit::kText, "Metric"},
                    {"value", Unit::kShare, "Value"},
                    {"elapsed_ns", Unit::kNs, "Over"},
                    {"meaning", Unit::kText, "What is lost otherwise"}}};
    const std::vector<ProcessTimes>& job = times_.processes();
    int64_t elapsed_ns = 0;
    const auto add = [&](const char* metric, double value,
                         const char* meaning) {
      // A column of names would be shown last, so --name is applied here.
      if (!absl::StrContains(metric, filter().name_part)) return;
      table.rows.push_back(
          {std::string(metric), value, elapsed_ns, std::string(meaning)});
    };
    const auto mpi = MpiEfficiency::Of(job);
    if (mpi) {
      elapsed_ns = mpi->elapsed_ns;
      add("parallel", mpi->parallel(), "the product of the next two");
      add("load_balance", mpi->load_balance(),
          "some ranks have less to do than others");
      add("communication", mpi->communication(),
          "even the busiest rank is in MPI");
    }
    if (const auto hybrid = HybridEfficiency::Of(job)) {
      elapsed_ns = hybrid->elapsed_ns;
      if (mpi) {
        add("hybrid_parallel", hybrid->parallel,
            "parallel times openmp_parallel");
      }
      add("openmp_parallel", hybrid->of_openmp,
          "threads wait, or idle outside parallel regions");
    }
    const auto gpu = GpuEfficiency::Of(job);
    if (gpu) {
      elapsed_ns = gpu->elapsed_ns;
      add("gpu_parallel", gpu->parallel, "the product of the next three");
      add("gpu_load_balance", gpu->load_balance,
          "some GPUs have less to compute than others");
      add("gpu_communication", gpu->communication,
          "GPUs only copy, or only communicate");
      add("gpu_orchestration", gpu->orchestration,
          "even the busiest GPU idles");
      if (gpu->offload) {
        add("gpu_offload", *gpu->offload, "the host is in calls to the GPU");
      }
    }
    table.redundant = (!mpi || mpi->ranks <= 1) && (!gpu || gpu->gpus <= 1);
    if (absl::c_any_of(job, LacksGpuTime)) {
      table.notes.emplace_back(
          "The GPUs' efficiencies are left out, because some GPU work was not "
          "seen to end.");
    }
    if (mpi && mpi->scaled) {
      table.notes.emplace_back(
          "Some traces lack a stretch of time, so each rank counts by its "
          "share in MPI.");
    }
    if (mpi && mpi->ranks < mpi->ranks_of_job) {
      table.notes.push_back(absl::StrCat("These are ", mpi->ranks,
                                         " of the job's ", mpi->ranks_of_job,
                                         " ranks."));
    }
    if (times_.left_out() != 0) {
      table.warnings.push_back(
          absl::StrCat("the efficiencies leave out ",
                       Counted(times_.left_out(), "rank", "ranks"),
                       " whose totals do not tell of the chosen time"));
    } else if (job.empty() && !scope.empty()) {
      table.notes.emplace_back(
          "No scope has exactly that name; --report scopes lists them.");
    }
    if (mpi && absl::c_any_of(job, [](const ProcessTimes& one) {
          return one.incomplete;
        })) {
      table.warnings.emplace_back(
          "the efficiencies are too high, since dropped calls of MPI count as "
          "useful");
    }
    return table;
  }

 private:
  const JobTimes& times_;
};

}  // namespace

const ReportKind kEfficiency = {"efficiency",
                                "POP's metrics for MPI, OpenMP and GPUs",
                                FactoryOf<Efficiency>()};

}  // namespace gpuprof::analysis

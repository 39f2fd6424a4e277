// The findings on MPI, NCCL and OpenMP that are not about a late rank:
// small-messages, small-collectives, mpi-bound and idle-threads. It also
// estimates load-imbalance for ranks that record only totals.
//
// The rule itself counts only small messages and collectives. The rest comes
// from JobAnalysis (the waits for late ranks, and the replay on an ideal
// network) and JobTimes (each rank's time in and outside MPI, for the
// efficiencies). A finding with a count of zero is dropped.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/communication/pop.h"
#include "analysis/graph/diagnosis.h"
#include "analysis/rules/all.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using absl::StrCat;

// Up to these sizes, an operation's time is nearly all latency.
constexpr uint64_t kSmallMessageBytes = 1 << 10;
constexpr uint64_t kSmallCollectiveBytes = 64 << 10;
// Fewer small operations than this give no finding.
constexpr uint64_t kMinSmallOps = 100;
// The lowest efficiency that the POP (Performance Optimisation and
// Productivity) methodology considers acceptable.
constexpr double kMinEfficiency = 0.8;

class CommunicationRule final : public Rule {
 public:
  explicit CommunicationRule(ProcessContext& context)
      : Rule(context),
        job_(context.Use<JobAnalysis>()),
        times_(context.Use<JobTimes>()) {
    context.Use<CommCalls>().SubscribeToTransfers(
        [this](const Transfer& transfer) {
          const format::CommEvent& event = transfer.event;
          if (event.kind == format::CommEvent::Kind::kSend && !event.nccl &&
              event.bytes <= kSmallMessageBytes) {
            AddSmallOps(messages_, transfer.site.scope, transfer.count,
                        transfer.ns);
          }
        });
    context.Use<NcclOperations>().Subscribe(
        [this](const NcclOperation& operation) {
          if (operation.on_gpu &&
              operation.size().value_or(UINT64_MAX) <= kSmallCollectiveBytes &&
              WantsTime(operation.time_ns) && WantsDevice(operation.device)) {
            AddSmallOps(collectives_, operation.scope, 1,
                        operation.on_gpu->duration_ns);
          }
        });
  }

  void Merge(CommunicationRule& later) {
    AddByKey(messages_, later.messages_);
    AddByKey(collectives_, later.collectives_);
  }

  std::vector<Finding> Finish() override {
    const Tally small = ToTally(collectives_);
    std::vector<Finding> findings = {
        {"small-collectives", small,
         StrCat("NCCL ran ", Counted(small.count, "operation", "operations"),
                " of at most 64 KiB, whose time is nearly all latency."),
         "Batch the operations: pack small tensors into one buffer, or group "
         "the calls with ncclGroupStart and ncclGroupEnd. In PyTorch, increase "
         "DDP's bucket_cap_mb."}};
    const auto mpi = MpiEfficiency::Of(times_.processes());
    if (const auto hybrid = HybridEfficiency::Of(times_.processes())) {
      findings.push_back(IdleThreadsFinding(*hybrid));
    }
    // A finding's share is its cost / `whole_ns`. For the findings from here
    // on, `whole_ns` is the ranks' total time.
    const size_t first = findings.size();
    if (!mpi) return findings;
    AddMpiFindings(*mpi, findings);
    for (size_t i = first; i < findings.size(); ++i) {
      findings[i].whole_ns = WideInt{mpi->elapsed_ns} * mpi->ranks;
    }
    return findings;
  }

 private:
  // The small operations in one scope. Each is assumed to cost as much as the
  // fastest, because the slower ones may include waiting for another rank.
  struct SmallOps {
    SmallOps& operator+=(const SmallOps& other) {
      count += other.count;
      min_ns = std::min(min_ns, other.min_ns);
      return *this;
    }

    uint64_t count = 0;
    int64_t min_ns = INT64_MAX;
  };
  using SmallOpsByScope = absl::flat_hash_map<format::NameId, SmallOps>;

  // Adds `count` operations that took `ns` together, if their time is known.
  static void AddSmallOps(SmallOpsByScope& by_scope, format::NameId scope,
                          uint64_t count, std::optional<int64_t> ns) {
    if (ns && count != 0) {
      by_scope[scope] += {count, *ns / static_cast<int64_t>(count)};
    }
  }

  // Returns a Tally, a finding's count and its cost by scope, where cost =
  // count x fastest time. Returns an empty tally if there are too few
  // operations to report.
  static Tally ToTally(const SmallOpsByScope& by_scope) {
    Tally tally;
    for (const auto& [scope, small] : by_scope) {
      tally.Add({scope}, WideInt{small.min_ns} * small.count, small.count);
    }
    return tally.count < kMinSmallOps ? Tally() : tally;
  }

  // Reports OpenMP threads that wait or idle, if the OpenMP efficiency is too
  // low. Cost = threads x elapsed time x the share of the time that OpenMP
  // loses. `hybrid.parallel` is the efficiency of MPI and OpenMP together, and
  // `openmp_parallel` that of OpenMP alone.
  static Finding IdleThreadsFinding(const HybridEfficiency& hybrid) {
    const auto thread_ns = static_cast<double>(hybrid.elapsed_ns) *
                           static_cast<double>(hybrid.threads);
    // `parallel` / `openmp_parallel` is the efficiency that the job would have
    // with perfect OpenMP efficiency. Its excess over the actual efficiency is
    // the share of the time that OpenMP loses.
    const double lost_share =
        hybrid.openmp_parallel > 0
            ? hybrid.parallel / hybrid.openmp_parallel - hybrid.parallel
            : 0;
    return {
        .rule = "idle-threads",
        .tally = {.count = hybrid.openmp_parallel < kMinEfficiency
                               ? hybrid.threads
                               : 0,
                  .cost_ns = NearestInt(lost_share * thread_ns)},
        .evidence = StrCat("OpenMP efficiency is ",
                           Readable(hybrid.openmp_parallel, Unit::kShare),
                           ": threads wait at barriers, or are idle outside "
                           "parallel regions."),
        .remedy =
            "--report openmp shows where the threads wait. Parallelize the "
            "serial parts, balance the loops with schedule(dynamic), or use "
            "more ranks with fewer threads each.",
        .whole_ns = NearestInt(thread_ns)};
  }

  // Ranks that --detail-ranks excludes record only totals. Their waits for
  // other ranks are not recorded, but their imbalance can still be estimated as
  // ranks x (max(U) - mean(U)), where U is a rank's time outside MPI.
  static Finding EstimatedImbalance(const MpiEfficiency& mpi) {
    const double excess_ns =
        static_cast<double>(mpi.max_useful_ns) - mpi.mean_useful_ns;
    return {.rule = "load-imbalance",
            .tally = {.count = 1,
                      .cost_ns = NearestInt(excess_ns *
                                            static_cast<double>(mpi.ranks))},
            .evidence = StrCat("Rank ", mpi.busiest_rank.value_or(0),
                               " has the most work: ", Time(mpi.max_useful_ns),
                               " outside MPI, against a mean of ",
                               Time(NearestInt(mpi.mean_useful_ns)), "."),
            .remedy =
                "Divide the work evenly among the ranks. --report scopes-ranks "
                "compares them.",
            .rank = mpi.busiest_rank};
  }

  // Adds the findings small-messages and mpi-bound. If some ranks recorded only
  // totals, it also adds an estimated load-imbalance. The waits that were
  // measured are reported by late_ranks.cc.
  void AddMpiFindings(const MpiEfficiency& mpi,
                      std::vector<Finding>& findings) {
    WideInt waited_ns = 0;
    for (const JobDelays::Process& process : job_.delays().processes) {
      for (size_t i = 0; i < kReportedWaitKinds; ++i) {
        if (i != static_cast<size_t>(WaitKind::kNcclKernel)) {
          waited_ns += process.waited_ns[i];
        }
      }
    }
    if (job_.graph().links().matched_ranks.size() < mpi.ranks) {
      const Finding imbalance = EstimatedImbalance(mpi);
      if (imbalance.tally.cost_ns > waited_ns) {
        waited_ns = imbalance.tally.cost_ns;
        findings.push_back(imbalance);
      }
    }
    const Tally small = ToTally(messages_);
    findings.push_back(
        {"small-messages", small,
         StrCat("The ranks sent ", Counted(small.count, "message", "messages"),
                " of at most 1 KiB, whose time is nearly all overhead."),
         "Pack the data for each destination rank into one message. --report "
         "mpi-sizes lists the message sizes."});
    const WideInt unexplained_ns =
        std::max<WideInt>(mpi.total_mpi_ns - waited_ns - small.cost_ns, 0);
    // communication() is the busiest rank's share of time outside MPI. It is
    // used only if all ranks were read, since a missing one might be busier.
    bool is_bound =
        mpi.communication() < kMinEfficiency && mpi.ranks == mpi.world_size;
    // If the job could be replayed on an ideal network, that must also save a
    // large share of the time. No ranks may share a core, because a rank that
    // is descheduled inside MPI looks like a slow network.
    const JobDiagnosis& diagnosis = job_.diagnosis();
    if (diagnosis.network_saving_ns) {
      is_bound &=
          diagnosis.shared_cores.empty() &&
          static_cast<double>(*diagnosis.network_saving_ns) >=
              (1 - kMinEfficiency) * static_cast<double>(mpi.elapsed_ns);
    }
    findings.push_back(
        {"mpi-bound",
         {.count = is_bound ? mpi.ranks : 0, .cost_ns = unexplained_ns},
         StrCat("Even the busiest rank is outside MPI for only ",
                Readable(mpi.communication(), Unit::kShare),
                " of the time. The ranks spent ", Time(mpi.total_mpi_ns),
                " in MPI, of which ", Time(unexplained_ns),
                " was not spent waiting for a late rank."),
         "Send less data, overlap communication with computation, or use fewer "
         "ranks. --report mpi lists the calls, and --report matrix-nodes the "
         "traffic between nodes."});
    findings.back().saving_ns = diagnosis.network_saving_ns;
  }

  JobAnalysis& job_;
  const JobTimes& times_;
  SmallOpsByScope messages_;
  SmallOpsByScope collectives_;
};

}  // namespace

const RuleKind kCommunicationRule = {FactoryOf<CommunicationRule>()};

}  // namespace gpuprof::analysis

// Ranks that wait for each other, or spend their time in MPI or NCCL.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/communication/hang_detector.h"
#include "analysis/communication/pop.h"
#include "analysis/communication/wait_states.h"
#include "analysis/rules/all.h"
#include "analysis/rules/wait_findings.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// Below these, an operation's time is nearly all latency.
constexpr uint64_t kSmallMessageBytes = 1 << 10;
constexpr uint64_t kSmallCollectiveBytes = 64 << 10;
constexpr uint64_t kManySmall = 100;
// What POP calls acceptable.
constexpr double kAcceptable = 0.8;

class CommunicationRule final : public Rule {
 public:
  explicit CommunicationRule(ProcessContext& context)
      : Rule(context),
        waits_(context.Use<WaitStates>()),
        times_(context.Use<JobTimes>()),
        standings_(context.Use<HangDetector>()) {
    context.Use<CommCalls>().SubscribeToTransfers(
        [this](const Transfer& transfer) {
          const format::CommEvent& exchange = transfer.exchange;
          if (exchange.kind != format::CommEvent::Kind::kSend ||
              exchange.nccl || exchange.bytes > kSmallMessageBytes) {
            return;
          }
          NoteSmall(messages_, transfer.site.scope, transfer.count,
                    transfer.ns);
        });
    context.Use<NcclOperations>().Subscribe(
        [this](const NcclOperation& operation) {
          if (operation.on_gpu &&
              operation.size().value_or(UINT64_MAX) <= kSmallCollectiveBytes &&
              WantsTime(operation.time_ns) && WantsDevice(operation.device)) {
            NoteSmall(collectives_, operation.scope, 1,
                      operation.on_gpu->duration_ns);
          }
        });
  }

  void Merge(CommunicationRule& later) {
    AddByKey(messages_, later.messages_);
    AddByKey(collectives_, later.collectives_);
  }

  std::vector<Finding> Finish() override {
    const Tally small = TallyOf(collectives_);
    std::vector<Finding> findings = {
        {"small-collectives", small,
         absl::StrCat("NCCL ran ",
                      Counted(small.count, "operation", "operations"),
                      " of at most 64 KiB, whose time is nearly all latency."),
         "Join them: put small tensors into one buffer, or call them between "
         "ncclGroupStart and ncclGroupEnd. In PyTorch, raise bucket_cap_mb."}};
    const auto mpi = MpiEfficiency::Of(times_.processes());
    if (const auto hybrid = HybridEfficiency::Of(times_.processes())) {
      findings.push_back(IdleThreads(*hybrid));
    }
    const size_t first = findings.size();
    findings.push_back(Hang());
    if (!mpi) return findings;
    AddOfMpi(*mpi, findings);
    for (size_t i = first; i < findings.size(); ++i) {
      findings[i].whole_ns = WideInt{mpi->elapsed_ns} * mpi->ranks;
    }
    return findings;
  }

  std::vector<std::string> Warnings() override { return waits_.Get().warnings; }

 private:
  // Each costs as much as the quickest, since the others may include waiting.
  struct Small {
    Small& operator+=(const Small& other) {
      count += other.count;
      least_ns = std::min(least_ns, other.least_ns);
      return *this;
    }

    uint64_t count = 0;
    int64_t least_ns = INT64_MAX;
  };
  using Smalls = absl::flat_hash_map<format::NameId, Small>;  // By scope.

  static void NoteSmall(Smalls& smalls, format::NameId scope, uint64_t count,
                        std::optional<int64_t> ns) {
    if (ns && count != 0) {
      smalls[scope] += {count, *ns / static_cast<int64_t>(count)};
    }
  }

  static Tally TallyOf(const Smalls& smalls) {
    Tally tally;
    for (const auto& [scope, small] : smalls) {
      tally.Add({scope}, WideInt{small.least_ns} * small.count, small.count);
    }
    return tally.count < kManySmall ? Tally() : tally;
  }

  [[nodiscard]] Finding Hang() const {
    const HangDetector::Verdict verdict = standings_.Judge();
    Tally tally = {.count = verdict.awaited.size(),
                   .cost_ns = verdict.waited_ns};
    for (const HangDetector::Rank& rank : standings_.ranks()) {
      if (!verdict.awaited.contains(rank.process.rank.value_or(0))) continue;
      for (const HangDetector::Thread& thread : rank.threads) {
        ++tally.by_site[{.scope = thread.site.scope, .call = thread.site.call}];
      }
    }
    return {.rule = "hang",
            .tally = tally,
            .evidence = absl::StrCat("The job did not end by itself. ",
                                     absl::StrJoin(verdict.sentences, " ")),
            .remedy =
                "See with --report hang where the awaited ranks stood. All "
                "members must call the same collectives in the same order. A "
                "job that was merely cut off looks alike.",
            .whatever_it_costs = true,
            .comes_first = true};
  }

  static Finding IdleThreads(const HybridEfficiency& hybrid) {
    const auto whole = static_cast<double>(hybrid.elapsed_ns) *
                       static_cast<double>(hybrid.threads);
    const double lost =
        hybrid.of_openmp > 0
            ? hybrid.parallel / hybrid.of_openmp - hybrid.parallel
            : 0;
    return {
        .rule = "idle-threads",
        .tally = {.count = hybrid.of_openmp < kAcceptable ? hybrid.threads : 0,
                  .cost_ns = NearestInt(lost * whole)},
        .evidence = absl::StrCat(
            "OpenMP's efficiency is ", Readable(hybrid.of_openmp, Unit::kShare),
            ": threads wait at barriers, or idle outside parallel regions."),
        .remedy =
            "See with --report openmp where they wait. Parallelise the serial "
            "parts, even out the loops with schedule(dynamic), or take more "
            "ranks of fewer threads.",
        .whole_ns = NearestInt(whole)};
  }

  void AddOfMpi(const MpiEfficiency& mpi, std::vector<Finding>& findings) {
    const size_t first = findings.size();
    findings.push_back(
        FindingOfWaits(waits_.Get(), WaitStates::kLateSender, "late-sender",
                       " for messages that were not yet sent",
                       "Send earlier, before work that does not feed the "
                       "message; or post the receive with MPI_Irecv and "
                       "compute meanwhile. --report waits has each sender."));
    findings.push_back(
        FindingOfWaits(waits_.Get(), WaitStates::kLateReceiver, "late-receiver",
                       " to send, for receives that were not yet posted",
                       "Post receives early, with MPI_Irecv; or send with "
                       "MPI_Isend and compute meanwhile."));
    findings.push_back(FindingOfWaits(
        waits_.Get(), WaitStates::kCollective, "load-imbalance",
        " in collectives for the last rank to come",
        "Give the late ranks less of that work, or check their CPU binding and "
        "their node. --report waits has each rank and scope."));
    // Ranks that kept only totals have no waits, and yet show an imbalance.
    const WideInt imbalance_ns = NearestInt(
        (static_cast<double>(mpi.most_useful_ns) - mpi.mean_useful_ns) *
        static_cast<double>(mpi.ranks));
    const bool waits_are_known = waits_.Get().waited_ns.size() >= mpi.ranks;
    if (!waits_are_known && imbalance_ns > findings.back().tally.cost_ns) {
      findings.back().tally = {.count = 1, .cost_ns = imbalance_ns};
      findings.back().rank = mpi.busiest_rank;
      findings.back().evidence =
          absl::StrCat("Rank ", mpi.busiest_rank.value_or(0),
                       " has the most to do: ", Time(mpi.most_useful_ns),
                       " outside MPI, against a mean of ",
                       Time(NearestInt(mpi.mean_useful_ns)), ".");
    }
    const Tally small = TallyOf(messages_);
    findings.push_back(
        {"small-messages", small,
         absl::StrCat("The ranks sent ",
                      Counted(small.count, "message", "messages"),
                      " of at most 1 KiB, whose time is nearly all overhead."),
         "Pack what goes to one rank into one message. --report mpi-sizes has "
         "the sizes."});
    WideInt rest_ns = mpi.all_mpi_ns;
    for (size_t i = first; i < findings.size(); ++i) {
      rest_ns -= findings[i].tally.cost_ns;
    }
    findings.push_back(
        {"mpi-bound",
         {.count =
              mpi.communication() < kAcceptable && mpi.ranks == mpi.ranks_of_job
                  ? mpi.ranks
                  : 0,
          .cost_ns = std::max<WideInt>(rest_ns, 0)},
         absl::StrCat("Even the busiest rank is outside MPI for only ",
                      Readable(mpi.communication(), Unit::kShare),
                      " of the time. The ranks spent ", Time(mpi.all_mpi_ns),
                      " in MPI, and no other finding explains ",
                      Time(std::max<WideInt>(rest_ns, 0)), " of it."),
         "Send less, overlap it with computing, or take fewer ranks. --report "
         "mpi has the calls, and matrix-nodes what crosses the network."});
  }

  WaitStates& waits_;
  const JobTimes& times_;
  const HangDetector& standings_;
  Smalls messages_;
  Smalls collectives_;
};

}  // namespace

const RuleKind kCommunicationRule = {FactoryOf<CommunicationRule>()};

}  // namespace gpuprof::analysis

#include "analysis/communication/wait_states.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using Cause = WaitStates::Cause;
using Kind = WaitStates::Kind;
using Endpoints = absl::Span<const Endpoint>;

// How far the hosts' wall clocks may differ. This is the tolerance for matching
// NCCL kernels that have no recorded sequence number.
constexpr int64_t kWallClockErrorNs = 1'000'000;

// One wait of `rank`, in the call that ended at `call_end_ns`.
struct Wait {
  // Groups the waits by call, with the longest wait of each call first.
  bool operator<(const Wait& other) const {
    return std::tie(rank, call_end_ns, other.ns, cause.kind, cause.rank) <
           std::tie(other.rank, other.call_end_ns, ns, other.cause.kind,
                    other.cause.rank);
  }

  uint32_t rank;
  int64_t call_end_ns;
  int64_t ns;
  Cause cause;
};

// Adds the waits of each match, a message or collective whose ranks' calls
// MessageMatcher has grouped, to a WaitStates::Result.
class WaitFinder {
 public:
  WaitFinder(const MessageMatcher& matcher, const Clocks& clocks,
             WaitStates::Result& result)
      : matcher_(matcher), clocks_(clocks), result_(result) {}

  // Takes the endpoints of one operation, that is, each rank's part in it. A
  // message without both a send and a receive or probe is unmatched.
  void OnMatch(Endpoints endpoints) {
    const Endpoint::Role role = endpoints.front().role;
    uses_mpi_ |= role != Endpoint::kNccl;
    if (endpoints.size() > 1 && role != Endpoint::kNccl) MarkMatched(endpoints);
    if (role == Endpoint::kNccl) {
      OnNcclMatch(endpoints);
    } else if (role == Endpoint::kCollective) {
      OnCollective(endpoints);
    } else if (role != Endpoint::kSend || endpoints.size() == 1) {
      unmatched_ += std::ranges::count(endpoints, true, &Endpoint::is_selected);
    } else {
      for (const Endpoint& endpoint : endpoints.subspan(1)) {
        OnMessage(endpoints.front(), endpoint);
      }
    }
  }

  // Counts the longest wait of each call that waited for several operations,
  // and adds the warnings.
  absl::Status Finish() {
    std::optional<std::pair<uint32_t, int64_t>> call;
    shared_waits_.ForEach([&](const Wait& wait) {
      const std::pair key(wait.rank, wait.call_end_ns);
      if (std::exchange(call, key) != key) Count(wait);
    });
    const auto warn = [this](uint64_t count, const char* one, const char* many,
                             const char* rest) {
      if (count != 0) {
        result_.warnings.push_back(Counted(count, one, many) + rest);
      }
    };
    warn(unmatched_, "send or receive has", "sends and receives have",
         " no partner among the records, so no wait time is computed");
    warn(incomplete_, "collective lacks", "collectives lack",
         " some ranks' records, so the true waits may be longer");
    warn(unmatched_kernels_, "NCCL kernel", "NCCL kernels",
         " could not be matched with kernels of other ranks");
    if (matched_by_order_) {
      result_.notes.emplace_back(
          "NCCL kernels with no known communicator are matched by order, where "
          "all ranks ran the same operation at the same time.");
    }
    return shared_waits_.status();
  }

  [[nodiscard]] bool uses_mpi() const { return uses_mpi_; }

 private:
  // Returns when the operation was posted, on the reference clock.
  [[nodiscard]] int64_t PostTime(const Endpoint& endpoint) const {
    return clocks_.Corrected(endpoint.rank, endpoint.posted_ns);
  }

  // Lists these ranks in the result, even if they never waited.
  void MarkMatched(Endpoints endpoints) {
    for (const Endpoint& endpoint : endpoints) {
      if (matched_ranks_.insert(endpoint.rank).second) {
        result_.waited_ns.try_emplace(endpoint.rank);
      }
    }
  }

  void Count(const Wait& wait) {
    WaitStates::Sum& sum = result_.by_cause[wait.cause];
    ++sum.count;
    sum.ns += wait.ns;
    result_.waited_ns[wait.rank][wait.cause.kind] += wait.ns;
  }

  // Records that `waiting` lost `ns` because of `late`, unless --from, --to or
  // --device excludes the waiting call.
  void AddWait(const Endpoint& waiting, const Endpoint& late, Kind kind,
               int64_t ns) {
    if (ns <= 0 || !waiting.is_selected) return;
    Wait wait = {waiting.rank, waiting.to_ns, ns, {kind, late.rank, late.site}};
    // If both ranks called from the same site, blame the scope in which the
    // late rank lost the most time against the waiting rank.
    if (waiting.site.call == late.site.call &&
        waiting.site.scope == late.site.scope) {
      wait.cause.site.busy_scope = late.scopes_before.LargestExcessOver(
          waiting.scopes_before, late.site.busy_scope);
    }
    // A call such as MPI_Waitall waits for several operations at once, so only
    // its longest wait counts. Finish() picks that wait.
    if (waiting.shares_call) {
      shared_waits_.Add(wait);
    } else {
      Count(wait);
    }
  }

  // Adds the time for which the call of `waiting` waited for `late`:
  //   min(post time of `late`, end of the call) - start of the call
  void CheckWait(const Endpoint& waiting, const Endpoint& late, Kind kind) {
    if (waiting.from_ns == Endpoint::kUnknown ||
        late.posted_ns == Endpoint::kUnknown || waiting.rank == late.rank) {
      return;
    }
    const int64_t ns =
        PostTime(late) - clocks_.Corrected(waiting.rank, waiting.from_ns);
    // A send that returned before the receive was posted was buffered, and did
    // not wait.
    if (kind == Kind::kLateReceiver && ns > waiting.call_ns()) return;
    AddWait(waiting, late, kind, std::min(ns, waiting.call_ns()));
  }

  void OnMessage(const Endpoint& send, const Endpoint& other) {
    CheckWait(other, send, Kind::kLateSender);
    if (other.role != Endpoint::kReceive) return;
    CheckWait(send, other, Kind::kLateReceiver);
  }

  void OnCollective(Endpoints endpoints) {
    const Collective collective = endpoints.front().collective;
    // MPI_Init and MPI_Finalize are not part of the program's work. For a
    // neighborhood collective or one of unknown kind, it is not known which
    // ranks depend on which.
    if (collective == Collective::kInit ||
        collective == Collective::kFinalize ||
        collective == Collective::kUnknown ||
        collective == Collective::kNeighbours) {
      return;
    }
    if (endpoints.size() < endpoints.front().members) ++incomplete_;
    const Endpoint* latest = &endpoints.front();
    const Endpoint* root = nullptr;
    for (const Endpoint& endpoint : endpoints) {
      // In a scan, a member waits only for the members before it.
      if (collective == Collective::kScan) {
        CheckWait(endpoint, *latest, Kind::kCollective);
      }
      if (PostTime(endpoint) > PostTime(*latest)) latest = &endpoint;
      if (endpoint.is_root) root = &endpoint;
    }
    if (collective == Collective::kScan) return;
    const bool to_root =
        collective == Collective::kReduce || collective == Collective::kGather;
    const bool from_root = collective == Collective::kBroadcast ||
                           collective == Collective::kScatter;
    // In a one-to-all collective the members wait for the root. In an
    // all-to-one only the root waits, and in the others all do, for the last
    // member to enter.
    const Endpoint* late = from_root ? root : latest;
    for (const Endpoint& endpoint : endpoints) {
      if (late != nullptr && (endpoint.is_root || !to_root)) {
        CheckWait(endpoint, *late, Kind::kCollective);
      }
    }
  }

  // Checks NCCL kernels that were matched only by their order. They must have
  // the same name and overlap in time, and their ranks must have run equally
  // many. Without a communicator, every rank must take part.
  [[nodiscard]] bool IsPlausibleMatch(Endpoints endpoints) const {
    const Endpoint& first = endpoints.front();
    const auto count_of = [&](const Endpoint& endpoint) -> uint64_t {
      const auto& counts = matcher_.ranks().at(endpoint.rank).nccl_counts;
      const auto found = counts.find(endpoint.communicator);
      return found == counts.end() ? 0 : found->second;
    };
    int64_t last_start_ns = INT64_MIN;
    int64_t first_end_ns = INT64_MAX;
    for (const Endpoint& endpoint : endpoints) {
      if (endpoint.site.call != first.site.call || count_of(endpoint) == 0 ||
          count_of(endpoint) != count_of(first)) {
        return false;
      }
      last_start_ns = std::max(last_start_ns, PostTime(endpoint));
      first_end_ns = std::min(first_end_ns,
                              clocks_.Corrected(endpoint.rank, endpoint.to_ns));
    }
    return last_start_ns - first_end_ns <= kWallClockErrorNs &&
           (first.communicator != 0 ||
            endpoints.size() == matcher_.ranks().size());
  }

  // The kernels of an NCCL collective end together, so the shortest kernel is
  // the last to start. This needs no synchronized clocks.
  void OnNcclMatch(Endpoints endpoints) {
    const Endpoint& first = endpoints.front();
    if (endpoints.size() == 1 ||
        (first.is_inferred && !IsPlausibleMatch(endpoints))) {
      if (first.members != 1) unmatched_kernels_ += endpoints.size();
      return;
    }
    MarkMatched(endpoints);
    matched_by_order_ |= first.communicator == 0;
    if (first.members != format::kNoId && endpoints.size() < first.members) {
      ++incomplete_;
    }
    const Endpoint& late =
        *std::ranges::min_element(endpoints, {}, &Endpoint::call_ns);
    for (const Endpoint& endpoint : endpoints) {
      AddWait(endpoint, late, Kind::kNccl, endpoint.call_ns() - late.call_ns());
    }
  }

  const MessageMatcher& matcher_;
  const Clocks& clocks_;
  WaitStates::Result& result_;
  ExternalSorter<Wait> shared_waits_;  // In calls with several events.
  absl::flat_hash_set<uint32_t> matched_ranks_;
  uint64_t unmatched_ = 0;   // Sends and receives without a partner.
  uint64_t incomplete_ = 0;  // Collectives that lack some members.
  uint64_t unmatched_kernels_ = 0;
  bool matched_by_order_ = false;
  bool uses_mpi_ = false;
};

}  // namespace

const WaitStates::Result& WaitStates::Get() {
  if (result_) return *result_;
  Result& result = result_.emplace();
  absl::Status status = matcher_.status();
  if (status.ok() && matcher_.ranks().size() > 1) {
    Clocks clocks(matcher_);
    WaitFinder finder(matcher_, clocks, result);
    matcher_.ForEachMatch([&](Endpoints match) { finder.OnMatch(match); });
    status = finder.Finish();
    status.Update(clocks.status());
    status.Update(matcher_.status());
    if (finder.uses_mpi()) {
      result.notes.push_back(clocks.Summary());
      absl::c_copy(clocks.Warnings(), std::back_inserter(result.warnings));
      result.clocks = std::move(clocks);
    }
  }
  if (matcher_.ranks().empty()) {
    result.notes.emplace_back(
        "No MPI or NCCL calls were recorded. For MPI, link gpuprof::mpi or use "
        "gpuprof run. Ranks that keep only totals do not record single calls.");
  } else if (matcher_.ranks().size() == 1) {
    result.notes.emplace_back("Wait states need traces of at least two ranks.");
  }
  if (!status.ok()) {
    result = {.warnings = {absl::StrCat("wait states cannot be computed: ",
                                        status.message())}};
  }
  return result;
}

}  // namespace gpuprof::analysis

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
using Sides = absl::Span<const Endpoint>;

// How far the hosts' times of day may be apart, for kernels that no number
// pairs.
constexpr int64_t kWallClockErrorNs = 1'000'000;

struct Wait {
  // A call's longest comes first.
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

class Finder {
 public:
  Finder(const MessageMatcher& ledger, const Clocks& clocks, WaitStates::Found& found)
      : ledger_(ledger), clocks_(clocks), found_(found) {}

  void Meet(Sides sides) {
    const Endpoint::Role role = sides.front().role;
    uses_mpi_ |= role != Endpoint::kNccl;
    if (sides.size() > 1 && role != Endpoint::kNccl) NotePaired(sides);
    if (role == Endpoint::kNccl) {
      MeetOnGpus(sides);
    } else if (role == Endpoint::kCollective) {
      MeetInCollective(sides);
    } else if (role != Endpoint::kSend || sides.size() == 1) {
      lone_sides_ += absl::c_count_if(
          sides, [](const Endpoint& side) { return side.in_chosen_time; });
    } else {
      for (const Endpoint& side : sides.subspan(1)) {
        MeetInMessage(sides.front(), side);
      }
    }
  }

  absl::Status Finish() {
    std::optional<std::pair<uint32_t, int64_t>> call;
    shared_.ForEach([&](const Wait& wait) {
      const std::pair own(wait.rank, wait.call_end_ns);
      if (std::exchange(call, own) != own) Count(wait);
    });
    const auto warn = [this](uint64_t count, const char* one, const char* many,
                             const char* rest) {
      if (count != 0) {
        found_.warnings.push_back(Counted(count, one, many) + rest);
      }
    };
    warn(lone_sides_, "send or receive has", "sends and receives have",
         " no partner on record, and so no wait");
    warn(partial_, "collective lacks", "collectives lack",
         " some ranks' records, so the waits there may be longer");
    warn(unpaired_kernels_, "NCCL kernel", "NCCL kernels",
         " could not be paired with other ranks'");
    if (guessed_) {
      found_.notes.emplace_back(
          "NCCL kernels that name no communicator are paired in their order, "
          "where all ranks ran the same at the same time.");
    }
    return shared_.status();
  }

  [[nodiscard]] bool uses_mpi() const { return uses_mpi_; }

 private:
  [[nodiscard]] int64_t Posted(const Endpoint& side) const {
    return clocks_.Corrected(side.rank, side.posted_ns);
  }

  // The waits of other ranks are not known to be zero.
  void NotePaired(Sides sides) {
    for (const Endpoint& side : sides) {
      if (paired_.insert(side.rank).second) {
        found_.waited_ns.try_emplace(side.rank);
      }
    }
  }

  void Count(const Wait& wait) {
    WaitStates::Sum& sum = found_.by_cause[wait.cause];
    ++sum.count;
    sum.ns += wait.ns;
    found_.waited_ns[wait.rank][wait.cause.kind] += wait.ns;
  }

  void Charge(const Endpoint& waiting, const Endpoint& late, Kind kind, int64_t ns) {
    if (ns <= 0 || !waiting.in_chosen_time) return;
    Wait wait = {waiting.rank, waiting.to_ns, ns, {kind, late.rank, late.site}};
    // Ranks that come from the same place differ where the late one lost time.
    if (waiting.site.call == late.site.call &&
        waiting.site.scope == late.site.scope) {
      wait.cause.site.busy_scope =
          late.before.ExcessOver(waiting.before, late.site.busy_scope);
    }
    // A call that waits for several waits only once.
    if (waiting.shares_its_call) {
      shared_.Add(wait);
    } else {
      Count(wait);
    }
  }

  void WaitFor(const Endpoint& waiting, const Endpoint& late, Kind kind) {
    if (waiting.from_ns == Endpoint::kUnknown || late.posted_ns == Endpoint::kUnknown ||
        waiting.rank == late.rank) {
      return;
    }
    const int64_t ns =
        Posted(late) - clocks_.Corrected(waiting.rank, waiting.from_ns);
    const int64_t call_ns = waiting.to_ns - waiting.from_ns;
    // A send that returned first was buffered, and waited for nobody.
    if (kind == Kind::kLateReceiver && ns > call_ns) return;
    Charge(waiting, late, kind, std::min(ns, call_ns));
  }

  void MeetInMessage(const Endpoint& send, const Endpoint& other) {
    WaitFor(other, send, Kind::kLateSender);
    if (other.role == Endpoint::kReceive) WaitFor(send, other, Kind::kLateReceiver);
  }

  void MeetInCollective(Sides sides) {
    const Collective collective = sides.front().collective;
    // Neither is a part of the program's work.
    if (collective == Collective::kInit ||
        collective == Collective::kFinalize ||
        collective == Collective::kUnknown ||
        collective == Collective::kNeighbours) {
      return;
    }
    if (sides.size() < sides.front().members) ++partial_;
    const Endpoint* latest = &sides.front();
    const Endpoint* root = nullptr;
    for (const Endpoint& side : sides) {
      if (collective == Collective::kScan) {
        WaitFor(side, *latest, Kind::kCollective);
      }
      if (Posted(side) > Posted(*latest)) latest = &side;
      if (side.is_root) root = &side;
    }
    if (collective == Collective::kScan) return;
    const bool to_root =
        collective == Collective::kReduce || collective == Collective::kGather;
    const bool from_root = collective == Collective::kBroadcast ||
                           collective == Collective::kScatter;
    const Endpoint* late = from_root ? root : latest;
    for (const Endpoint& side : sides) {
      if (late != nullptr && (side.is_root || !to_root)) {
        WaitFor(side, *late, Kind::kCollective);
      }
    }
  }

  [[nodiscard]] bool AreAlike(Sides sides) const {
    const Endpoint& first = sides.front();
    const auto count_of = [&](const Endpoint& side) -> uint64_t {
      const auto& counts = ledger_.ranks().at(side.rank).nccl_counts;
      const auto found = counts.find(side.communicator);
      return found == counts.end() ? 0 : found->second;
    };
    int64_t last_start_ns = INT64_MIN;
    int64_t first_end_ns = INT64_MAX;
    for (const Endpoint& side : sides) {
      if (side.site.call != first.site.call || count_of(side) == 0 ||
          count_of(side) != count_of(first)) {
        return false;
      }
      last_start_ns = std::max(last_start_ns, Posted(side));
      first_end_ns =
          std::min(first_end_ns, clocks_.Corrected(side.rank, side.to_ns));
    }
    return last_start_ns - first_end_ns <= kWallClockErrorNs &&
           (first.communicator != 0 || sides.size() == ledger_.ranks().size());
  }

  // Its kernels end together, so the last to arrive is in it the least. That
  // needs no clock.
  void MeetOnGpus(Sides sides) {
    const Endpoint& first = sides.front();
    if (sides.size() == 1 || (first.numbered_here && !AreAlike(sides))) {
      if (first.members != 1) unpaired_kernels_ += sides.size();
      return;
    }
    NotePaired(sides);
    guessed_ |= first.communicator == 0;
    if (first.members != format::kNoId && sides.size() < first.members) {
      ++partial_;
    }
    const auto length = [](const Endpoint& side) {
      return side.to_ns - side.from_ns;
    };
    const Endpoint& late = *absl::c_min_element(
        sides,
        [&](const Endpoint& a, const Endpoint& b) { return length(a) < length(b); });
    for (const Endpoint& side : sides) {
      Charge(side, late, Kind::kNccl, length(side) - length(late));
    }
  }

  const MessageMatcher& ledger_;
  const Clocks& clocks_;
  WaitStates::Found& found_;
  ExternalSorter<Wait> shared_;
  absl::flat_hash_set<uint32_t> paired_;
  uint64_t lone_sides_ = 0;
  uint64_t partial_ = 0;
  uint64_t unpaired_kernels_ = 0;
  bool guessed_ = false;
  bool uses_mpi_ = false;
};

}  // namespace

const WaitStates::Found& WaitStates::Get() {
  if (found_) return *found_;
  Found& found = found_.emplace();
  absl::Status status = ledger_.status();
  if (status.ok() && ledger_.ranks().size() > 1) {
    Clocks clocks(ledger_);
    Finder finder(ledger_, clocks, found);
    ledger_.ForEachMeeting([&](Sides sides) { finder.Meet(sides); });
    status = finder.Finish();
    status.Update(clocks.status());
    status.Update(ledger_.status());
    if (finder.uses_mpi()) {
      found.notes.push_back(clocks.Summary());
      absl::c_copy(clocks.Warnings(), std::back_inserter(found.warnings));
      found.clocks = std::move(clocks);
    }
  }
  if (ledger_.ranks().empty()) {
    found.notes.emplace_back(
        "No MPI or NCCL is on record. For MPI, link gpuprof::mpi or use "
        "gpuprof run.");
  } else if (ledger_.ranks().size() == 1) {
    found.notes.emplace_back("It takes the traces of at least two ranks.");
  }
  if (!status.ok()) {
    found = {.warnings = {absl::StrCat("who waits for whom cannot be told: ",
                                       status.message())}};
  }
  return found;
}

}  // namespace gpuprof::analysis

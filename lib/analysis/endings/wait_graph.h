// The wait-for graph of a job at the end of its traces, from which hangs are
// diagnosed. A rank waits for targets: a collective, the messages of one peer,
// or a message from any rank. A target is held up by its blockers, the ranks
// that have yet to do their part. Putting targets between the ranks keeps the
// graph linear in the size of a collective.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_WAIT_GRAPH_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_WAIT_GRAPH_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/endings/end_states.h"
#include "analysis/endings/phrases.h"

namespace gpuprof::analysis {

class WaitGraph {
 public:
  // One operation for which a thread waits.
  struct Wait {
    const EndState* rank;
    const ThreadEnd* thread;
    const format::CommEvent* event;
  };
  struct Target {
    enum class Kind : uint8_t { kCollective, kPeer, kAnyPeer };

    Kind kind = Kind::kCollective;
    std::vector<Wait> waits;  // Never empty.
    // For a collective, the members that have not entered it. A blocker may be
    // stale (see stale()), or have no trace.
    RankSet blockers;
  };
  // Where the chains of waits from some ranks end.
  struct Roots {
    RankSet leaves;      // Awaited ranks that wait for no other rank.
    RankSet deadlocked;  // Ranks that wait for each other, and for no leaf.
  };
  // One edge of a cycle: `wait` is held up by `blocker`, the rank of the next
  // link.
  struct Link {
    Wait wait;
    uint32_t blocker;
  };

  // `job` must outlive the graph.
  explicit WaitGraph(const EndStates& job);

  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  // Returns null if the rank has no trace.
  [[nodiscard]] const EndState* StateOf(uint32_t rank) const;
  // The ranks that ran on after their traces ended, as other ranks' completed
  // collectives show. Their waits are left out.
  [[nodiscard]] const RankSet& stale() const { return stale_; }
  // The blockers that have a trace and are not stale.
  [[nodiscard]] RankSet Awaited() const;

  // Follows the waits of the ranks in `waiting` to their ends.
  [[nodiscard]] Roots RootsOf(const RankSet& waiting) const;
  // Returns a cycle among `deadlocked`, a result of RootsOf.
  [[nodiscard]] std::vector<Link> CycleIn(const RankSet& deadlocked) const;
  // Returns sentences such as "Rank 1 waits for a message from or to rank 2."
  [[nodiscard]] std::vector<std::string> Sentences() const;

 private:
  // A kind, and then (communicator, sequence number) or (peer, 0).
  using TargetKey = std::tuple<Target::Kind, uint64_t, uint64_t>;
  // A communicator, a sender, a receiver and a tag.
  using Channel = std::tuple<uint64_t, uint32_t, uint32_t, uint32_t>;

  void FindStaleRanks();
  // Returns the waits of all ranks that are not stale.
  [[nodiscard]] std::vector<Wait> AllWaits() const;
  // Adds the waits to their targets, except for sends and receives that match.
  void AddWaits(const std::vector<Wait>& waits);
  // Adds `target` with its blockers. `peer` counts only for Kind::kPeer.
  void AddTarget(Target target, uint32_t peer);
  // Returns the members that have not entered `collective`.
  [[nodiscard]] RankSet MissingFrom(const format::CommEvent& collective);
  [[nodiscard]] bool Blocks(uint32_t rank) const {
    return StateOf(rank) != nullptr && !stale_.contains(rank);
  }
  [[nodiscard]] std::string CollectiveSentence(const Target& target) const;

  // Node i < targets_.size() is target i. The ranks' nodes follow; see
  // NodeOf().
  using Edges = std::map<uint64_t, std::vector<uint64_t>>;
  [[nodiscard]] uint64_t NodeOf(uint32_t rank) const {
    return targets_.size() + rank;
  }

  const EndStates& job_;
  std::map<uint32_t, const EndState*> states_;
  // For each communicator, the ranks that are known to have used it.
  std::map<uint64_t, std::vector<uint32_t>> users_;
  RankSet stale_;
  std::vector<Target> targets_;
  Edges edges_;  // A target without blockers has no edge, to it or from it.
  // How many members MissingFrom() has visited. A limit on this bounds its
  // work.
  uint64_t members_seen_ = 0;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_WAIT_GRAPH_H_

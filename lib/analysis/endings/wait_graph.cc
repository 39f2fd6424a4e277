// Builds the wait-for graph of a job at the end of its traces, finds the
// deadlocks in it, and describes the waits in sentences. Edges lead from a rank
// to the "targets" that it waits for (a collective, or messages), and from a
// target to its "blockers", the ranks that have yet to do their part. A rank is
// "stale" if it ran on after its trace ended.
#include "analysis/endings/wait_graph.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace gpuprof::analysis {
namespace {

using format::CommEvent;
using NodeSet = std::set<uint64_t>;
using NodeEdges = std::map<uint64_t, std::vector<uint64_t>>;

constexpr size_t kMaxSentences = 8;
// The limit on the communicator members that are visited, over all collectives.
// A forged trace can claim a communicator of any size.
constexpr uint64_t kMaxMembers = 1 << 22;

absl::Span<const uint64_t> Successors(const NodeEdges& edges, uint64_t node) {
  const auto found = edges.find(node);
  if (found == edges.end()) return {};
  return found->second;
}

// Returns `nodes` and all nodes that can be reached from them.
NodeSet Closure(const NodeEdges& edges, NodeSet nodes) {
  std::vector<uint64_t> unvisited(nodes.begin(), nodes.end());
  while (!unvisited.empty()) {
    const uint64_t node = unvisited.back();
    unvisited.pop_back();
    for (const uint64_t next : Successors(edges, node)) {
      if (nodes.insert(next).second) unvisited.push_back(next);
    }
  }
  return nodes;
}

// Repeatedly removes the nodes that no remaining node points to, which leaves
// the cycles. All successors of `nodes` must be in `nodes`.
void KeepCycles(const NodeEdges& edges, NodeSet& nodes) {
  std::map<uint64_t, size_t> incoming;
  for (const uint64_t node : nodes) {
    for (const uint64_t next : Successors(edges, node)) ++incoming[next];
  }
  std::vector<uint64_t> removable;
  absl::c_copy_if(nodes, std::back_inserter(removable),
                  [&](uint64_t node) { return !incoming.contains(node); });
  while (!removable.empty()) {
    const uint64_t node = removable.back();
    removable.pop_back();
    nodes.erase(node);
    for (const uint64_t next : Successors(edges, node)) {
      if (--incoming[next] == 0) removable.push_back(next);
    }
  }
}

// Returns the verb for one rank, or several, whose threads are in `state`.
const char* VerbOf(ThreadEnd::State state, bool is_one) {
  if (state == ThreadEnd::State::kWaitFailed) return " gave up waiting ";
  if (state == ThreadEnd::State::kHasBegun) {
    return is_one ? " has begun " : " have begun ";
  }
  return is_one ? " waits " : " wait ";
}

}  // namespace

WaitGraph::WaitGraph(const EndStates& job) : job_(job) {
  for (const EndState& rank : job.ranks()) {
    states_[rank.rank()] = &rank;
    for (const auto& [id, progress] : rank.progress) {
      users_[id].push_back(rank.rank());
    }
  }
  FindStaleRanks();
  AddWaits(AllWaits());
  for (size_t i = 0; i < targets_.size(); ++i) {
    if (targets_[i].blockers.empty()) continue;
    for (const Wait& wait : targets_[i].waits) {
      edges_[NodeOf(wait.rank->rank())].push_back(i);
    }
    for (const uint32_t rank : targets_[i].blockers) {
      edges_[i].push_back(NodeOf(rank));
    }
  }
}

const EndState* WaitGraph::StateOf(uint32_t rank) const {
  const auto found = states_.find(rank);
  return found == states_.end() ? nullptr : found->second;
}

void WaitGraph::FindStaleRanks() {
  std::map<uint64_t, uint64_t> completed;
  for (const auto& [number, rank] : states_) {
    for (const auto& [id, progress] : rank->progress) {
      completed[id] = std::max(completed[id], progress.completed);
    }
  }
  for (const auto& [number, rank] : states_) {
    for (const auto& [id, progress] : rank->progress) {
      if (progress.sequence() < completed[id]) stale_.insert(number);
    }
  }
}

std::vector<WaitGraph::Wait> WaitGraph::AllWaits() const {
  std::vector<Wait> waits;
  for (const auto& [number, rank] : states_) {
    if (stale_.contains(number)) continue;
    for (const auto* threads : {&rank->threads, &rank->begun}) {
      for (const ThreadEnd& thread : *threads) {
        for (const CommEvent& event : thread.awaits) {
          waits.push_back({rank, &thread, &event});
        }
      }
    }
  }
  return waits;
}

void WaitGraph::AddWaits(const std::vector<Wait>& waits) {
  const auto channel_of = [this](const Wait& wait) {
    const uint32_t own = wait.rank->rank();
    const uint32_t peer =
        job_.membership().PeerOf(*wait.event).value_or(format::kNoId);
    const bool sends = wait.event->kind == CommEvent::Kind::kSend;
    return Channel(wait.event->communicator, sends ? own : peer,
                   sends ? peer : own, wait.event->tag);
  };
  // The numbers of pending sends and of pending receives on each channel. Until
  // it returns, a call such as MPI_Waitall also lists requests that have
  // already matched, so sends and receives that pair up are skipped below.
  std::map<Channel, std::pair<size_t, size_t>> counts;
  for (const Wait& wait : waits) {
    if (wait.event->kind == CommEvent::Kind::kSend) {
      ++counts[channel_of(wait)].first;
    } else if (wait.event->kind == CommEvent::Kind::kReceivePosted) {
      ++counts[channel_of(wait)].second;
    }
  }
  std::map<TargetKey, std::vector<Wait>> by_target;
  for (const Wait& wait : waits) {
    const CommEvent& event = *wait.event;
    if (event.kind == CommEvent::Kind::kCollective) {
      if (event.sequence == 0) continue;
      by_target[{Target::Kind::kCollective, event.communicator, event.sequence}]
          .push_back(wait);
    } else if (const auto peer = job_.membership().PeerOf(event)) {
      const auto [sends, receives] = counts[channel_of(wait)];
      const bool is_send = event.kind == CommEvent::Kind::kSend;
      if (sends != 0 && receives != 0 &&
          (is_send ? sends <= receives : receives <= sends)) {
        continue;
      }
      by_target[{Target::Kind::kPeer, *peer, 0}].push_back(wait);
    } else if (event.kind == CommEvent::Kind::kReceivePosted) {
      by_target[{Target::Kind::kAnyPeer, 0, 0}].push_back(wait);
    }
  }
  for (auto& [key, list] : by_target) {
    AddTarget({get<0>(key), std::move(list)},
              static_cast<uint32_t>(get<1>(key)));
  }
}

void WaitGraph::AddTarget(Target target, uint32_t peer) {
  if (target.kind == Target::Kind::kCollective) {
    target.blockers = MissingFrom(*target.waits.front().event);
  } else if (target.kind == Target::Kind::kPeer) {
    target.blockers = {peer};
  } else {
    for (const auto& [number, rank] : states_) target.blockers.insert(number);
  }
  targets_.push_back(std::move(target));
}

RankSet WaitGraph::MissingFrom(const CommEvent& collective) {
  RankSet missing;
  const auto check = [&](uint32_t number) {
    if (const EndState* rank = StateOf(number)) {
      const auto progress = rank->progress.find(collective.communicator);
      if (progress != rank->progress.end() &&
          progress->second.sequence() >= collective.sequence) {
        return;
      }
    }
    missing.insert(number);
  };
  const std::vector<uint32_t>& users = users_[collective.communicator];
  const uint32_t members =
      collective.members == format::kNoId ? 0 : collective.members;
  if (members_seen_ + members + users.size() > kMaxMembers) return missing;
  members_seen_ += members + users.size();
  absl::c_for_each(users, check);
  for (uint32_t member = 0; member < members; ++member) {
    if (const auto number = job_.membership().RankOf(collective, member)) {
      check(*number);
    }
  }
  return missing;
}

RankSet WaitGraph::Awaited() const {
  RankSet awaited;
  for (const Target& target : targets_) {
    if (target.kind == Target::Kind::kAnyPeer) continue;
    for (const uint32_t rank : target.blockers) {
      if (Blocks(rank)) awaited.insert(rank);
    }
  }
  return awaited;
}

WaitGraph::Roots WaitGraph::RootsOf(const RankSet& waiting) const {
  NodeSet nodes;
  for (const uint32_t rank : waiting) {
    if (edges_.contains(NodeOf(rank))) nodes.insert(NodeOf(rank));
  }
  nodes = Closure(edges_, std::move(nodes));
  Roots roots;
  NodeSet leaves;
  Edges reversed;
  for (const uint64_t node : nodes) {
    for (const uint64_t next : Successors(edges_, node)) {
      reversed[next].push_back(node);
    }
    if (edges_.contains(node)) continue;
    leaves.insert(node);
    roots.leaves.insert(node - NodeOf(0));
  }
  // A cycle from which a leaf (a rank that waits for no other) can be reached
  // is no proof of a deadlock. Some of the listed operations may have finished,
  // and the leaf may release the rest.
  for (const uint64_t node : Closure(reversed, leaves)) nodes.erase(node);
  KeepCycles(edges_, nodes);
  for (const uint64_t node : nodes) {
    if (node >= NodeOf(0)) roots.deadlocked.insert(node - NodeOf(0));
  }
  return roots;
}

std::vector<WaitGraph::Link> WaitGraph::CycleIn(
    const RankSet& deadlocked) const {
  // Each deadlocked rank has a target, and all its blockers are deadlocked. So
  // any walk comes back to a rank that it has visited.
  std::vector<Link> path;
  std::map<uint32_t, size_t> positions;
  uint32_t rank = *deadlocked.begin();
  while (positions.try_emplace(rank, path.size()).second) {
    const Target& target = targets_[edges_.at(NodeOf(rank)).front()];
    const auto wait = absl::c_find_if(target.waits, [rank](const Wait& one) {
      return one.rank->rank() == rank;
    });
    const auto other = absl::c_find_if(
        target.blockers, [rank](uint32_t blocker) { return blocker != rank; });
    if (other != target.blockers.end()) rank = *other;
    path.push_back({*wait, rank});
  }
  path.erase(path.begin(),
             path.begin() + static_cast<ptrdiff_t>(positions[rank]));
  return path;
}

std::string WaitGraph::CollectiveSentence(const Target& target) const {
  using State = ThreadEnd::State;
  RankSet behind;
  RankSet unknown;
  for (const uint32_t rank : target.blockers) {
    if (Blocks(rank)) behind.insert(rank);
    if (StateOf(rank) == nullptr) unknown.insert(rank);
  }
  // The ranks in each state, by what they called.
  std::map<std::pair<State, std::string>, RankSet> groups;
  for (const auto& [rank, thread, event] : target.waits) {
    // A nonblocking collective that every traced member has entered may well
    // have finished, so it is not mentioned.
    if (thread->state == State::kHasBegun && behind.empty()) continue;
    const bool is_named = thread->state == State::kInCall &&
                          event->request == 0 && thread->call != format::kNoId;
    groups[{thread->state,
            is_named
                ? "in " + job_.names()[thread->call]
                : absl::StrCat(thread->state == State::kHasBegun ? "" : "for ",
                               CollectivePhrase(event->collective))}]
        .insert(rank->rank());
  }
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const auto& [key, ranks] : groups) {
    parts.push_back(absl::StrCat(
        RanksPhrase(ranks), VerbOf(key.first, ranks.size() == 1), key.second,
        ", ", AwaitedPhrase(job_, *target.waits[0].event), "."));
  }
  if (parts.empty()) return "";
  if (!behind.empty()) {
    parts.push_back(RanksPhrase(behind) + " never reached it.");
  }
  if (!unknown.empty()) {
    parts.push_back("There is no trace of " + RanksPhrase(unknown, "rank") +
                    ".");
  }
  return absl::StrJoin(parts, " ");
}

std::vector<std::string> WaitGraph::Sentences() const {
  std::vector<std::string> sentences;
  for (const Target& target : targets_) {
    if (sentences.size() == kMaxSentences) break;
    if (target.kind == Target::Kind::kCollective) {
      std::string text = CollectiveSentence(target);
      if (!text.empty()) sentences.push_back(std::move(text));
      continue;
    }
    const bool has_peer = target.kind == Target::Kind::kPeer;
    if (has_peer && stale_.contains(*target.blockers.begin())) continue;
    RankSet waiting;
    for (const Wait& wait : target.waits) waiting.insert(wait.rank->rank());
    sentences.push_back(absl::StrCat(
        RanksPhrase(waiting), waiting.size() == 1 ? " waits" : " wait",
        " for a message from ",
        has_peer ? RanksPhrase(target.blockers, "or to rank") : "any rank",
        "."));
  }
  if (!stale_.empty()) {
    sentences.push_back(RanksPhrase(stale_) +
                        " kept running after the last saved record, as other "
                        "ranks' collectives show.");
  }
  return sentences;
}

}  // namespace gpuprof::analysis

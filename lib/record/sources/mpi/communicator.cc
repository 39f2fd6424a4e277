// Computes the id of an MPI communicator, and the sequence numbers of its
// collectives and messages, by which the analysis matches events across ranks.
// The id is a hash of values that every member knows, so the ranks agree on it
// without communicating. Messages are counted per channel, which is one peer
// and one tag of a communicator.
#include "record/sources/mpi/communicator.h"

#include <atomic>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "common/clock/ticks.h"
#include "common/format/chunk.h"
#include "common/format/rank_list.h"
#include "record/recorder/names.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// The limit on channels is for all communicators of the process together.
constexpr size_t kMaxChannels = size_t{1} << 17;
// The most distinct combinations of members and tag for which one communicator
// counts the communicators created from it.
constexpr size_t kMaxChildKeys = size_t{1} << 16;
constinit std::atomic<size_t> total_channels = 0;

// Stores a list of ranks as text in the process's name table, and returns the
// id of that text. Returns kNoId if a rank is unknown, the text is too long or
// the name table is full.
format::NameId InternRankList(const std::vector<uint32_t>& ranks) {
  const std::string text = format::RankList::Format(ranks);
  if (text.size() > format::kMaxNameBytes ||
      absl::c_linear_search(ranks, kNoId)) {
    return kNoId;
  }
  const uint32_t id =
      recorder::InternName(text, recorder::NameOrigin::kComputed);
  return id == recorder::kOverflowName ? kNoId : id;
}

}  // namespace

Communicator::Ref Communicator::Create(MPI_Comm handle, Communicator* parent,
                                       std::optional<int> tag) {
  const auto [own_rank, local, remote] = QueryMembership(handle);
  // Both groups of an intercommunicator must list the members in the same
  // order.
  std::vector<uint32_t> all = local;
  const bool remote_first = !remote.empty() && remote < local;
  all.insert(remote_first ? all.begin() : all.end(), remote.begin(),
             remote.end());
  auto group = std::make_shared<const Group>(Group{
      .peers = remote.empty() ? local : remote,
      .own_rank =
          own_rank + static_cast<uint32_t>(remote_first ? remote.size() : 0),
      .members = static_cast<uint32_t>(all.size()),
      .name = InternRankList(all),
      .hash = absl::c_accumulate(all, uint64_t{0}, MixIds),
      .is_inter = !remote.empty()});
  return FromGroup(std::move(group), parent, tag);
}

Communicator::Ref Communicator::FromGroup(std::shared_ptr<const Group> group,
                                          Communicator* parent,
                                          std::optional<int> tag) {
  auto child = Ref::Make();
  child->id_ = MixIds(group->hash, tag.value_or(-1));
  if (parent != nullptr) {
    const uint64_t count =
        tag ? parent->CountChild(child->id_) : parent->num_collectives_;
    const uint64_t parent_id = tag ? parent->id_ : parent->collective_id_;
    child->id_ = MixIds(MixIds(parent_id, child->id_), count);
  }
  child->collective_id_ = child->id_;
  child->group_ = std::move(group);
  return child;
}

uint64_t Communicator::CountChild(uint64_t key) {
  if (child_counts_.size() < kMaxChildKeys || child_counts_.contains(key)) {
    return ++child_counts_[key];
  }
  // The table is full. Return a value that no other rank will compute, so that
  // the child's events stay unmatched instead of being matched wrongly.
  return MixIds(common::NowNs(), group_ == nullptr ? 0 : own_rank());
}

Communicator::~Communicator() { total_channels -= channels_.size(); }

// On an intercommunicator, data flows between the two groups, so a collective's
// usual pattern of senders and receivers does not apply. A collective that
// moves data is recorded as kUnknown, and a barrier as kSetUp, which the
// analysis does not take to synchronize all ranks.
CommEvent Communicator::NextCollective(Collective collective) {
  const bool moves_data =
      collective != Collective::kBarrier && collective != Collective::kSetUp;
  return {.kind = Kind::kCollective,
          .collective = is_inter() && moves_data ? Collective::kUnknown
                        : is_inter()             ? Collective::kSetUp
                                                 : collective,
          .name = group_->name,
          .member = group_->own_rank,
          .members = group_->members,
          .communicator = collective_id_,
          .sequence = ++num_collectives_};
}

Communicator::Channel* Communicator::GetChannelSlow(const CommEvent& message) {
  if (message.peer == kNoId || message.tag == kNoId) return nullptr;
  const uint64_t key = uint64_t{message.peer} << 32 | message.tag;
  if (const auto found = channels_.find(key); found != channels_.end()) {
    cache_[CacheIndex(message)] = {message.peer, message.tag, &found->second};
    return &found->second;
  }
  // `hit_channel_limit_` is never cleared, because a channel must be counted
  // from its first message or not at all.
  hit_channel_limit_ = hit_channel_limit_ || total_channels >= kMaxChannels;
  if (hit_channel_limit_) return nullptr;
  // Inserting may rehash the map, which invalidates the cached pointers.
  cache_ = {};
  Channel* added = &channels_[key];
  ++total_channels;
  return added;
}

const std::vector<int>& Communicator::Neighbors(MPI_Comm handle) {
  if (!neighbors_) neighbors_ = QueryNeighbors(handle);
  return *neighbors_;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

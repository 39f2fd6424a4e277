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

constexpr size_t kMaxChannels = size_t{1} << 17;
constexpr size_t kMaxKindsOfChildren = size_t{1} << 16;
constinit std::atomic<size_t> all_channels = 0;

format::NameId NameOfMembers(const std::vector<uint32_t>& ranks) {
  const std::string text = format::RankList::TextOf(ranks);
  if (text.size() > format::kMaxNameBytes ||
      absl::c_linear_search(ranks, kNoId)) {
    return kNoId;
  }
  const uint32_t id =
      recorder::InternName(text, recorder::NameOrigin::kComputed);
  return id == recorder::kOverflowName ? kNoId : id;
}

}  // namespace

Communicator::Shared Communicator::Of(MPI_Comm handle, Communicator* parent,
                                      std::optional<int> tag) {
  const auto [own_rank, local, remote] = MembershipOf(handle);
  // Both sides of an intercommunicator must list the members alike.
  std::vector<uint32_t> all = local;
  const bool remote_first = !remote.empty() && remote < local;
  all.insert(remote_first ? all.begin() : all.end(), remote.begin(),
             remote.end());
  auto group = std::make_shared<const Group>(Group{
      .peers = remote.empty() ? local : remote,
      .own_rank =
          own_rank + static_cast<uint32_t>(remote_first ? remote.size() : 0),
      .members = static_cast<uint32_t>(all.size()),
      .name = NameOfMembers(all),
      .hash = absl::c_accumulate(all, uint64_t{0}, MixIds),
      .inter = !remote.empty()});
  return Make(std::move(group), parent, tag);
}

Communicator::Shared Communicator::Copy() {
  return Make(group_, this, std::nullopt);
}

Communicator::Shared Communicator::Make(std::shared_ptr<const Group> group,
                                        Communicator* parent,
                                        std::optional<int> tag) {
  auto made = Shared::Make();
  made->id_ = MixIds(group->hash, tag.value_or(-1));
  if (parent != nullptr) {
    const uint64_t number =
        tag ? parent->CountChild(made->id_) : parent->collectives_;
    const uint64_t of_parent = tag ? parent->id_ : parent->id_of_collectives_;
    made->id_ = MixIds(MixIds(of_parent, made->id_), number);
  }
  made->id_of_collectives_ = made->id_;
  made->group_ = std::move(group);
  return made;
}

uint64_t Communicator::CountChild(uint64_t kind) {
  if (children_.size() < kMaxKindsOfChildren || children_.contains(kind)) {
    return ++children_[kind];
  }
  // No other rank comes to this number, so nothing is paired wrongly.
  return MixIds(common::NowNs(), group_ == nullptr ? 0 : own_rank());
}

Communicator::~Communicator() { all_channels -= channels_.size(); }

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
          .communicator = id_of_collectives_,
          .sequence = ++collectives_};
}

Communicator::Channel* Communicator::FindChannel(const CommEvent& message) {
  if (message.peer == kNoId || message.tag == kNoId) return nullptr;
  const uint64_t key = uint64_t{message.peer} << 32 | message.tag;
  if (const auto found = channels_.find(key); found != channels_.end()) {
    recent_[PlaceOf(message)] = {message.peer, message.tag, &found->second};
    return &found->second;
  }
  // For good, since a channel must be counted from its first message or never.
  refuses_channels_ = refuses_channels_ || all_channels >= kMaxChannels;
  if (refuses_channels_) return nullptr;
  recent_ = {};  // The map may move them.
  Channel* added = &channels_[key];
  ++all_channels;
  return added;
}

const std::vector<int>& Communicator::Neighbours(MPI_Comm handle) {
  if (!neighbours_) neighbours_ = NeighboursIn(handle);
  return *neighbours_;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

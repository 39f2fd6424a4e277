// A communicator, with an id and counts on which its members agree without a
// word between them. So a rank that is not profiled keeps nobody waiting.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/format/comm_event.h"
#include "common/format/stable_hash.h"
#include "record/sources/mpi/ref_counted.h"
#include "record/sources/mpi/library.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using Kind = CommEvent::Kind;
using format::MixIds;

class Communicator {
 public:
  using Shared = RefCounted<Communicator>;
  // How many messages have gone each way, for one peer and tag.
  struct Channel {
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  // Without a parent it is the first with those members. It has a `tag` unless
  // all of the parent's members made it, in their latest collective.
  static Shared Of(MPI_Comm handle, Communicator* parent,
                   std::optional<int> tag = std::nullopt);
  Shared Copy();

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  [[gnu::noinline]] ~Communicator();

  [[nodiscard]] bool is_inter() const { return group_->inter; }
  [[nodiscard]] uint32_t own_rank() const { return group_->own_rank; }
  [[nodiscard]] uint32_t peers() const { return group_->peers.size(); }
  [[nodiscard]] bool HasPeer(int rank) const {
    return static_cast<uint32_t>(rank) < peers();
  }

  // Wildcards become kNoId.
  [[nodiscard]] CommEvent With(Kind kind, int peer, int tag = -1) const {
    return {.kind = kind,
            .peer = HasPeer(peer) ? group_->peers[peer] : kNoId,
            .tag = tag < 0 ? kNoId : static_cast<uint32_t>(tag),
            .communicator = id_};
  }
  CommEvent NextCollective(Collective collective);
  // The latest was refused, and perhaps made by this rank alone. Later ones
  // pair only with those of ranks to which the same has happened.
  void LoseCountOfCollectives() {
    id_of_collectives_ = MixIds(id_of_collectives_, collectives_);
  }

  // Null once there are too many, as with a new tag for each message.
  Channel* ChannelOf(const CommEvent& message) {
    const Recent& recent = recent_[PlaceOf(message)];
    return recent.peer == message.peer && recent.tag == message.tag
               ? recent.channel
               : FindChannel({.peer = message.peer, .tag = message.tag});
  }
  void NumberSend(CommEvent& send) {
    if (Channel* channel = ChannelOf(send)) send.sequence = ++channel->sent;
  }
  // One has taken a message, and it is not known which.
  void LoseCountOfReceives() { counts_receives_ = false; }
  void NumberReceive(CommEvent& receive) {
    if (!counts_receives_) return;
    if (Channel* channel = ChannelOf(receive)) {
      receive.sequence = ++channel->received;
    }
  }

  const std::vector<int>& Neighbours(MPI_Comm handle);

  // Those that are pending, and get their number only when they end.
  uint64_t unnumbered_receives = 0;

 private:
  struct Group {
    std::vector<uint32_t> peers;
    uint32_t own_rank = 0;
    uint32_t members = 0;
    format::NameId name = kNoId;
    uint64_t hash = 0;
    bool inter = false;
  };

  struct Recent {
    uint32_t peer = kNoId;
    uint32_t tag = kNoId;
    Channel* channel = nullptr;
  };
  static constexpr size_t kRecent = 32;

  static size_t PlaceOf(const CommEvent& message) {
    return (message.peer * 5 + message.tag) % kRecent;
  }
  [[gnu::noinline]] Channel* FindChannel(const CommEvent& message);
  uint64_t CountChild(uint64_t kind);
  static Shared Make(std::shared_ptr<const Group> group, Communicator* parent,
                     std::optional<int> tag);

  std::shared_ptr<const Group> group_;
  uint64_t id_ = 0;
  uint64_t id_of_collectives_ = 0;
  uint64_t collectives_ = 0;
  absl::flat_hash_map<uint64_t, Channel> channels_;
  std::array<Recent, kRecent> recent_;  // Several times faster than the map.
  bool refuses_channels_ = false;
  bool counts_receives_ = true;
  absl::flat_hash_map<uint64_t, uint64_t> children_;  // By group and tag.
  std::optional<std::vector<int>> neighbours_;
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_H_

// gpuprof's state for an MPI communicator: an id, and the sequence numbers by
// which the analysis matches messages and collectives across ranks. Every
// member computes the same values without communicating, so a rank that is not
// profiled cannot block the others.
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
#include "record/sources/mpi/library.h"
#include "record/sources/mpi/ref_counted.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using Kind = CommEvent::Kind;
using format::MixIds;

// Obtain one from HandleRegistry::FindComm. Not thread-safe. The
// HandleRegistry's lock protects all instances.
class Communicator {
 public:
  using Ref = RefCounted<Communicator>;
  // The numbers of messages sent to and received from one peer with one tag.
  struct Channel {
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  // Creates the state for a new communicator, whose id is hash(members, tag,
  // parent's id, n). Omit `tag` if all of the parent's members created the new
  // communicator in their latest collective; n is then that collective's
  // sequence number. With a `tag`, n is the number of the parent's children so
  // far with these members and this tag. `parent` is null only for
  // MPI_COMM_WORLD, whose id depends on its members alone.
  static Ref Create(MPI_Comm handle, Communicator* parent,
                    std::optional<int> tag = std::nullopt);
  // Describes a duplicate that this communicator's latest collective created.
  Ref Duplicate() { return FromGroup(group_, this, std::nullopt); }

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  [[gnu::noinline]] ~Communicator();

  [[nodiscard]] bool is_inter() const { return group_->is_inter; }
  [[nodiscard]] uint32_t own_rank() const { return group_->own_rank; }
  // The number of ranks that can be addressed. For an intercommunicator, this
  // is the size of the remote group.
  [[nodiscard]] uint32_t num_peers() const { return group_->peers.size(); }
  [[nodiscard]] bool HasPeer(int rank) const {
    return static_cast<uint32_t>(rank) < num_peers();
  }

  // Returns an event on this communicator, with `peer` translated to its
  // MPI_COMM_WORLD rank. MPI_ANY_SOURCE and MPI_ANY_TAG become kNoId.
  [[nodiscard]] CommEvent MakeEvent(Kind kind, int peer, int tag = -1) const {
    return {.kind = kind,
            .peer = HasPeer(peer) ? group_->peers[peer] : kNoId,
            .tag = tag < 0 ? kNoId : static_cast<uint32_t>(tag),
            .communicator = id_};
  }
  // Returns the event for a collective, with the next sequence number.
  CommEvent NextCollective(Collective collective);
  // Call this when MPI rejected the latest collective, which perhaps only this
  // rank attempted. This rank's sequence numbers may then be ahead of the other
  // ranks'. Changing the id makes its later collectives match only those of
  // ranks that had the same failure, instead of the wrong ones.
  void ChangeCollectiveId() {
    collective_id_ = MixIds(collective_id_, num_collectives_);
  }

  // Returns the channel of the message's peer and tag. Null for a wildcard, and
  // for a new channel once there are too many, as when a program uses a new tag
  // for every message.
  Channel* GetChannel(const CommEvent& message) {
    const CacheEntry& cached = cache_[CacheIndex(message)];
    return cached.peer == message.peer && cached.tag == message.tag
               ? cached.channel
               : GetChannelSlow({.peer = message.peer, .tag = message.tag});
  }
  // NumberSend and NumberReceive give the event its position in its channel,
  // from 1. MPI keeps a channel's messages in order, so the nth send matches
  // the nth receive. The sequence stays zero if the channel is not counted.
  void NumberSend(CommEvent& send) {
    if (Channel* channel = GetChannel(send)) send.sequence = ++channel->sent;
  }
  // Call this when a receive consumed a message with an unknown source or tag.
  // The counts of received messages can then no longer be trusted.
  void StopNumberingReceives() { counts_receives_ = false; }
  void NumberReceive(CommEvent& receive) {
    if (!counts_receives_) return;
    if (Channel* channel = GetChannel(receive)) {
      receive.sequence = ++channel->received;
    }
  }

  // Returns the cached result of QueryNeighbors().
  const std::vector<int>& Neighbors(MPI_Comm handle);

  // The number of pending receives that get their sequence number only when
  // they complete, such as those with a wildcard. While there are any,
  // RequestTracker numbers new receives at their completion too.
  uint64_t unnumbered_receives = 0;

 private:
  // The membership, which duplicates of a communicator share.
  struct Group {
    // The MPI_COMM_WORLD rank of each rank that can be addressed.
    std::vector<uint32_t> peers;
    // For an intercommunicator, the next four fields cover both groups
    // together.
    uint32_t own_rank = 0;
    uint32_t members = 0;
    // The members' world ranks as text, such as "0-3,8-14:2".
    format::NameId name = kNoId;
    uint64_t hash = 0;
    bool is_inter = false;
  };

  struct CacheEntry {
    uint32_t peer = kNoId;
    uint32_t tag = kNoId;
    Channel* channel = nullptr;
  };
  static constexpr size_t kCacheSize = 32;

  static size_t CacheIndex(const CommEvent& message) {
    return (message.peer * 5 + message.tag) % kCacheSize;
  }
  [[gnu::noinline]] Channel* GetChannelSlow(const CommEvent& message);
  // Counts a child communicator under `key`, a hash of its members and tag, and
  // returns the new count.
  uint64_t CountChild(uint64_t key);
  static Ref FromGroup(std::shared_ptr<const Group> group, Communicator* parent,
                       std::optional<int> tag);

  std::shared_ptr<const Group> group_;
  uint64_t id_ = 0;
  // Equal to `id_` until a collective fails.
  uint64_t collective_id_ = 0;
  uint64_t num_collectives_ = 0;
  // The key is peer << 32 | tag.
  absl::flat_hash_map<uint64_t, Channel> channels_;
  // A direct-mapped cache of `channels_`, several times faster than the map.
  std::array<CacheEntry, kCacheSize> cache_;
  bool hit_channel_limit_ = false;
  bool counts_receives_ = true;
  // See CountChild().
  absl::flat_hash_map<uint64_t, uint64_t> child_counts_;
  std::optional<std::vector<int>> neighbors_;
};

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_COMMUNICATOR_H_

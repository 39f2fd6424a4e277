// Builds the communication matrix: the transfers and bytes between each pair of
// ranks or hosts. A rank's similar transfers are summed into "flows" while the
// traces are read, and the flows are expanded into cells at the end.
//
// The messages inside a collective are not recorded, so they are modelled.
// Collectives whose result goes to all members are modelled as a ring, and so
// are NCCL's broadcast and reduce. In the others, each rank sends directly to
// the ranks that need its data.
#include "analysis/communication/traffic.h"

#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;

// The limit on the cells that all-to-alls may fill: all pairs of 512 ranks.
constexpr uint64_t kMaxPairs = uint64_t{1} << 18;

}  // namespace

// Expands the flows into the cells of one matrix.
class Traffic::MatrixBuilder {
 public:
  // `index_of` returns the row and column of a world rank, or kNoId if unknown.
  MatrixBuilder(const Traffic& traffic,
                std::function<uint32_t(uint32_t)> index_of)
      : membership_(traffic.membership_), index_of_(std::move(index_of)) {
    for (const auto& [flow, amount] : traffic.flows_) AddFlow(flow, amount);
    if (traffic.share_flows_ > kMaxPairs) {
      matrix_.warnings.emplace_back(
          "uneven all-to-alls and neighbourhood collectives are left out of "
          "the matrices, since they involve more than 262,144 pairs of ranks; "
          "see --rank");
    }
  }

  Matrix Finish() && {
    ExpandAllToAll();
    if (unresolved_ != 0) {
      matrix_.notes.push_back(
          absl::StrCat("The matrix leaves out ",
                       Counted(unresolved_, "operation", "operations"),
                       " whose sender, receiver or size is not recorded."));
    }
    if (absl::c_any_of(matrix_.pairs,
                       [](const auto& pair) { return pair.second.modelled; })) {
      matrix_.notes.emplace_back(
          "Modelled rows are computed from the sizes of collectives, not "
          "measured.");
    }
    return std::move(matrix_);
  }

 private:
  // The all-to-alls of one communicator.
  struct Group {
    const CommEvent* event = nullptr;
    std::map<uint32_t, Amount> senders;  // By matrix index.
  };

  void Add(Kind kind, std::optional<uint32_t> from, std::optional<uint32_t> to,
           const Amount& amount) {
    const Pair pair = {kind, index_of_(from.value_or(kNoId)),
                       index_of_(to.value_or(kNoId))};
    if (pair.from == kNoId || pair.to == kNoId) {
      unresolved_ += amount.count;
    } else {
      matrix_.pairs[pair] += amount;
    }
  }

  void AddFlow(const Flow& flow, const Amount& amount) {
    const CommEvent& event = flow.event;
    if (event.kind == CommEvent::Kind::kCollective) {
      return ModelCollective(flow, amount);
    }
    const std::optional<uint32_t> peer = membership_.PeerOf(event);
    if (event.kind == CommEvent::Kind::kGet) {
      return Add(kOneSided, peer, flow.rank, amount);
    }
    if (flow.is_torch) {
      return Add(kTorchMessages, flow.rank,
                 event.bytes_known ? peer : std::nullopt, amount);
    }
    Amount sent = amount;
    sent.modelled = event.kind == CommEvent::Kind::kShare;
    Add(event.nccl                            ? kNccl
        : sent.modelled                       ? kMpiCollective
        : event.kind == CommEvent::Kind::kPut ? kOneSided
                                              : kMessages,
        flow.rank, peer, sent);
  }

  // Adds this rank's part of the collective's traffic. In a ring of n members,
  // each member sends its successor bytes x 2(n - 1)/n for an all-reduce, and
  // bytes x (n - 1) for an all-gather or reduce-scatter.
  void ModelCollective(const Flow& flow, Amount amount) {
    const CommEvent& event = flow.event;
    const uint32_t size = event.members;
    const uint32_t self = event.member;
    if (size == 1) return;
    if (self >= size || size == kNoId || !event.bytes_known) {
      unresolved_ += amount.count;
      return;
    }
    amount.modelled = true;
    const Kind kind = event.nccl      ? kNccl
                      : flow.is_torch ? kTorchCollective
                                      : kMpiCollective;
    const uint32_t root = event.peer;
    const uint32_t next = (self + 1) % size;
    // Passing `self` sends nothing, which is how a chain ends.
    const auto send_to = [&](uint32_t member) {
      if (member != self) {
        Add(kind, flow.rank, membership_.RankOf(event, member), amount);
      }
    };
    switch (event.collective) {
      case Collective::kAllReduce:
        amount.bytes = amount.bytes * 2 * (size - 1) / size;
        return send_to(next);
      case Collective::kAllGather:
      case Collective::kReduceScatter:
        amount.bytes *= size - 1;
        return send_to(next);
      case Collective::kScan:
        return send_to(next == 0 ? self : next);
      case Collective::kBroadcast:
        if (event.nccl) {
          // The chain starts at the root and ends just before it. An unknown
          // root counts as unresolved.
          return send_to(root == kNoId ? root : next == root ? self : next);
        }
        [[fallthrough]];
      case Collective::kScatter:
        // Each receiver adds the transfer from the root to itself.
        if (self != root) {
          Add(kind, membership_.RankOf(event, root), flow.rank, amount);
        }
        return;
      case Collective::kReduce:
        // In the model, NCCL passes the data along the ring to the root, and
        // MPI sends it there directly.
        return send_to(event.nccl && root != kNoId && self != root ? next
                                                                   : root);
      case Collective::kGather:
        return send_to(root);
      case Collective::kAllToAll:
        return DeferAllToAll(kind, flow, amount);
      default:
        unresolved_ += amount.count;
    }
  }

  // An all-to-all fills a cell for each pair of members, so it is only
  // collected here, until the total number of cells is known.
  void DeferAllToAll(Kind kind, const Flow& flow, const Amount& amount) {
    Group& group =
        all_to_all_[{kind, flow.event.name, flow.event.communicator}];
    group.event = &flow.event;
    group.senders[index_of_(flow.rank)] += amount;
  }

  // Adds the deferred all-to-alls, unless they would fill too many cells.
  void ExpandAllToAll() {
    // For each group, the number of members at each matrix index.
    std::vector<std::map<uint32_t, uint64_t>> receivers;
    uint64_t pairs = 0;
    for (const auto& [key, group] : all_to_all_) {
      auto& counts = receivers.emplace_back();
      const uint32_t members = group.event->members;
      if (members > kMaxPairs) pairs += members;
      for (uint32_t member = 0; member < members && pairs <= kMaxPairs;
           ++member) {
        ++counts[index_of_(
            membership_.RankOf(*group.event, member).value_or(kNoId))];
      }
      pairs += counts.size() * group.senders.size();
    }
    if (pairs > kMaxPairs) {
      matrix_.warnings.emplace_back(
          "all-to-all collectives are left out of a matrix, in which they "
          "would fill more than 262,144 rows; see --rank and --report "
          "matrix-nodes");
      return;
    }
    auto counts = receivers.begin();
    for (const auto& [key, group] : all_to_all_) {
      for (const auto& [from, amount] : group.senders) {
        AddToAll(std::get<Kind>(key), from, amount, *counts);
      }
      ++counts;
    }
  }

  // Adds `amount` from a sender at index `from` to every other member.
  void AddToAll(Kind kind, uint32_t from, const Amount& amount,
                const std::map<uint32_t, uint64_t>& counts) {
    for (const auto& [to, ranks] : counts) {
      const uint64_t others = ranks - (to == from ? 1 : 0);
      if (from == kNoId || to == kNoId) {
        unresolved_ += amount.count * others;
      } else if (others != 0) {
        matrix_.pairs[{kind, from, to}] +=
            {amount.count * others, amount.bytes * others, true};
      }
    }
  }

  const Membership& membership_;
  std::function<uint32_t(uint32_t)> index_of_;
  Matrix matrix_;
  std::map<std::tuple<Kind, format::NameId, uint64_t>, Group> all_to_all_;
  uint64_t unresolved_ = 0;  // Operations with unknown ranks or size.
};

Traffic::Traffic(ProcessContext& context)
    : context_(context),
      is_torch_call_([&names = context.names()](format::NameId call) {
        return LibraryOf(names, call) == CommLibrary::kTorch;
      }),
      membership_(context.names()) {
  const format::Process& process = context.process();
  if (process.rank && process.communicates && !process.host.empty()) {
    hosts_[*process.rank] = process.host;
  }
  context.Use<CommCalls>().SubscribeToTransfers(
      [this](const Transfer& transfer) {
        const bool is_torch = is_torch_call_[transfer.site.call];
        // NCCL's own events count what torch.distributed passes on to it.
        if (is_torch && transfer.event.nccl) return;
        Add(transfer.event, is_torch, transfer.count, transfer.bytes);
      });
}

void Traffic::OnNcclKernel(const reader::NcclKernel& kernel) {
  if (context_.selection().WantsTime(kernel.span.start_ns) &&
      context_.selection().WantsDevice(kernel.device)) {
    Add(kernel.comm_event, /*is_torch=*/false, 1, kernel.comm_event.bytes);
  }
}

void Traffic::Add(CommEvent event, bool is_torch, uint64_t count,
                  uint64_t bytes) {
  using EventKind = CommEvent::Kind;
  const uint32_t rank = context_.process().rank.value_or(kNoId);
  if (rank != kNoId) membership_.AddMember(event, rank);
  // gpuprof records a kShare event for each peer of MPI's uneven or
  // neighborhood collective, so the collective itself must not be counted
  // again.
  const bool has_shares = !is_torch && context_.process().recorded_by_gpuprof &&
                          event.collective >= Collective::kUneven;
  // A message is counted at its sender, and file I/O has no peer.
  if (event.kind == EventKind::kReceived ||
      event.kind == EventKind::kReceivePosted ||
      event.kind == EventKind::kFile || has_shares) {
    return;
  }
  const format::RankList* list = membership_.RankListOf(event);
  if (list != nullptr && event.member == kNoId) {
    event.member = list->IndexOf(rank).value_or(kNoId);
  }
  // Clear the communicator id unless it is needed to look up world ranks, so
  // that more events share a flow.
  if (list != nullptr || event.member == kNoId) event.communicator = 0;
  const auto [flow, added] = flows_.try_emplace({rank, is_torch, event});
  flow->second += {count, bytes};
  if (added && event.kind == EventKind::kShare) ++share_flows_;
}

void Traffic::Merge(Traffic& later) {
  const auto is_share = [](const auto& entry) {
    return entry.first.event.kind == CommEvent::Kind::kShare;
  };
  const bool was_in_limit = share_flows_ <= kMaxPairs;
  share_flows_ += later.share_flows_;
  if (share_flows_ > kMaxPairs) {
    if (was_in_limit) std::erase_if(flows_, is_share);
    std::erase_if(later.flows_, is_share);
  }
  for (const auto& [flow, amount] : later.flows_) flows_[flow] += amount;
  membership_.Merge(later.membership_);
  hosts_.merge(later.hosts_);
}

void Traffic::Serialize(reader::Archive& archive) {
  archive(flows_, share_flows_, membership_, hosts_);
}

Traffic::Matrix Traffic::ByRank() const {
  return MatrixBuilder(*this, [](uint32_t rank) { return rank; }).Finish();
}

Traffic::Matrix Traffic::ByHost() const {
  std::map<std::string, uint32_t> indices;
  for (const auto& [rank, host] : hosts_) indices[host] = 0;
  std::vector<std::string> hosts;
  for (auto& [host, index] : indices) {
    index = hosts.size();
    hosts.push_back(host);
  }
  absl::flat_hash_map<uint32_t, uint32_t> host_of_rank;
  for (const auto& [rank, host] : hosts_) host_of_rank[rank] = indices[host];
  Matrix matrix = MatrixBuilder(*this, [&](uint32_t rank) {
                    const auto found = host_of_rank.find(rank);
                    return found == host_of_rank.end() ? kNoId : found->second;
                  }).Finish();
  matrix.hosts = std::move(hosts);
  return matrix;
}

}  // namespace gpuprof::analysis

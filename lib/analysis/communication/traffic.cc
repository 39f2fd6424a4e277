// A collective's own messages are not on record, so they are modelled: as a
// ring where all get the result, and else as what each rank needs of each
// other.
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

// All pairs of 512 ranks.
constexpr uint64_t kMaxPairsOfAllToAll = uint64_t{1} << 18;

}  // namespace

class Traffic::Expansion {
 public:
  // `end_of` gives the row or column of a rank, or kNoId.
  Expansion(const Traffic& traffic, std::function<uint32_t(uint32_t)> end_of)
      : membership_(traffic.membership_), end_of_(std::move(end_of)) {
    for (const auto& [flow, amount] : traffic.flows_) Expand(flow, amount);
    if (traffic.shares_ > kMaxPairsOfAllToAll) {
      matrix_.warnings.emplace_back(
          "uneven all-to-alls and neighbourhood collectives are left out of "
          "the matrices, since they join more than 262,144 pairs of ranks; see "
          "--rank");
    }
  }

  Matrix Finish() && {
    ExpandAllToAll();
    if (without_ends_ != 0) {
      matrix_.notes.push_back(absl::StrCat(
          "Left out, because the traces do not give both ends and the size: ",
          Counted(without_ends_, "operation", "operations"),
          " of MPI or NCCL."));
    }
    if (absl::c_any_of(matrix_.pairs,
                       [](const auto& pair) { return pair.second.modelled; })) {
      matrix_.notes.emplace_back(
          "Modelled rows are worked out from the sizes of collectives, and not "
          "measured.");
    }
    return std::move(matrix_);
  }

 private:
  struct Group {
    const CommEvent* exchange = nullptr;
    std::map<uint32_t, Amount> senders;  // By end.
  };

  void Add(Kind kind, std::optional<uint32_t> from, std::optional<uint32_t> to,
           const Amount& amount) {
    const Pair pair = {kind, end_of_(from.value_or(kNoId)),
                       end_of_(to.value_or(kNoId))};
    if (pair.from == kNoId || pair.to == kNoId) {
      without_ends_ += amount.count;
    } else {
      matrix_.pairs[pair] += amount;
    }
  }

  void Expand(const Flow& flow, const Amount& amount) {
    const CommEvent& exchange = flow.exchange;
    if (exchange.kind == CommEvent::Kind::kCollective) {
      return Model(flow, amount);
    }
    const std::optional<uint32_t> peer =
        exchange.member == kNoId && !exchange.nccl
            ? exchange.peer
            : membership_.RankOf(exchange, exchange.peer);
    if (exchange.kind == CommEvent::Kind::kGet) {
      return Add(kOneSided, peer, flow.rank, amount);
    }
    Amount given = amount;
    given.modelled = exchange.kind == CommEvent::Kind::kShare;
    Add(exchange.nccl                            ? kNccl
        : given.modelled                         ? kMpiCollective
        : exchange.kind == CommEvent::Kind::kPut ? kOneSided
                                                 : kMessages,
        flow.rank, peer, given);
  }

  void Model(const Flow& flow, Amount amount) {
    const CommEvent& exchange = flow.exchange;
    const uint32_t size = exchange.members;
    const uint32_t own = exchange.member;
    if (size == 1) return;
    if (own >= size || size == kNoId || !exchange.bytes_known) {
      without_ends_ += amount.count;
      return;
    }
    amount.modelled = true;
    const Kind kind = exchange.nccl ? kNccl : kMpiCollective;
    const uint32_t root = exchange.peer;
    const uint32_t next = (own + 1) % size;
    const auto send_to = [&](uint32_t member) {
      if (member != own) {
        Add(kind, flow.rank, membership_.RankOf(exchange, member), amount);
      }
    };
    switch (exchange.collective) {
      case Collective::kAllReduce:
        amount.bytes = amount.bytes * 2 * (size - 1) / size;
        return send_to(next);
      case Collective::kAllGather:
      case Collective::kReduceScatter:
        amount.bytes *= size - 1;
        return send_to(next);
      case Collective::kScan:
        return send_to(next == 0 ? own : next);
      case Collective::kBroadcast:
        if (exchange.nccl) {
          return send_to(root == kNoId ? root : next == root ? own : next);
        }
        [[fallthrough]];
      case Collective::kScatter:
        if (own != root) {
          Add(kind, membership_.RankOf(exchange, root), flow.rank, amount);
        }
        return;
      case Collective::kReduce:
        return send_to(exchange.nccl && root != kNoId && own != root ? next
                                                                     : root);
      case Collective::kGather:
        return send_to(root);
      case Collective::kAllToAll:
        return NoteAllToAll(kind, flow, amount);
      default:
        without_ends_ += amount.count;
    }
  }

  void NoteAllToAll(Kind kind, const Flow& flow, const Amount& amount) {
    Group& group =
        all_to_all_[{kind, flow.exchange.name, flow.exchange.communicator}];
    group.exchange = &flow.exchange;
    group.senders[end_of_(flow.rank)] += amount;
  }

  void ExpandAllToAll() {
    // How many at each end.
    std::vector<std::map<uint32_t, uint64_t>> receivers;
    uint64_t pairs = 0;
    for (const auto& [key, group] : all_to_all_) {
      auto& ends = receivers.emplace_back();
      const uint32_t members = group.exchange->members;
      if (members > kMaxPairsOfAllToAll) pairs += members;
      for (uint32_t member = 0;
           member < members && pairs <= kMaxPairsOfAllToAll; ++member) {
        ++ends[end_of_(
            membership_.RankOf(*group.exchange, member).value_or(kNoId))];
      }
      pairs += ends.size() * group.senders.size();
    }
    if (pairs > kMaxPairsOfAllToAll) {
      matrix_.warnings.emplace_back(
          "all-to-all collectives are left out of a matrix, in which they "
          "would fill more than 262,144 rows; see --rank and --report "
          "matrix-nodes");
      return;
    }
    auto ends = receivers.begin();
    for (const auto& [key, group] : all_to_all_) {
      for (const auto& [from, amount] : group.senders) {
        Spread(std::get<Kind>(key), from, amount, *ends);
      }
      ++ends;
    }
  }

  void Spread(Kind kind, uint32_t from, const Amount& amount,
              const std::map<uint32_t, uint64_t>& ends) {
    for (const auto& [to, ranks] : ends) {
      const uint64_t others = ranks - (to == from ? 1 : 0);
      if (from == kNoId || to == kNoId) {
        without_ends_ += amount.count * others;
      } else if (others != 0) {
        matrix_.pairs[{kind, from, to}] +=
            {amount.count * others, amount.bytes * others, true};
      }
    }
  }

  const Membership& membership_;
  std::function<uint32_t(uint32_t)> end_of_;
  Matrix matrix_;
  std::map<std::tuple<Kind, format::NameId, uint64_t>, Group> all_to_all_;
  uint64_t without_ends_ = 0;
};

Traffic::Traffic(ProcessContext& context)
    : context_(context), membership_(context.names()) {
  const format::Process& process = context.process();
  if (process.rank && process.communicates && !process.host.empty()) {
    hosts_[*process.rank] = process.host;
  }
  context.Use<CommCalls>().SubscribeToTransfers(
      [this](const Transfer& transfer) {
        Add(transfer.exchange, transfer.count, transfer.bytes);
      });
}

void Traffic::OnNcclKernel(const reader::NcclKernel& kernel) {
  if (context_.selection().WantsTime(kernel.span.start_ns) &&
      context_.selection().WantsDevice(kernel.device)) {
    Add(kernel.exchange, 1, kernel.exchange.bytes);
  }
}

void Traffic::Add(CommEvent exchange, uint64_t count, uint64_t bytes) {
  using Is = CommEvent::Kind;
  const uint32_t rank = context_.process().rank.value_or(kNoId);
  if (rank != kNoId) membership_.Note(exchange, rank);
  // Our own traces have the shares of those that are uneven.
  const bool has_shares = context_.process().recorded_by_gpuprof &&
                          exchange.collective >= Collective::kUneven;
  if (exchange.kind == Is::kReceived || exchange.kind == Is::kReceivePosted ||
      exchange.kind == Is::kFile || has_shares) {
    return;
  }
  const format::RankList* list = membership_.ListOf(exchange);
  if (list != nullptr && exchange.member == kNoId) {
    exchange.member = list->PlaceOf(rank).value_or(kNoId);
  }
  if (list != nullptr || exchange.member == kNoId) exchange.communicator = 0;
  const auto [flow, added] = flows_.try_emplace({rank, exchange});
  flow->second += {count, bytes};
  if (added && exchange.kind == Is::kShare) ++shares_;
}

void Traffic::Merge(Traffic& later) {
  const auto is_share = [](const auto& entry) {
    return entry.first.exchange.kind == CommEvent::Kind::kShare;
  };
  const bool had_room = shares_ <= kMaxPairsOfAllToAll;
  shares_ += later.shares_;
  if (shares_ > kMaxPairsOfAllToAll) {
    if (had_room) std::erase_if(flows_, is_share);
    std::erase_if(later.flows_, is_share);
  }
  for (const auto& [flow, amount] : later.flows_) flows_[flow] += amount;
  membership_.Merge(later.membership_);
  hosts_.merge(later.hosts_);
}

void Traffic::Serialize(reader::Archive& archive) {
  archive(flows_, shares_, membership_, hosts_);
}

Traffic::Matrix Traffic::ByRank() const {
  return Expansion(*this, [](uint32_t rank) { return rank; }).Finish();
}

Traffic::Matrix Traffic::ByHost() const {
  std::map<std::string, uint32_t> numbers;
  for (const auto& [rank, host] : hosts_) numbers[host] = 0;
  std::vector<std::string> hosts;
  for (auto& [host, number] : numbers) {
    number = hosts.size();
    hosts.push_back(host);
  }
  absl::flat_hash_map<uint32_t, uint32_t> of_rank;
  for (const auto& [rank, host] : hosts_) of_rank[rank] = numbers[host];
  Matrix matrix = Expansion(*this, [&](uint32_t rank) {
                    const auto found = of_rank.find(rank);
                    return found == of_rank.end() ? kNoId : found->second;
                  }).Finish();
  matrix.hosts = std::move(hosts);
  return matrix;
}

}  // namespace gpuprof::analysis

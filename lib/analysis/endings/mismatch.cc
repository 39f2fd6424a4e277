// Finds a collective that the members of a communicator called differently.
// Groups the ranks' most recent collectives by communicator and sequence
// number, and compares their kind, root and size. The ranks in the minority are
// blamed or, on a tie, the ranks that departed from their earlier order of
// collectives.
#include "analysis/endings/mismatch.h"

#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::CommEvent;

// A communicator and a sequence number.
using CollectiveId = std::pair<uint64_t, uint64_t>;
// What each rank called.
using CallsByRank = std::map<uint32_t, const EnteredCollective*>;
// What the members must agree on: the kind, the root and the size.
using Signature = std::tuple<Collective, uint32_t, uint64_t>;

constexpr size_t kMaxListedVariants = 4;

// The ranks that called a collective in the same way.
struct Variant {
  const EnteredCollective* first = nullptr;  // The call of the lowest rank.
  RankSet ranks;
};

bool HasRoot(Collective kind) {
  return kind >= Collective::kBroadcast && kind <= Collective::kScatter;
}

Signature SignatureOf(const CommEvent& event, bool with_arguments) {
  const Collective kind = event.collective;
  if (!with_arguments) return {kind, 0, 0};
  return {kind, HasRoot(kind) ? event.peer : 0,
          kind == Collective::kAllReduce ? event.bytes : 0};
}

// Returns the ways in which the ranks called one collective, the most common
// first.
std::vector<Variant> VariantsOf(const CallsByRank& calls, bool with_arguments) {
  // PyTorch has one function for even and uneven blocks, and a rank whose own
  // blocks happen to be equal records the even kind.
  const bool has_uneven = absl::c_any_of(calls, [](const auto& call) {
    return call.second->event.collective == Collective::kUneven;
  });
  with_arguments &= absl::c_all_of(
      calls, [](const auto& call) { return call.second->event.bytes_known; });
  std::map<Signature, Variant> by_signature;
  for (const auto& [rank, call] : calls) {
    CommEvent event = call->event;
    if (event.collective == Collective::kUnknown) continue;
    if (has_uneven && event.collective >= Collective::kGather &&
        event.collective <= Collective::kAllToAll &&
        event.collective != Collective::kAllReduce) {
      event.collective = Collective::kUneven;
    }
    Variant& variant = by_signature[SignatureOf(event, with_arguments)];
    if (variant.first == nullptr) variant.first = call;
    variant.ranks.insert(rank);
  }
  std::vector<Variant> variants;
  variants.reserve(by_signature.size());
  for (auto& [signature, variant] : by_signature) {
    variants.push_back(std::move(variant));
  }
  absl::c_stable_sort(variants, [](const Variant& a, const Variant& b) {
    return a.ranks.size() > b.ranks.size();
  });
  return variants;
}

// Whether the variant repeats the earlier order of its lowest rank: the
// previous occurrence of the preceding collective was followed by this same
// collective.
bool KeepsEarlierOrder(const WaitGraph& graph, const Variant& variant) {
  const CommEvent& event = variant.first->event;
  std::map<uint64_t, std::pair<Signature, format::NameId>> history;
  for (const EnteredCollective& call : graph.StateOf(*variant.ranks.begin())
                                           ->progress.at(event.communicator)
                                           .recent) {
    history[call.event.sequence] = {SignatureOf(call.event, true), call.scope};
  }
  const uint64_t previous = event.sequence - 1;
  for (uint64_t i = previous - 1;
       history.contains(previous) && history.contains(i); --i) {
    if (history[i] == history[previous]) {
      return history[i + 1] == history[event.sequence];
    }
  }
  return false;
}

// Returns the variant that the others should have followed, or null if the
// evidence does not single one out.
const Variant* ExpectedVariant(const WaitGraph& graph,
                               const std::vector<Variant>& variants) {
  if (variants[0].ranks.size() > variants[1].ranks.size()) {
    return variants.data();
  }
  const Variant* expected = nullptr;
  for (const Variant& variant : variants) {
    if (!KeepsEarlierOrder(graph, variant)) continue;
    if (expected != nullptr) return nullptr;
    expected = &variant;
  }
  return expected;
}

// Returns text such as "rank 2 called MPI_Barrier in io".
std::string VariantPhrase(const EndStates& job, const Variant& variant,
                          bool with_arguments) {
  const auto& [event, call, scope] = *variant.first;
  std::string text = absl::StrCat(
      RanksPhrase(variant.ranks, "rank"), " called ",
      call == format::kNoId ? CollectivePhrase(event.collective)
                            : absl::string_view(job.names()[call]));
  if (with_arguments) {
    text += HasRoot(event.collective) ? absl::StrCat(" with root ", event.peer)
                                      : " on " + Size(event.bytes);
  }
  return text + InScopePhrase(job.names(), scope);
}

Verdict MismatchVerdict(const EndStates& job, const WaitGraph& graph,
                        const std::vector<Variant>& variants) {
  Verdict verdict = {.kind = Verdict::Kind::kMismatch};
  const Variant* expected = ExpectedVariant(graph, variants);
  const Variant& usual = expected != nullptr ? *expected : variants[0];
  const Variant& odd =
      &usual == &variants.back() ? variants[0] : variants.back();
  const Collective kind = odd.first->event.collective;
  const bool same_kind = kind == usual.first->event.collective;
  std::vector<std::string> parts = {VariantPhrase(job, odd, same_kind),
                                    VariantPhrase(job, usual, same_kind)};
  for (const Variant& variant : variants) {
    if (&variant != expected) {
      verdict.culprits.insert(variant.ranks.begin(), variant.ranks.end());
    }
    if (&variant != &odd && &variant != &usual &&
        parts.size() < kMaxListedVariants) {
      parts.push_back(VariantPhrase(job, variant, same_kind));
    }
  }
  if (expected != nullptr) {
    verdict.rank = *odd.ranks.begin();
    verdict.scope = odd.first->scope;
  }
  const char* const other =
      HasRoot(kind) ? "one with another root" : "one of another size";
  verdict.message = absl::StrCat(
      "The ranks' collectives are mismatched: ", CollectivePhrase(kind),
      " met ",
      same_kind ? other : CollectivePhrase(usual.first->event.collective),
      ". As ", AwaitedPhrase(job, odd.first->event), ", ",
      absl::StrJoin(parts, ", and "), ".",
      expected != nullptr ? "" : " The traces do not show which is wrong.");
  return verdict;
}

}  // namespace

std::optional<Verdict> FindMismatch(const EndStates& job,
                                    const WaitGraph& graph) {
  std::set<CollectiveId> awaited;
  for (const WaitGraph::Target& target : graph.targets()) {
    if (target.kind != WaitGraph::Target::Kind::kCollective) continue;
    const CommEvent& event = *target.waits.front().event;
    awaited.emplace(event.communicator, event.sequence);
  }
  std::map<CollectiveId, CallsByRank> collectives;
  for (const EndState& rank : job.ranks()) {
    if (graph.StateOf(rank.rank()) != &rank) continue;
    for (const auto& [id, progress] : rank.progress) {
      for (const EnteredCollective& call : progress.recent) {
        collectives[{id, call.event.sequence}][rank.rank()] = &call;
      }
    }
  }
  for (const auto& [id, calls] : collectives) {
    // The id 0 stands for all communicators that are not identified.
    if (id.first == 0) continue;
    const std::vector<Variant> variants =
        VariantsOf(calls, awaited.contains(id));
    if (variants.size() > 1) return MismatchVerdict(job, graph, variants);
  }
  return std::nullopt;
}

}  // namespace gpuprof::analysis

#include "reader/import/chrome/nccl_arguments.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace gpuprof::reader::chrome {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;

// Zero for an unknown type.
uint64_t SizeOf(const std::string& type) {
  constexpr std::pair<absl::string_view, uint64_t> kSizes[] = {
      {"Bool", 1},
      {"Byte", 1},
      {"Char", 1},
      {"Short", 2},
      {"Half", 2},
      {"BFloat16", 2},
      {"Int", 4},
      {"Float", 4},
      {"Long", 8},
      {"Double", 8},
      {"ComplexHalf", 4},
      {"ComplexFloat", 8},
      {"ComplexDouble", 16},
      {"UInt16", 2},
      {"UInt32", 4},
      {"UInt64", 8}};
  for (const auto& [name, size] : kSizes) {
    if (name == type) return size;
  }
  return absl::StartsWith(type, "Float8") ? 1 : 0;
}

struct Operation {
  absl::string_view name;
  CommEvent::Kind kind;
  Collective collective;
  bool by_output;
};

// Those that PyTorch coalesces give the size of only one of their tensors.
const Operation* OperationNamed(const std::string& given) {
  constexpr auto kAll = CommEvent::Kind::kCollective;
  static constexpr Operation kOperations[] = {
      {"allreduce", kAll, Collective::kAllReduce, false},
      {"allgather", kAll, Collective::kAllGather, false},
      {"reducescatter", kAll, Collective::kReduceScatter, true},
      {"alltoall", kAll, Collective::kAllToAll, false},
      {"alltoallv", kAll, Collective::kUneven, false},
      {"broadcast", kAll, Collective::kBroadcast, false},
      {"reduce", kAll, Collective::kReduce, false},
      {"gather", kAll, Collective::kGather, false},
      {"scatter", kAll, Collective::kScatter, true},
      {"send", CommEvent::Kind::kSend, Collective::kUnknown, false},
      {"recv", CommEvent::Kind::kReceivePosted, Collective::kUnknown, true}};
  // "_allgather_base", "all_gather_into_tensor" and "allGatherSingleImpl" are
  // one.
  const std::string name =
      absl::StrReplaceAll(absl::AsciiStrToLower(given), {{"base", ""},
                                                         {"single", ""},
                                                         {"impl", ""},
                                                         {"into", ""},
                                                         {"tensor", ""},
                                                         {"_", ""}});
  const Operation* found = absl::c_find_if(
      kOperations, [&](const Operation& one) { return name == one.name; });
  return found == std::end(kOperations) ? nullptr : found;
}

}  // namespace

bool NcclArguments::Read(JsonScanner& json, absl::string_view key) {
  if (key == "Collective name") {
    json.Text(collective);
  } else if (key == "dtype") {
    json.Text(type);
  } else if (key == "Process Group Name") {
    json.Text(group);
  } else if (key == "Process Group Ranks") {
    json.Text(group_ranks);
  } else if (key == "In split size") {
    json.Text(splits);
  } else if (key == "In msg nelems") {
    elements_in = json.Integer();
  } else if (key == "Out msg nelems") {
    elements_out = json.Integer();
  } else if (key == "Group size") {
    members = json.Integer();
  } else if (key == "Dst Rank" || key == "Src Rank" || key == "Root Rank") {
    peer = json.Integer();
  } else {
    return false;
  }
  any = true;
  return true;
}

std::optional<CommEvent> NcclArguments::ToExchange(ProcessGroups& groups) const {
  const Operation* operation = any ? OperationNamed(collective) : nullptr;
  if (operation == nullptr) return std::nullopt;
  const std::optional<uint64_t>& elements =
      operation->by_output ? elements_out : elements_in;
  if (!elements || *elements > INT64_MAX / 16 || SizeOf(type) == 0 ||
      !members || *members == 0 || *members > INT32_MAX) {
    return std::nullopt;
  }
  CommEvent exchange = {.kind = operation->kind,
                       .collective = operation->collective,
                       .nccl = true,
                       .peer = peer.value_or(kNoId),
                       .members = *members,
                       .communicator = groups.Add(group, group_ranks, *members),
                       .bytes = *elements * SizeOf(type)};
  if (exchange.collective == Collective::kAllToAll ||
      exchange.collective == Collective::kUneven) {
    const bool even = splits.empty() || splits == "[]";
    exchange.collective = even ? Collective::kAllToAll : Collective::kUneven;
    if (even) exchange.bytes /= *members;
  }
  return exchange;
}

}  // namespace gpuprof::reader::chrome

// Converts the arguments that PyTorch attaches to an NCCL kernel in a Chrome
// trace into a CommEvent, gpuprof's description of one send, receive or
// collective.
#include "reader/import/chrome/nccl_arguments.h"

#include <algorithm>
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

// Returns the size in bytes of a PyTorch dtype, or zero if it is unknown.
uint64_t DtypeSize(const std::string& type) {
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
  // Whether the message size is that of the output tensor, not the input.
  bool uses_output;
};

// Returns null for an unknown operation. Coalesced operations are left out on
// purpose, because PyTorch gives the size of only one of their tensors.
const Operation* FindOperation(const std::string& raw_name) {
  constexpr auto kColl = CommEvent::Kind::kCollective;
  static constexpr Operation kOperations[] = {
      {"allreduce", kColl, Collective::kAllReduce, false},
      {"allgather", kColl, Collective::kAllGather, false},
      {"reducescatter", kColl, Collective::kReduceScatter, true},
      {"alltoall", kColl, Collective::kAllToAll, false},
      {"alltoallv", kColl, Collective::kUneven, false},
      {"broadcast", kColl, Collective::kBroadcast, false},
      {"reduce", kColl, Collective::kReduce, false},
      {"gather", kColl, Collective::kGather, false},
      {"scatter", kColl, Collective::kScatter, true},
      {"send", CommEvent::Kind::kSend, Collective::kUnknown, false},
      {"recv", CommEvent::Kind::kReceivePosted, Collective::kUnknown, true}};
  // Normalize the name: "_allgather_base", "all_gather_into_tensor" and
  // "allGatherSingleImpl" are all the same operation.
  const std::string name =
      absl::StrReplaceAll(absl::AsciiStrToLower(raw_name), {{"base", ""},
                                                            {"single", ""},
                                                            {"impl", ""},
                                                            {"into", ""},
                                                            {"tensor", ""},
                                                            {"_", ""}});
  const Operation* found = absl::c_find_if(
      kOperations, [&](const Operation& op) { return name == op.name; });
  return found == std::end(kOperations) ? nullptr : found;
}

}  // namespace

bool NcclArguments::Read(JsonScanner& json, absl::string_view key) {
  if (key == "Collective name") {
    json.ReadText(collective);
  } else if (key == "dtype") {
    json.ReadText(type);
  } else if (key == "Process Group Name") {
    json.ReadText(group);
  } else if (key == "Process Group Ranks") {
    json.ReadText(group_ranks);
  } else if (key == "In split size") {
    json.ReadText(splits);
  } else if (key == "In msg nelems") {
    elements_in = json.ReadInt();
  } else if (key == "Out msg nelems") {
    elements_out = json.ReadInt();
  } else if (key == "Seq") {
    sequence = json.ReadInt();
  } else if (key == "Group size") {
    members = json.ReadInt();
  } else if (key == "Dst Rank" || key == "Src Rank" || key == "Root Rank") {
    peer = json.ReadInt();
  } else {
    return false;
  }
  has_any = true;
  return true;
}

std::optional<CommEvent> NcclArguments::ToCommEvent(
    ProcessGroups& groups) const {
  const Operation* operation = has_any ? FindOperation(collective) : nullptr;
  if (operation == nullptr) return std::nullopt;
  const std::optional<uint64_t>& elements =
      operation->uses_output ? elements_out : elements_in;
  // The largest dtype has 16 bytes, so the size below cannot overflow.
  if (!elements || *elements > INT64_MAX / 16 || DtypeSize(type) == 0 ||
      !members || *members == 0 || *members > INT32_MAX) {
    return std::nullopt;
  }
  CommEvent event = {.kind = operation->kind,
                     .collective = operation->collective,
                     .nccl = true,
                     .peer = peer.value_or(kNoId),
                     .members = *members,
                     .communicator = groups.Add(group, group_ranks, *members),
                     .bytes = *elements * DtypeSize(type)};
  // Only collectives keep PyTorch's sequence number. Sends and receives have
  // one too, but it is not counted per peer, so it cannot match a send to its
  // receive. The number is also useless without the name of its process group.
  if (event.kind == CommEvent::Kind::kCollective && !group.empty()) {
    event.sequence = std::max<int64_t>(sequence.value_or(0), 0);
  }
  if (event.collective == Collective::kAllToAll ||
      event.collective == Collective::kUneven) {
    // An all-to-all is even if it has no split sizes, so that every peer gets
    // the same amount. CommEvent::bytes is then the amount sent to one peer.
    const bool is_even = splits.empty() || splits == "[]";
    event.collective = is_even ? Collective::kAllToAll : Collective::kUneven;
    if (is_even) event.bytes /= *members;
  }
  return event;
}

}  // namespace gpuprof::reader::chrome

// Extracts one rank's operations from a parsed dump of PyTorch's flight
// recorder. The dump's "pg_config" gives the members of each process group,
// "entries" has one record for each recent operation, and "pg_status" gives the
// progress of the groups that have no entries.
#include "reader/import/flight_recorder/operations.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/format/rank_list.h"
#include "common/format/stable_hash.h"

namespace gpuprof::reader::flight_recorder {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using Id = Values::Id;

// A pickle can use one value any number of times. These limits keep the work
// proportional to the size of the file.
constexpr size_t kMaxEntries = 1 << 20;  // The newest are read.
constexpr size_t kMaxNameBytes = 256;
constexpr size_t kMaxTensors = 64;
constexpr size_t kMaxDimensions = 16;
constexpr size_t kMaxRankListBytes = size_t{64} << 20;  // Over all groups.
constexpr int64_t kLatestTimeNs = int64_t{1} << 61;

// Substrings that identify a collective, in an operation's name from which the
// underscores have been removed. The first match wins.
constexpr std::pair<absl::string_view, Collective> kCollectives[] = {
    {"barrier", Collective::kBarrier},
    {"allreduce", Collective::kAllReduce},
    {"allgather", Collective::kAllGather},
    {"reducescatter", Collective::kReduceScatter},
    {"alltoall", Collective::kUneven},
    {"broadcast", Collective::kBroadcast},
    {"reduce", Collective::kReduce},
    {"gather", Collective::kGather},
    {"scatter", Collective::kScatter}};

// Prefixes of the names of PyTorch's data types. The first match wins.
constexpr std::pair<absl::string_view, uint64_t> kElementBytes[] = {
    {"Float8", 1}, {"Float4", 1},   {"Float", 4}, {"Double", 8},
    {"Half", 2},   {"BFloat16", 2}, {"Long", 8},  {"Int", 4},
    {"Short", 2},  {"Char", 1},     {"Byte", 1},  {"Bool", 1}};

Collective CollectiveNamed(absl::string_view name) {
  const std::string letters = absl::StrReplaceAll(name, {{"_", ""}});
  for (const auto& [part, collective] : kCollectives) {
    if (absl::StrContains(letters, part)) return collective;
  }
  return Collective::kUnknown;
}

// One element of the dump's "entries": an operation and its sequence numbers in
// its process group. A "message" is a point-to-point send or receive.
struct Entry {
  Id record = Values::kNone;
  absl::string_view group;
  absl::string_view name;  // Such as "all_reduce" or "send 0->1".
  bool is_message = false;
  bool is_finished = false;
  int64_t sequence = 0;          // PyTorch's collective_seq_id.
  int64_t message_sequence = 0;  // PyTorch's p2p_seq_id.
};

class OperationReader {
 public:
  OperationReader(const Values& dump, uint32_t rank, NameTable& names)
      : dump_(dump), rank_(rank), names_(names) {}

  RankOperations Read() && {
    ReadGroups();
    const std::vector<Entry> entries = ReadEntries();
    for (const Entry& entry : entries) Add(entry);
    ReadStatus(entries);
    for (const auto& [name, group] : groups_) {
      if (group.finished <= 0) continue;
      CommEvent& event = result_.reached.emplace_back(group.event);
      event.kind = CommEvent::Kind::kReached;
      event.sequence = group.finished;
    }
    return std::move(result_);
  }

 private:
  struct Group {
    CommEvent event;  // The fields that the group's collectives share.
    bool has_entries = false;
    int64_t finished = 0;  // The number of the last finished collective.
  };

  [[nodiscard]] absl::string_view Name(Id id) const {
    return dump_.Text(id).substr(0, kMaxNameBytes);
  }
  [[nodiscard]] int64_t Number(Id record, absl::string_view key) const {
    return std::max<int64_t>(
        dump_.Integer(dump_.Field(record, key)).value_or(0), 0);
  }

  // Returns the process group called `name`, and creates it if it is new. Its
  // communicator id is a hash of the name, which is the same on all members and
  // unique in the job.
  Group& GroupNamed(absl::string_view name) {
    const auto [entry, is_new] = groups_.try_emplace(name);
    if (is_new) {
      uint64_t& id = entry->second.event.communicator = 1;
      for (const char c : name) {
        id = format::MixIds(id, static_cast<uint8_t>(c));
      }
    }
    return entry->second;
  }

  void ReadGroups() {
    const auto items =
        dump_.KeysAndValues(dump_.Field(dump_.root, "pg_config"));
    size_t list_bytes = 0;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      CommEvent& event = GroupNamed(Name(items[i])).event;
      // The list is a string such as "[0, 1, 2]".
      const absl::string_view list =
          dump_.Text(dump_.Field(items[i + 1], "ranks"));
      list_bytes += list.size();
      if (list_bytes > kMaxRankListBytes) return;
      std::vector<uint32_t> ranks;
      bool is_valid = true;
      for (const absl::string_view word :
           absl::StrSplit(list, absl::ByAnyChar("[], "), absl::SkipEmpty())) {
        is_valid &= absl::SimpleAtoi(word, &ranks.emplace_back());
      }
      const auto own = absl::c_find(ranks, rank_);
      if (!is_valid || own == ranks.end()) continue;
      event.name = names_.Intern(format::RankList::Format(ranks));
      event.member = own - ranks.begin();
      event.members = ranks.size();
      if (Name(dump_.Field(items[i + 1], "desc")) == "default_pg") {
        result_.world_size = ranks.size();
      }
    }
  }

  [[nodiscard]] std::vector<Entry> ReadEntries() const {
    auto records = dump_.List(dump_.Field(dump_.root, "entries"));
    records = records.last(std::min(records.size(), kMaxEntries));
    std::vector<Entry> entries;
    for (const Id record : records) {
      const auto group = dump_.List(dump_.Field(record, "process_group"));
      // The name starts with that of the backend, as in "nccl:all_reduce".
      absl::string_view name = Name(dump_.Field(record, "profiling_name"));
      name.remove_prefix(name.find(':') + 1);
      if (group.empty() || name.empty()) continue;
      entries.push_back(
          {.record = record,
           .group = Name(group[0]),
           .name = name,
           .is_message = Number(record, "is_p2p") != 0 ||
                         absl::StartsWith(name, "send") ||
                         absl::StartsWith(name, "recv"),
           .is_finished = Name(dump_.Field(record, "state")) == "completed" ||
                          Number(record, "retired") != 0,
           // Before PyTorch 2.4, the key was "seq_id".
           .sequence = std::max(Number(record, "collective_seq_id"),
                                Number(record, "seq_id")),
           .message_sequence = Number(record, "p2p_seq_id")});
    }
    // The operations of a coalesced batch have no completion state of their
    // own. They take that of the entry "coalesced", which follows them and has
    // the same sequence numbers.
    for (size_t i = entries.size(); i-- > 1;) {
      const Entry& next = entries[i];
      Entry& entry = entries[i - 1];
      entry.is_finished |= next.is_finished && next.group == entry.group &&
                           next.sequence == entry.sequence &&
                           next.message_sequence == entry.message_sequence;
    }
    std::erase_if(entries,
                  [](const Entry& entry) { return entry.name == "coalesced"; });
    return entries;
  }

  // Returns the total size of the entry's input or output tensors, if known.
  [[nodiscard]] std::optional<uint64_t> BytesOf(Id record, bool output) const {
    const auto sizes = dump_.List(
        dump_.Field(record, output ? "output_sizes" : "input_sizes"));
    const auto types = dump_.List(
        dump_.Field(record, output ? "output_dtypes" : "input_dtypes"));
    if (sizes.size() != types.size() || sizes.size() > kMaxTensors) {
      return std::nullopt;
    }
    uint64_t total = 0;
    for (size_t i = 0; i < sizes.size(); ++i) {
      const auto* element =
          absl::c_find_if(kElementBytes, [&](const auto& type) {
            return absl::StartsWith(Name(types[i]), type.first);
          });
      const auto dimensions = dump_.List(sizes[i]);
      if (element == std::end(kElementBytes) ||
          dimensions.size() > kMaxDimensions) {
        return std::nullopt;
      }
      uint64_t bytes = element->second;
      for (const Id length : dimensions) {
        bytes *= static_cast<uint64_t>(dump_.Integer(length).value_or(0));
      }
      total += bytes;
    }
    return total < uint64_t{1} << 50 ? std::optional(total) : std::nullopt;
  }

  [[nodiscard]] Operation ToOperation(const Entry& entry, CommEvent event) {
    const absl::string_view name = entry.name.substr(0, entry.name.find(' '));
    // An entry does not show how long the host waited. The same is true of an
    // NCCL call, so mark the event as NCCL's whatever the backend.
    event.nccl = true;
    if (entry.is_message) {
      // The name ends in "0->1" or "1<-0", which are ranks in the group.
      const bool sends = absl::StartsWith(name, "send");
      event.kind =
          sends ? CommEvent::Kind::kSend : CommEvent::Kind::kReceivePosted;
      event.peer = NumberAfter(entry.name, sends ? "->" : "<-").value_or(kNoId);
    } else {
      event.kind = CommEvent::Kind::kCollective;
      event.collective = CollectiveNamed(name);
      event.sequence = entry.sequence;
    }
    // CommEvent::bytes is the size of one rank's block. For a reduce-scatter or
    // a scatter, that is the size of the output and not of the input.
    const std::optional<uint64_t> bytes =
        BytesOf(entry.record, event.collective == Collective::kReduceScatter ||
                                  event.collective == Collective::kScatter);
    event.bytes = bytes.value_or(0);
    event.bytes_known = bytes.has_value();
    last_ns_ = std::clamp(Number(entry.record, "time_created_ns"), last_ns_,
                          kLatestTimeNs);
    return {names_.InternInDomain(format::kTorchDomain, name), last_ns_, event};
  }

  // Returns the innermost Python frame outside PyTorch in the entry's stack, as
  // "function at file.py:12", or kNoId if there is none.
  [[nodiscard]] NameId CallerOf(Id record) {
    for (const Id frame : dump_.List(dump_.Field(record, "frames"))) {
      const absl::string_view path =
          dump_.Text(dump_.Field(frame, "filename")).substr(0, 4096);
      if (!absl::EndsWith(path, ".py") || absl::StrContains(path, "/torch/")) {
        continue;
      }
      return names_.Intern(absl::StrCat(
          Name(dump_.Field(frame, "name")), kBeforeLocation,
          path.substr(path.rfind('/') + 1), ":", Number(frame, "line")));
    }
    return kNoId;
  }

  void Add(const Entry& entry) {
    Group& group = GroupNamed(entry.group);
    // The group's collectives before its first entry have finished. A message
    // has the number of the last collective before it.
    if (!std::exchange(group.has_entries, true)) {
      group.finished = entry.sequence - (entry.is_message ? 0 : 1);
    }
    if (entry.is_finished) {
      result_.finished.push_back(ToOperation(entry, group.event));
    } else if (!result_.current) {
      result_.current = ToOperation(entry, group.event);
      result_.caller = CallerOf(entry.record);
    }
  }

  // Reads from "pg_status" the last completed collective of each group that has
  // no entries. The keys of "pg_status" are not group names, but indices that
  // number this rank's groups in order of creation. A group's name is a number
  // too, which counts the whole job's groups in the same order. So the nth
  // index belongs to the nth name, provided that there are equally many of both
  // and no entry contradicts the pairing.
  void ReadStatus(const std::vector<Entry>& entries) {
    std::map<int64_t, Id> by_index;
    const auto items =
        dump_.KeysAndValues(dump_.Field(dump_.root, "pg_status"));
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      by_index[dump_.Integer(items[i]).value_or(-1)] = items[i + 1];
    }
    std::map<int64_t, absl::string_view> by_number;
    for (const auto& [name, group] : groups_) {
      int64_t number = 0;
      if (!absl::SimpleAtoi(name, &number)) return;
      by_number[number] = name;
    }
    if (by_index.size() != by_number.size()) return;
    std::map<int64_t, absl::string_view> paired;
    auto number = by_number.begin();
    for (const auto& [index, status] : by_index) {
      paired[index] = (number++)->second;
    }
    for (const Entry& entry : entries) {
      const auto found = paired.find(Number(entry.record, "pg_id"));
      if (found == paired.end() || found->second != entry.group) return;
    }
    for (const auto& [index, status] : by_index) {
      Group& group = groups_[paired[index]];
      if (group.has_entries) continue;
      group.finished = Number(status, "last_completed_collective");
    }
  }

  const Values& dump_;
  uint32_t rank_;
  NameTable& names_;
  std::map<absl::string_view, Group> groups_;  // By name.
  int64_t last_ns_ = 0;
  RankOperations result_;
};

}  // namespace

RankOperations ReadOperations(const Values& dump, uint32_t rank,
                              NameTable& names) {
  return OperationReader(dump, rank, names).Read();
}

}  // namespace gpuprof::reader::flight_recorder

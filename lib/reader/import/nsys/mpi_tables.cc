// MPI's calls. A call has a row for each message or request, and ranks are
// those of its communicator.
#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "reader/import/nsys/process_tables.h"

namespace gpuprof::reader::nsys {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;
using sqlite::Rows;
using Kind = CommEvent::Kind;

// `function` is in lower case, without its prefix.
Collective CollectiveNamed(absl::string_view function) {
  constexpr std::pair<absl::string_view, Collective> kCollectives[] = {
      {"barrier", Collective::kBarrier},
      {"bcast", Collective::kBroadcast},
      {"reduce", Collective::kReduce},
      {"gather", Collective::kGather},
      {"scatter", Collective::kScatter},
      {"allreduce", Collective::kAllReduce},
      {"allgather", Collective::kAllGather},
      {"reduce_scatter_block", Collective::kReduceScatter},
      {"alltoall", Collective::kAllToAll},
      {"gatherv", Collective::kGather},
      {"scatterv", Collective::kScatter},
      {"scan", Collective::kScan},
      {"exscan", Collective::kScan},
      {"alltoallv", Collective::kUneven},
      {"alltoallw", Collective::kUneven}};
  absl::ConsumePrefix(&function, "i");
  for (const auto& [name, collective] : kCollectives) {
    if (name == function) return collective;
  }
  return Collective::kUnknown;
}

// Where each member gets a rank's block, the tables give the sum; and with
// MPI_IN_PLACE, which they do not tell of, the sum for the others.
std::optional<int64_t> BlockOf(const CommEvent& collective, const Rows& row) {
  const std::optional<int64_t> sent = row.Find("size");
  const int64_t all = collective.members;
  switch (collective.collective) {
    case Collective::kBroadcast:
    case Collective::kScatter:
      return row.Find("recvSize");
    case Collective::kAllReduce:
    case Collective::kAllGather:
    case Collective::kReduceScatter:
    case Collective::kAllToAll:
      if (!sent || all < 2 || *sent == 0) return all == 0 ? std::nullopt : sent;
      if ((*sent % all == 0) == (*sent % (all - 1) == 0)) return std::nullopt;
      return *sent / (*sent % all == 0 ? all : all - 1);
    case Collective::kUnknown:
    case Collective::kScan:
      return std::nullopt;
    default:
      return sent;
  }
}

class MpiCalls {
 public:
  explicit MpiCalls(ProcessTables& tables) : tables_(tables) {
    const std::optional<uint32_t> rank = tables.summary.process.rank;
    for (Rows row = tables.database.Table(
             "MPI_COMMUNICATORS",
             absl::StrCat("WHERE rank = ", rank.value_or(0),
                          " ORDER BY timestamp"));
         !row.done(); row.Next()) {
      AddCommunicator(row);
    }
  }

  void Dispatch(const Rows& row) {
    const std::optional<format::Span> span = ProcessTables::SpanOf(row);
    if (!span) {
      ++tables_.summary.invalid_host_records;
      return;
    }
    tid_ = ThreadOf(row);
    time_ns_ = span->start_ns;
    const std::string name = tables_.String(row, "textId");
    call_ = tables_.names.InternInDomain(format::kMpiDomain, name);
    if (std::exchange(begun_[tid_], {time_ns_, call_}) !=
        std::pair(time_ns_, call_)) {
      tables_.NoteThread(tid_, *span);
      tables_.intervals.Begin({call_, tid_, tid_, time_ns_, span->end_ns()});
    }
    const std::string function =
        absl::AsciiStrToLower(absl::StripPrefix(name, "MPI_"));
    const auto request = row.Get<int64_t>("requestHandle");
    const bool is_message = row.Find("parts").has_value();
    if (is_message && !row.Find("remoteRank")) return;  // MPI_PROC_NULL.
    if (!is_message && !row.Find("commHandle")) {
      return TellWithoutCommunicator(function, request);
    }
    CommEvent exchange = CommunicatorOf(row);
    if (is_message) {
      DescribeMessage(function, row, exchange);
    } else {
      exchange.kind = Kind::kCollective;
      exchange.collective = CollectiveNamed(function);
      exchange.peer = IdIn(row, "rootRank");
      const std::optional<int64_t> block = BlockOf(exchange, row);
      exchange.bytes_known = block.has_value();
      exchange.bytes = block.value_or(0);
    }
    // Where its two halves are alike, one row stands for both.
    if (row.Get("parts") == 1 && absl::StrContains(function, "sendrecv")) {
      exchange.kind = Kind::kSend;
      Note(exchange);
      exchange.kind = Kind::kReceivePosted;
    }
    if (request != 0) {
      exchange.request = ++last_request_;
      requests_[request] = {exchange, absl::EndsWith(function, "_init")};
      if (!requests_[request].persistent) Note(exchange);
      return;
    }
    if (exchange.kind == Kind::kReceivePosted) {
      exchange.kind =
          absl::EndsWith(function, "probe") ? Kind::kProbed : Kind::kReceived;
      if (!absl::StrContains(function, "sendrecv")) exchange.name = call_;
    }
    Note(exchange);
  }

 private:
  struct Request {
    CommEvent exchange;
    bool persistent = false;
  };

  static uint32_t IdIn(const Rows& row, absl::string_view column) {
    const auto id = row.Get<int64_t>(column, -1);
    return id < 0 || id > INT32_MAX ? kNoId : static_cast<uint32_t>(id);
  }

  // An intercommunicator is not listed. Its bytes count, and its ranks are
  // unknown.
  [[nodiscard]] CommEvent CommunicatorOf(const Rows& row) const {
    const auto known = communicators_.find(
        {row.Get<int64_t>("commHandle"), row.Get<int64_t>("commUid")});
    if (known != communicators_.end()) return known->second;
    return {.member = 0,
            .members = 0,
            .communicator = uint64_t{tables_.summary.process.rank.value_or(0)}
                            << 48};
  }

  // The parts of a split share their id, and differ in their first rank.
  void AddCommunicator(const Rows& row) {
    const auto parent = latest_.find(row.Get<int64_t>("parentHandle"));
    CommEvent made = parent == latest_.end() ? CommEvent() : parent->second;
    const std::optional<int64_t> id = row.Find("commUid");
    if (!id && row.Get<int64_t>("parentHandle") != 0) return;
    constexpr uint64_t kPrime = 1'000'003;
    made.communicator = (made.communicator * kPrime + id.value_or(1)) * kPrime +
                        row.Get<uint64_t>("groupRoot");
    if (row.Find("size")) {
      made.member = IdIn(row, "localRank");
      made.members = IdIn(row, "size");
    }
    if (made.member == kNoId || made.members == kNoId) return;
    if (communicators_.empty()) {
      made.name = tables_.names.Intern(absl::StrCat("0-", made.members - 1));
      world_ = made;
    } else if (row.Find("size")) {
      made.name = kNoId;
    }
    const auto handle = row.Get<int64_t>("commHandle");
    communicators_[{handle, id.value_or(0)}] = latest_[handle] = made;
  }

  // Of MPI_Sendrecv, the row of the send has no length.
  static void DescribeMessage(const std::string& function, const Rows& row,
                              CommEvent& out) {
    const bool sends = absl::StrContains(function, "sendrecv")
                           ? row.Find("start") == row.Find("end")
                           : absl::StrContains(function, "send");
    out.kind = sends ? Kind::kSend : Kind::kReceivePosted;
    out.name = kNoId;
    out.peer = IdIn(row, "remoteRank");
    out.tag = IdIn(row, "tag");
    out.bytes = row.Get<uint64_t>("size");
  }

  void TellWithoutCommunicator(const std::string& function, int64_t handle) {
    const bool init = function == "init" || function == "init_thread";
    if ((init || function == "finalize") && world_.members != kNoId) {
      CommEvent all = world_;
      all.kind = Kind::kCollective;
      all.collective = init ? Collective::kInit : Collective::kFinalize;
      return Note(all);
    }
    const auto found = requests_.find(handle);
    if (found == requests_.end()) return;
    CommEvent exchange = found->second.exchange;
    if (absl::StartsWith(function, "start")) return Note(exchange);
    // Neither a wildcard nor the size of what arrived is on record.
    exchange.kind = exchange.kind == Kind::kReceivePosted ? Kind::kReceived
                                                          : Kind::kCompleted;
    Note(exchange);
    if (!found->second.persistent) requests_.erase(found);
  }

  void Note(const CommEvent& exchange) {
    tables_.intervals.Note(exchange, tid_, time_ns_);
  }

  ProcessTables& tables_;
  // By handle and id, and by handle alone, which is used again.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, CommEvent> communicators_;
  absl::flat_hash_map<int64_t, CommEvent> latest_;
  CommEvent world_;
  absl::flat_hash_map<int64_t, Request> requests_;
  uint32_t last_request_ = 0;
  absl::flat_hash_map<uint32_t, std::pair<int64_t, NameId>> begun_;
  // Of the row being told.
  uint32_t tid_ = 0;
  int64_t time_ns_ = 0;
  NameId call_ = 0;
};

}  // namespace

void FeedMpi(ProcessTables& tables) {
  const auto calls = std::make_shared<MpiCalls>(tables);
  for (const char* table : kMpiTables) {
    if (!tables.database.Has(table)) continue;
    const char* parts =
        absl::StrContains(table, "P2P")
            ? ", count(*) OVER (PARTITION BY globalTid, start) AS parts"
            : "";
    // The longer row of a call comes first, and so gives its length.
    tables.Feed(tables.database.Query(absl::StrCat(
                    "SELECT *", parts, " FROM ", table, " ",
                    tables.Where("globalTid"), "ORDER BY start, end DESC")),
                KWayMerge::kScopes, [calls](const Rows& row) { calls->Dispatch(row); });
  }
}

}  // namespace gpuprof::reader::nsys

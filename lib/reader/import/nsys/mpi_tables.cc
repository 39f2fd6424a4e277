// Reads the MPI tables of an Nsight Systems export. A call has one row for each
// of its messages or requests. It becomes a scope, and each row a CommEvent in
// that scope. The ranks in a row are relative to the row's communicator.
//
// A scope is a named interval on a thread, and a CommEvent
// (common/format/comm_event.h) describes one send, receive or collective. The
// export is an SQLite file. ProcessTables (process_tables.h) holds the state of
// the process being read. This file registers queries with it. Their handlers
// run later, when ProcessTables merges all rows in time order.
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
using sqlite::Cursor;
using Kind = CommEvent::Kind;

// `function` is in lower case and without "MPI_". A non-blocking collective,
// such as "ibcast", maps to its blocking form.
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

// Returns the size in bytes of a block, the data that a collective moves for
// one rank, or nullopt if it is unknown. Where each of the n ranks receives a
// block, the column "size" is n x block, or (n - 1) x block with MPI_IN_PLACE.
// The export does not record MPI_IN_PLACE, so the block is known only if
// exactly one of n and n - 1 divides the size.
std::optional<int64_t> BlockBytes(const CommEvent& collective,
                                  const Cursor& row) {
  const std::optional<int64_t> size = row.TryGet("size");
  const int64_t ranks = collective.members;
  switch (collective.collective) {
    case Collective::kBroadcast:
    case Collective::kScatter:
      return row.TryGet("recvSize");
    case Collective::kAllReduce:
    case Collective::kAllGather:
    case Collective::kReduceScatter:
    case Collective::kAllToAll:
      if (!size || ranks == 0) return std::nullopt;
      if (ranks == 1 || *size == 0) return size;
      if ((*size % ranks == 0) == (*size % (ranks - 1) == 0)) return {};
      return *size / (*size % ranks == 0 ? ranks : ranks - 1);
    case Collective::kUnknown:
    case Collective::kScan:
      return std::nullopt;
    default:
      return size;
  }
}

// Converts the rows of one process, and tracks its communicators and requests.
class MpiCalls {
 public:
  explicit MpiCalls(ProcessTables& tables) : tables_(tables) {
    const std::optional<uint32_t> rank = tables.summary.process.rank;
    for (Cursor row = tables.database.Select(
             "MPI_COMMUNICATORS",
             absl::StrCat("WHERE rank = ", rank.value_or(0),
                          " ORDER BY timestamp"));
         !row.done(); row.Next()) {
      AddCommunicator(row);
    }
  }

  // Handles one row of any MPI table. The rows must come in time order.
  void Dispatch(const Cursor& row) {
    const std::optional<format::Span> span = ReadSpan(row);
    if (!span) {
      ++tables_.summary.invalid_host_records;
      return;
    }
    tid_ = ReadTid(row);
    time_ns_ = span->start_ns;
    const std::string name = tables_.String(row, "textId");
    call_ = tables_.names.InternInDomain(format::kMpiDomain, name);
    // Only the first row of a call begins its scope.
    if (std::exchange(last_calls_[tid_], {time_ns_, call_}) !=
        std::pair(time_ns_, call_)) {
      tables_.CoverThread(tid_, *span);
      tables_.intervals.Begin({call_, tid_, tid_, time_ns_, span->end_ns()});
    }
    const std::string function =
        absl::AsciiStrToLower(absl::StripPrefix(name, "MPI_"));
    const auto request = row.Get<int64_t>("requestHandle");
    // Only the query of point-to-point events has the column "parts", which is
    // the number of rows of the call.
    const bool is_message = row.TryGet("parts").has_value();
    if (is_message && !row.TryGet("remoteRank")) return;  // MPI_PROC_NULL.
    if (!is_message && !row.TryGet("commHandle")) {
      return DispatchOtherCall(function, request);
    }
    CommEvent event = FindCommunicator(row);
    if (is_message) {
      ReadMessage(function, row, event);
    } else {
      event.kind = Kind::kCollective;
      event.collective = CollectiveNamed(function);
      event.peer = ReadId(row, "rootRank");
      const std::optional<int64_t> block = BlockBytes(event, row);
      event.bytes_known = block.has_value();
      event.bytes = block.value_or(0);
    }
    // If MPI_Sendrecv's send and receive have the same arguments, one row
    // stands for both.
    if (row.Get("parts") == 1 && absl::StrContains(function, "sendrecv")) {
      event.kind = Kind::kSend;
      Emit(event);
      event.kind = Kind::kReceivePosted;
    }
    // A non-blocking call starts its operation now, and a persistent request
    // (MPI_Send_init and the like) at each MPI_Start.
    if (request != 0) {
      event.request = ++last_request_;
      requests_[request] = {event, absl::EndsWith(function, "_init")};
      if (!requests_[request].is_persistent) Emit(event);
      return;
    }
    // A blocking receive or probe completes within the call.
    if (event.kind == Kind::kReceivePosted) {
      event.kind =
          absl::EndsWith(function, "probe") ? Kind::kProbed : Kind::kReceived;
      // event.name is the call to which reports attribute the received bytes.
      // It is left unset for MPI_Sendrecv, for which only the sent bytes count.
      if (!absl::StrContains(function, "sendrecv")) event.name = call_;
    }
    Emit(event);
  }

 private:
  struct Request {
    CommEvent event;
    bool is_persistent = false;
  };

  // Reads a rank, a tag or a size. NULL and negative values, such as wildcards,
  // give kNoId.
  static uint32_t ReadId(const Cursor& row, absl::string_view column) {
    const auto id = row.Get<int64_t>(column, -1);
    return id < 0 || id > INT32_MAX ? kNoId : static_cast<uint32_t>(id);
  }

  // Returns an event with only the communicator's fields set. The export does
  // not list intercommunicators, so their members are unknown, though the bytes
  // sent on them are still counted.
  [[nodiscard]] CommEvent FindCommunicator(const Cursor& row) const {
    const auto known = communicators_.find(
        {row.Get<int64_t>("commHandle"), row.Get<int64_t>("commUid")});
    if (known != communicators_.end()) return known->second;
    // An unlisted communicator gets an id that is derived from this process's
    // rank, so that its events never match those of another rank.
    return {.member = 0,
            .members = 0,
            .communicator = uint64_t{tables_.summary.process.rank.value_or(0)}
                            << 48};
  }

  // Adds a row of MPI_COMMUNICATORS. The first is MPI_COMM_WORLD, and a row
  // without a size keeps its parent's members. The communicators from one
  // MPI_Comm_split share their commUid and differ in their first rank, so the
  // id is a hash of the parent's id, the commUid and that first rank
  // (groupRoot).
  void AddCommunicator(const Cursor& row) {
    const auto parent = by_handle_.find(row.Get<int64_t>("parentHandle"));
    CommEvent comm = parent == by_handle_.end() ? CommEvent() : parent->second;
    const std::optional<int64_t> id = row.TryGet("commUid");
    // Without a commUid, the ranks cannot agree on a derived communicator's id.
    if (!id && row.Get<int64_t>("parentHandle") != 0) return;
    constexpr uint64_t kPrime = 1'000'003;
    comm.communicator = (comm.communicator * kPrime + id.value_or(1)) * kPrime +
                        row.Get<uint64_t>("groupRoot");
    if (row.TryGet("size")) {
      comm.member = ReadId(row, "localRank");
      comm.members = ReadId(row, "size");
    }
    if (comm.member == kNoId || comm.members == kNoId) return;
    // comm.name lists the members' world ranks, as text such as "0-7". They are
    // known only for MPI_COMM_WORLD and the communicators that keep its
    // members.
    if (communicators_.empty()) {
      comm.name = tables_.names.Intern(absl::StrCat("0-", comm.members - 1));
      world_ = comm;
    } else if (row.TryGet("size")) {
      comm.name = kNoId;
    }
    const auto handle = row.Get<int64_t>("commHandle");
    communicators_[{handle, id.value_or(0)}] = by_handle_[handle] = comm;
  }

  // Fills in a point-to-point event. Of the two rows of an MPI_Sendrecv, the
  // send is the one with zero duration.
  static void ReadMessage(const std::string& function, const Cursor& row,
                          CommEvent& out) {
    const bool sends = absl::StrContains(function, "sendrecv")
                           ? row.TryGet("start") == row.TryGet("end")
                           : absl::StrContains(function, "send");
    out.kind = sends ? Kind::kSend : Kind::kReceivePosted;
    out.name = kNoId;
    out.peer = ReadId(row, "remoteRank");
    out.tag = ReadId(row, "tag");
    out.bytes = row.Get<uint64_t>("size");
  }

  // Handles MPI_Init, MPI_Finalize, and the calls that start or complete the
  // request `handle`.
  void DispatchOtherCall(const std::string& function, int64_t handle) {
    const bool init = function == "init" || function == "init_thread";
    if ((init || function == "finalize") && world_.members != kNoId) {
      CommEvent event = world_;
      event.kind = Kind::kCollective;
      event.collective = init ? Collective::kInit : Collective::kFinalize;
      return Emit(event);
    }
    const auto found = requests_.find(handle);
    if (found == requests_.end()) return;
    CommEvent event = found->second.event;
    if (absl::StartsWith(function, "start")) return Emit(event);
    // The export records neither the sender and tag that matched a wildcard,
    // nor the size that was received.
    event.kind =
        event.kind == Kind::kReceivePosted ? Kind::kReceived : Kind::kCompleted;
    Emit(event);
    if (!found->second.is_persistent) requests_.erase(found);
  }

  // Attaches the event to the current call's scope.
  void Emit(const CommEvent& event) {
    tables_.intervals.AddCommEvent(event, tid_, time_ns_);
  }

  ProcessTables& tables_;
  // The communicators by handle and commUid, and the latest one for each
  // handle. MPI reuses the handle of a freed communicator.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, CommEvent> communicators_;
  absl::flat_hash_map<int64_t, CommEvent> by_handle_;
  CommEvent world_;
  absl::flat_hash_map<int64_t, Request> requests_;  // By handle.
  uint32_t last_request_ = 0;
  // The start time and name of each thread's latest call.
  absl::flat_hash_map<uint32_t, std::pair<int64_t, NameId>> last_calls_;
  // The thread, start time and function of the current row.
  uint32_t tid_ = 0;
  int64_t time_ns_ = 0;
  NameId call_ = 0;
};

}  // namespace

void AddMpiTables(ProcessTables& tables) {
  const auto calls = std::make_shared<MpiCalls>(tables);
  for (const char* table : kMpiTables) {
    if (!tables.database.HasTable(table)) continue;
    const char* parts =
        absl::StrContains(table, "P2P")
            ? ", count(*) OVER (PARTITION BY globalTid, start) AS parts"
            : "";
    // A call's longest row comes first, and so determines the call's duration.
    const std::string sql =
        absl::StrCat("SELECT *", parts, " FROM ", table, " ",
                     tables.Where("globalTid"), "ORDER BY start, end DESC");
    tables.AddByTime(tables.database.Query(sql), KWayMerge::kScopes,
                     [calls](const Cursor& row) { calls->Dispatch(row); });
  }
}

}  // namespace gpuprof::reader::nsys

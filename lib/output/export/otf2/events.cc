// OTF2, with a location for each row of each lane.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "output/export/otf2/archive.h"
#include "output/export/tracks.h"

namespace gpuprof::output {
namespace {

using analysis::Exchanges;
using analysis::Slice;
using analysis::Track;
using format::Collective;
using format::CommEvent;
using format::kNoId;
using Kind = CommEvent::Kind;

struct Operation {
  OTF2_CollectiveOp kind;
  uint64_t sent;
  uint64_t received;
};

// The sizes count a block for each member, as Score-P's do.
std::optional<Operation> OperationOf(const CommEvent& exchange) {
  const uint64_t one = exchange.bytes;
  const uint64_t all = one * exchange.members;
  const uint64_t of_root = exchange.peer == exchange.member ? all : 0;
  switch (exchange.collective) {
    case Collective::kBarrier:
      return {{OTF2_COLLECTIVE_OP_BARRIER, 0, 0}};
    case Collective::kBroadcast:
      return {{OTF2_COLLECTIVE_OP_BCAST, of_root, one}};
    case Collective::kScatter:
      return {{OTF2_COLLECTIVE_OP_SCATTER, of_root, one}};
    case Collective::kReduce:
      return {{OTF2_COLLECTIVE_OP_REDUCE, one, of_root}};
    case Collective::kGather:
      return {{OTF2_COLLECTIVE_OP_GATHER, one, of_root}};
    case Collective::kAllReduce:
      return {{OTF2_COLLECTIVE_OP_ALLREDUCE, all, all}};
    case Collective::kAllGather:
      return {{OTF2_COLLECTIVE_OP_ALLGATHER, all, all}};
    case Collective::kReduceScatter:
      return {{OTF2_COLLECTIVE_OP_REDUCE_SCATTER, all, all}};
    case Collective::kAllToAll:
      return {{OTF2_COLLECTIVE_OP_ALLTOALL, all, all}};
    case Collective::kUneven:
      return {{OTF2_COLLECTIVE_OP_ALLTOALLV, one, OTF2_UNDEFINED_UINT64}};
    case Collective::kScan:
      return {{OTF2_COLLECTIVE_OP_SCAN,
               one * (exchange.members - exchange.member),
               one * (exchange.member + 1)}};
    default:
      return std::nullopt;
  }
}

uint64_t IfKnown(const CommEvent& exchange, uint64_t bytes) {
  return exchange.bytes_known ? bytes : OTF2_UNDEFINED_UINT64;
}

class Writer final : public analysis::TrackSink {
 public:
  Writer(const analysis::JobAxis& axis, const std::filesystem::path& path)
      : archive_(axis, path) {}

  absl::Status Finish() { return archive_.Close(); }

  void BeginProcess(const analysis::SlicedProcess& process,
                    const reader::ProcessSummary& /*summary*/) override {
    process_ = &process;
    archive_.AddProcess(process);
    pending_.clear();
  }

  void BeginRow(const Track& lane, size_t row) override {
    rows_.push_back(archive_.OpenLocation(
        absl::StrCat(process_->TitleOf(lane),
                     row == 0 ? "" : absl::StrCat(", row ", row + 1))));
  }

  void EndLane() override {
    for (OTF2_EvtWriter* events : std::exchange(rows_, {})) {
      archive_.CloseLocation(events);
    }
  }

  void Enter(size_t row, const Slice& slice, Exchanges exchanges) override {
    OTF2_EvtWriter_Enter(rows_[row], nullptr, slice.start_ns,
                         archive_.RegionOf(slice, process_->names));
    for (const CommEvent& exchange : exchanges) {
      if (exchange.nccl) continue;
      // The main thread may do no more than begin and end MPI.
      if (exchange.collective != format::Collective::kInit &&
          exchange.collective != format::Collective::kFinalize) {
        archive_.NoteMpiOn(rows_[row]);
      }
      Begin(rows_[row], slice.start_ns, exchange);
    }
  }

  void Leave(size_t row, const Slice& slice, Exchanges exchanges) override {
    for (const CommEvent& exchange : exchanges) {
      if (!exchange.nccl) End(rows_[row], slice.end_ns(), exchange);
    }
    OTF2_EvtWriter_Leave(rows_[row], nullptr, slice.end_ns(),
                         archive_.RegionOf(slice, process_->names));
  }

  void AddInstant(const Slice& slice) override {
    if (!slice.lane.has_values()) {
      Enter(0, slice, {});
      return Leave(0, slice, {});
    }
    const auto* bytes = std::get_if<int64_t>(&slice.detail);
    const OTF2_Type type = OTF2_TYPE_DOUBLE;
    const OTF2_MetricValue value = {
        .floating_point = bytes != nullptr ? static_cast<double>(*bytes)
                                           : std::get<double>(slice.detail)};
    OTF2_EvtWriter_Metric(
        rows_[0], nullptr, slice.start_ns,
        archive_.MetricOf(process_->names[slice.name], bytes != nullptr), 1,
        &type, &value);
  }

 private:
  // Nothing for one that OTF2 gets only as a region.
  std::optional<OTF2_CommRef> CommunicatorOfCollective(
      const CommEvent& exchange) {
    if (exchange.kind != Kind::kCollective || exchange.request != 0 ||
        exchange.name == kNoId || !OperationOf(exchange)) {
      return std::nullopt;
    }
    return archive_.CommunicatorOfCollectives(exchange.communicator,
                                              process_->names[exchange.name],
                                              exchange.members);
  }

  void Begin(OTF2_EvtWriter* events, OTF2_TimeStamp time,
             const CommEvent& exchange) {
    if (exchange.kind == Kind::kSend && exchange.peer != kNoId) {
      const OTF2_CommRef within =
          archive_.CommunicatorOfMessages(exchange.communicator, exchange.peer);
      const uint64_t bytes = IfKnown(exchange, exchange.bytes);
      if (exchange.request == 0) {
        OTF2_EvtWriter_MpiSend(events, nullptr, time, exchange.peer, within,
                               exchange.tag, bytes);
        return;
      }
      OTF2_EvtWriter_MpiIsend(events, nullptr, time, exchange.peer, within,
                              exchange.tag, bytes, exchange.request);
      pending_[exchange.request] = exchange.kind;
    } else if (exchange.kind == Kind::kReceivePosted && exchange.request != 0) {
      OTF2_EvtWriter_MpiIrecvRequest(events, nullptr, time, exchange.request);
      pending_[exchange.request] = exchange.kind;
    } else if (CommunicatorOfCollective(exchange)) {
      OTF2_EvtWriter_MpiCollectiveBegin(events, nullptr, time);
    }
  }

  void End(OTF2_EvtWriter* events, OTF2_TimeStamp time,
           const CommEvent& exchange) {
    if (exchange.kind == Kind::kReceived && exchange.peer != kNoId) {
      const OTF2_CommRef within =
          archive_.CommunicatorOfMessages(exchange.communicator, exchange.peer);
      const uint64_t bytes = IfKnown(exchange, exchange.bytes);
      if (pending_.erase(exchange.request) == 0) {
        OTF2_EvtWriter_MpiRecv(events, nullptr, time, exchange.peer, within,
                               exchange.tag, bytes);
      } else {
        OTF2_EvtWriter_MpiIrecv(events, nullptr, time, exchange.peer, within,
                                exchange.tag, bytes, exchange.request);
      }
    } else if (exchange.kind == Kind::kCompleted) {
      if (const auto begun = pending_.extract(exchange.request)) {
        (begun.mapped() == Kind::kSend ? OTF2_EvtWriter_MpiIsendComplete
                                       : OTF2_EvtWriter_MpiRequestCancelled)(
            events, nullptr, time, exchange.request);
      }
    } else if (const auto within = CommunicatorOfCollective(exchange)) {
      const Operation operation = OperationOf(exchange).value();
      OTF2_EvtWriter_MpiCollectiveEnd(events, nullptr, time, operation.kind,
                                      *within, exchange.peer,
                                      IfKnown(exchange, operation.sent),
                                      IfKnown(exchange, operation.received));
    }
  }

  otf2::Archive archive_;
  const analysis::SlicedProcess* process_ = nullptr;
  std::vector<OTF2_EvtWriter*> rows_;
  absl::flat_hash_map<uint32_t, Kind> pending_;  // By request.
};

}  // namespace

Exported ExportOtf2(const ExportRequest& request, const Staging& out) {
  if (out.target().extension() != ".otf2") {
    return absl::InvalidArgumentError(
        "an OTF2 archive needs a name that ends in .otf2");
  }
  return ExportTracks<Writer>(request, out);
}

}  // namespace gpuprof::output

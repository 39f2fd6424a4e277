// Exports OTF2, for Vampir and Scalasca. This file writes the events, and
// archive.h the definitions.
//
// ExportTracks delivers slices (timeline events) track by track, where a track
// is a thread, a GPU stream or a plotted value. Slices that overlap without
// nesting get further rows of their track. Each row becomes an OTF2 location,
// which is one sequence of nested events. A slice becomes an Enter and a Leave
// of a region, with the records of any MPI communication in between.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "output/export/export_tracks.h"
#include "output/export/otf2/archive.h"

namespace gpuprof::output {
namespace {

using analysis::CommEvents;
using analysis::Slice;
using analysis::Track;
using format::Collective;
using format::CommEvent;
using format::kNoId;
using Kind = CommEvent::Kind;

// A collective as OTF2 describes it, with the bytes that one rank sent and
// received.
struct Operation {
  OTF2_CollectiveOp kind;
  uint64_t sent;
  uint64_t received;
};

// As in Score-P, the sizes count one block (event.bytes) per member of the
// communicator, the rank itself included. Returns nullopt for an operation that
// is not listed below; such a call is exported only as a region, without MPI
// records.
std::optional<Operation> OperationOf(const CommEvent& event) {
  const uint64_t block = event.bytes;
  const uint64_t all_blocks = block * event.members;
  // `peer` is the root, and `member` is this rank, both within the
  // communicator.
  const uint64_t root_bytes = event.peer == event.member ? all_blocks : 0;
  switch (event.collective) {
    case Collective::kBarrier:
      return {{OTF2_COLLECTIVE_OP_BARRIER, 0, 0}};
    case Collective::kBroadcast:
      return {{OTF2_COLLECTIVE_OP_BCAST, root_bytes, block}};
    case Collective::kScatter:
      return {{OTF2_COLLECTIVE_OP_SCATTER, root_bytes, block}};
    case Collective::kReduce:
      return {{OTF2_COLLECTIVE_OP_REDUCE, block, root_bytes}};
    case Collective::kGather:
      return {{OTF2_COLLECTIVE_OP_GATHER, block, root_bytes}};
    case Collective::kAllReduce:
      return {{OTF2_COLLECTIVE_OP_ALLREDUCE, all_blocks, all_blocks}};
    case Collective::kAllGather:
      return {{OTF2_COLLECTIVE_OP_ALLGATHER, all_blocks, all_blocks}};
    case Collective::kReduceScatter:
      return {{OTF2_COLLECTIVE_OP_REDUCE_SCATTER, all_blocks, all_blocks}};
    case Collective::kAllToAll:
      return {{OTF2_COLLECTIVE_OP_ALLTOALL, all_blocks, all_blocks}};
    case Collective::kUneven:
      return {{OTF2_COLLECTIVE_OP_ALLTOALLV, block, OTF2_UNDEFINED_UINT64}};
    case Collective::kScan:
      return {{OTF2_COLLECTIVE_OP_SCAN, block * (event.members - event.member),
               block * (event.member + 1)}};
    default:
      return std::nullopt;
  }
}

uint64_t BytesOrUndefined(const CommEvent& event, uint64_t bytes) {
  return event.bytes_known ? bytes : OTF2_UNDEFINED_UINT64;
}

class Otf2Writer final : public analysis::TrackSink {
 public:
  Otf2Writer(const analysis::JobAxis& axis, const std::filesystem::path& path)
      : archive_(axis, path) {}

  absl::Status Finish() { return archive_.Close(); }

  void BeginProcess(const analysis::SlicedProcess& process,
                    const reader::ProcessSummary& summary) override {
    process_ = &process;
    archive_.AddProcess(process, summary.metadata);
    pending_.clear();
  }

  void BeginRow(const Track& track, size_t row) override {
    rows_.push_back(archive_.OpenLocation(
        absl::StrCat(process_->TitleOf(track),
                     row == 0 ? "" : absl::StrCat(", row ", row + 1))));
  }

  void EndTrack() override {
    for (OTF2_EvtWriter* writer : std::exchange(rows_, {})) {
      archive_.CloseLocation(writer);
    }
  }

  void Enter(size_t row, const Slice& slice, CommEvents comm_events) override {
    OTF2_EvtWriter_Enter(
        rows_[row], archive_.AttributesOf(slice, process_->names),
        slice.start_ns, archive_.RegionOf(slice, process_->names));
    for (const CommEvent& event : MpiEventsOf(slice, comm_events)) {
      if (event.nccl) continue;
      // The first location that is marked represents this rank in
      // communicators. MPI_Init and MPI_Finalize do not mark it, because the
      // main thread may call only those two while another thread communicates.
      if (event.collective != format::Collective::kInit &&
          event.collective != format::Collective::kFinalize) {
        archive_.MarkMpiLocation(rows_[row]);
      }
      WriteMpiBegin(rows_[row], slice.start_ns, event);
    }
  }

  void Leave(size_t row, const Slice& slice, CommEvents comm_events) override {
    for (const CommEvent& event : MpiEventsOf(slice, comm_events)) {
      if (!event.nccl) WriteMpiEnd(rows_[row], slice.end_ns(), event);
    }
    OTF2_EvtWriter_Leave(rows_[row], nullptr, slice.end_ns(),
                         archive_.RegionOf(slice, process_->names));
  }

  void AddInstant(const Slice& slice) override {
    if (!slice.track.has_values()) {
      // A mark (a named instant), or the boundary between two iterations,
      // becomes a region of zero length.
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
  // An operation of torch.distributed is exported only as a region.
  [[nodiscard]] CommEvents MpiEventsOf(const Slice& slice,
                                       CommEvents events) const {
    return events.empty() ||
                   process_->names.DomainOf(slice.name) == format::kTorchDomain
               ? CommEvents()
               : events;
  }

  // Returns the communicator of a blocking collective. Returns nullopt for any
  // other event, and for a collective that is exported only as a region.
  std::optional<OTF2_CommRef> BlockingCollectiveComm(const CommEvent& event) {
    if (event.kind != Kind::kCollective || event.request != 0 ||
        event.name == kNoId || !OperationOf(event)) {
      return std::nullopt;
    }
    return archive_.CollectiveComm(event.communicator,
                                   process_->names[event.name], event.members);
  }

  // Writes the MPI record that belongs at the start of the call, if there is
  // one.
  void WriteMpiBegin(OTF2_EvtWriter* writer, OTF2_TimeStamp time,
                     const CommEvent& event) {
    if (event.kind == Kind::kSend && event.peer != kNoId) {
      const OTF2_CommRef comm =
          archive_.PointToPointComm(event.communicator, event.peer);
      const uint64_t bytes = BytesOrUndefined(event, event.bytes);
      if (event.request == 0) {
        OTF2_EvtWriter_MpiSend(writer, nullptr, time, event.peer, comm,
                               event.tag, bytes);
        return;
      }
      OTF2_EvtWriter_MpiIsend(writer, nullptr, time, event.peer, comm,
                              event.tag, bytes, event.request);
      pending_[event.request] = event.kind;
    } else if (event.kind == Kind::kReceivePosted && event.request != 0) {
      OTF2_EvtWriter_MpiIrecvRequest(writer, nullptr, time, event.request);
      pending_[event.request] = event.kind;
    } else if (BlockingCollectiveComm(event)) {
      OTF2_EvtWriter_MpiCollectiveBegin(writer, nullptr, time);
    }
  }

  // Writes the MPI record that belongs at the end of the call, if there is one.
  void WriteMpiEnd(OTF2_EvtWriter* writer, OTF2_TimeStamp time,
                   const CommEvent& event) {
    if (event.kind == Kind::kReceived && event.peer != kNoId) {
      const OTF2_CommRef comm =
          archive_.PointToPointComm(event.communicator, event.peer);
      const uint64_t bytes = BytesOrUndefined(event, event.bytes);
      if (pending_.erase(event.request) == 0) {
        OTF2_EvtWriter_MpiRecv(writer, nullptr, time, event.peer, comm,
                               event.tag, bytes);
      } else {
        OTF2_EvtWriter_MpiIrecv(writer, nullptr, time, event.peer, comm,
                                event.tag, bytes, event.request);
      }
    } else if (event.kind == Kind::kCompleted) {
      // A receive that completes without a message was cancelled.
      if (const auto request = pending_.extract(event.request)) {
        (request.mapped() == Kind::kSend ? OTF2_EvtWriter_MpiIsendComplete
                                         : OTF2_EvtWriter_MpiRequestCancelled)(
            writer, nullptr, time, event.request);
      }
    } else if (const auto comm = BlockingCollectiveComm(event)) {
      const Operation operation = OperationOf(event).value();
      OTF2_EvtWriter_MpiCollectiveEnd(
          writer, nullptr, time, operation.kind, *comm, event.peer,
          BytesOrUndefined(event, operation.sent),
          BytesOrUndefined(event, operation.received));
    }
  }

  otf2::Archive archive_;
  const analysis::SlicedProcess* process_ = nullptr;
  std::vector<OTF2_EvtWriter*> rows_;  // One per row of the current track.
  // The nonblocking sends and receives in progress, by request.
  absl::flat_hash_map<uint32_t, Kind> pending_;
};

}  // namespace

ExportResult ExportOtf2(const ExportRequest& request, const Staging& out) {
  if (out.target().extension() != ".otf2") {
    return absl::InvalidArgumentError(
        "an OTF2 archive needs a name that ends in .otf2");
  }
  return ExportTracks<Otf2Writer>(request, out);
}

}  // namespace gpuprof::output

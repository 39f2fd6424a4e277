// Records MPI sends, receives and probes as communication events. Each message
// gets a sequence number within its channel (communicator, peer and tag), so
// that the analysis can match the nth send with the nth receive. Operations
// that return a request are passed on to the RequestTracker (requests.h).
#include "record/sources/mpi/point_to_point.h"

#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// False for an unknown communicator, MPI_PROC_NULL, or invalid arguments.
bool IsValidSend(const Communicator::Ref& comm, const Envelope& dest,
                 int64_t count, MPI_Datatype type) {
  return comm != nullptr && comm->HasPeer(dest.peer) && dest.tag >= 0 &&
         count >= 0 && type != predefined.datatype_null;
}

}  // namespace

void RecordSend(const MpiCall& call, const Envelope& dest, int64_t count,
                MPI_Datatype type, Mode mode, MPI_Request request) {
  const uint64_t bytes = BufferBytes(count, type);
  WithRegistry([&](HandleRegistry& registry) {
    const Communicator::Ref& comm = registry.FindComm(dest.comm);
    if (!IsValidSend(comm, dest, count, type)) return;
    CommEvent send = comm->MakeEvent(Kind::kSend, dest.peer, dest.tag);
    send.bytes = bytes;
    // Blocking and buffered sends have no request to track.
    if (mode <= Mode::kBuffered) {
      comm->NumberSend(send);
      call.Record(send);
    } else {
      registry.requests.Add(call, request, {comm, send}, mode);
    }
  });
}

void RecordReceive(const MpiCall& call, const Envelope& source, Mode mode,
                   MPI_Request request, bool has_status) {
  WithRegistry([&](HandleRegistry& registry) {
    const Communicator::Ref& comm = registry.FindComm(source.comm);
    if (comm == nullptr || source.peer == MPI_PROC_NULL) return;
    const CommEvent posted =
        comm->MakeEvent(Kind::kReceivePosted, source.peer, source.tag);
    if (mode == Mode::kBlocking) {
      registry.requests.TrackReceivingThread();
      return call.Record(posted);
    }
    Operation op(comm, posted);
    op.has_status = has_status;
    registry.requests.Add(call, request, std::move(op), mode);
  });
}

void RecordReceived(const MpiCall& call, MPI_Comm handle,
                    const MPI_Status& status, uint32_t function) {
  WithRegistry([&](HandleRegistry& registry) {
    Communicator* comm = registry.FindComm(handle).get();
    if (comm == nullptr || !comm->HasPeer(status.MPI_SOURCE)) return;
    CommEvent received = MakeReceivedEvent(*comm, {}, status);
    received.name = function;
    call.Record(received);
  });
}

void UndoSend(Envelope dest, int64_t count, MPI_Datatype type) {
  WithRegistry([&](HandleRegistry& registry) {
    const Communicator::Ref& comm = registry.FindComm(dest.comm);
    if (!IsValidSend(comm, dest, count, type)) return;
    const CommEvent send = comm->MakeEvent(Kind::kSend, dest.peer, dest.tag);
    if (auto* channel = comm->GetChannel(send)) --channel->sent;
  });
}

void RecordProbed(const MpiCall& call, MPI_Comm handle,
                  const MPI_Status& status, const MPI_Message* message) {
  WithRegistry([&](HandleRegistry& registry) {
    const Communicator::Ref& comm = registry.FindComm(handle);
    if (comm == nullptr || !comm->HasPeer(status.MPI_SOURCE)) return;
    CommEvent probed = MakeReceivedEvent(*comm, {}, status);
    if (message != nullptr) {
      // Keep the message, with its sequence number, for MPI_Mrecv or
      // MPI_Imrecv.
      probed.kind = Kind::kReceivePosted;
      (registry.probed[*message] = {comm, probed}).from_mprobe = true;
    } else if (probed.sequence != 0) {
      // The message is still to be received, so take back the sequence number
      // that MakeReceivedEvent has just used up.
      --comm->GetChannel(probed)->received;
    }
    probed.kind = Kind::kProbed;
    call.Record(probed);
  });
}

Operation TakeProbed(const MPI_Message* message) {
  Operation probed;
  if (message == nullptr) return probed;
  WithRegistry([&](HandleRegistry& registry) {
    auto node = registry.probed.extract(*message);
    if (node) probed = std::move(node.mapped());
  });
  return probed;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

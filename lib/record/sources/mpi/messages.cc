#include "record/sources/mpi/messages.h"

#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

bool IsMessage(const Communicator::Shared& communicator, const Envelope& to,
               int64_t count, MPI_Datatype type) {
  return communicator != nullptr && communicator->HasPeer(to.peer) &&
         to.tag >= 0 && count >= 0 && type != handles.no_type;
}

}  // namespace

void NoteSend(const Call& call, const Envelope& to, int64_t count,
              MPI_Datatype type, Mode mode, MPI_Request request) {
  const uint64_t bytes = BytesOf(count, type);
  WithBooks([&](HandleRegistry& books) {
    const Communicator::Shared& communicator = books.Find(to.communicator);
    if (!IsMessage(communicator, to, count, type)) return;
    CommEvent send = communicator->With(Kind::kSend, to.peer, to.tag);
    send.bytes = bytes;
    if (mode <= Mode::kBuffered) {
      communicator->NumberSend(send);
      call.Note(send);
    } else {
      books.requests.Add(call, request, {communicator, send}, mode);
    }
  });
}

void NoteReceive(const Call& call, const Envelope& from, Mode mode,
                 MPI_Request request, bool has_status) {
  WithBooks([&](HandleRegistry& books) {
    const Communicator::Shared& communicator = books.Find(from.communicator);
    if (communicator == nullptr || from.peer == MPI_PROC_NULL) return;
    const CommEvent posted =
        communicator->With(Kind::kReceivePosted, from.peer, from.tag);
    if (mode == Mode::kBlocking) {
      books.requests.NoteReceivingThread();
      return call.Note(posted);
    }
    Operation operation(communicator, posted);
    operation.has_status = has_status;
    books.requests.Add(call, request, std::move(operation), mode);
  });
}

void NoteReceived(const Call& call, MPI_Comm communicator,
                  const MPI_Status& status, uint32_t counted_as) {
  WithBooks([&](HandleRegistry& books) {
    Communicator* known = books.Find(communicator).get();
    if (known == nullptr || !known->HasPeer(status.MPI_SOURCE)) return;
    CommEvent received = Received(*known, {}, status);
    received.name = counted_as;
    call.Note(received);
  });
}

void NoteRefused(Envelope to, int64_t count, MPI_Datatype type) {
  WithBooks([&](HandleRegistry& books) {
    const Communicator::Shared& known = books.Find(to.communicator);
    if (!IsMessage(known, to, count, type)) return;
    const CommEvent send = known->With(Kind::kSend, to.peer, to.tag);
    if (auto* channel = known->ChannelOf(send)) --channel->sent;
  });
}

void NoteProbed(const Call& call, MPI_Comm communicator,
                const MPI_Status& status, const MPI_Message* taken) {
  WithBooks([&](HandleRegistry& books) {
    const Communicator::Shared& known = books.Find(communicator);
    if (known == nullptr || !known->HasPeer(status.MPI_SOURCE)) return;
    CommEvent probed = Received(*known, {}, status);
    if (taken != nullptr) {
      probed.kind = Kind::kReceivePosted;
      (books.probed[*taken] = {known, probed}).numbered = true;
    } else if (probed.sequence != 0) {
      --known->ChannelOf(probed)->received;  // It is still to be received.
    }
    probed.kind = Kind::kProbed;
    call.Note(probed);
  });
}

Operation TakeProbed(const MPI_Message* message) {
  Operation probed;
  if (message == nullptr) return probed;
  WithBooks([&](HandleRegistry& books) {
    if (auto node = books.probed.extract(*message)) {
      probed = std::move(node.mapped());
    }
  });
  return probed;
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

// Records MPI collectives. Each gets its communicator's next sequence number,
// by which the analysis matches it across ranks. A blocking collective is
// recorded at once, and a nonblocking or persistent one is registered with its
// request. A "share" is the bytes that a collective sends to one peer.
#include "record/sources/mpi/collectives.h"

#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void EventBuilder::AddShare(int dest, uint64_t bytes) const {
  if (bytes == 0) return;
  shares.push_back(comm.MakeEvent(Kind::kShare, dest));
  shares.back().bytes = bytes;
  event.bytes += bytes;
}

void RecordCollective(const MpiCall& call, MPI_Comm handle,
                      Collective collective,
                      absl::FunctionRef<void(const EventBuilder&)> describe,
                      Mode mode, MPI_Request request) {
  WithRegistry([&](HandleRegistry& registry) {
    const Communicator::Ref& comm = registry.FindComm(handle);
    if (comm == nullptr) return;
    CommEvent event = comm->NextCollective(collective);
    std::vector<CommEvent> shares;
    // On an intercommunicator the arguments have other meanings, so no sizes
    // are recorded. A collective with a request needs its sizes even while
    // nothing is recorded, because a persistent one may be started after
    // recording begins.
    if (!comm->is_inter() && (ShouldRecord() || mode != Mode::kBlocking)) {
      describe({*comm, handle, event, shares});
    }
    if (mode == Mode::kPersistent) {
      // Ranks may start their persistent collectives in different orders, so
      // they cannot share the communicator's sequence numbers. Each persistent
      // collective gets an id of its own, derived from the sequence number of
      // its creation, and its starts are numbered separately.
      event.communicator =
          MixIds(event.communicator, std::exchange(event.sequence, 0));
    }
    if (mode != Mode::kBlocking) {
      Operation op(comm, event);
      op.shares = std::move(shares);
      return registry.requests.Add(call, request, std::move(op), mode);
    }
    call.Record(event);
    for (const CommEvent& share : shares) call.Record(share);
  });
}

void RecordSetUp(const MpiCall& call, MPI_Comm handle, Mode mode,
                 MPI_Request request) {
  RecordCollective(
      call, handle, Collective::kSetUp, [](const EventBuilder& /*out*/) {},
      mode, request);
}

void OnCollectiveError(MPI_Comm handle, int result) {
  // A collective that only truncated its data has still taken place.
  if (ConsumedMessage(result)) return;
  WithRegistry([&](HandleRegistry& registry) {
    Communicator* comm = registry.FindComm(handle).get();
    if (comm != nullptr) comm->ChangeCollectiveId();
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#include "record/sources/mpi/collectives.h"

#include <utility>

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void Described::AddShare(int to, uint64_t bytes) const {
  if (bytes == 0) return;
  shares.push_back(communicator.With(Kind::kShare, to));
  shares.back().bytes = bytes;
  exchange.bytes += bytes;
}

void NoteCollective(const Call& call, MPI_Comm handle, Collective collective,
                    absl::FunctionRef<void(const Described&)> describe,
                    Mode mode, MPI_Request request) {
  WithBooks([&](HandleRegistry& books) {
    const Communicator::Shared& communicator = books.Find(handle);
    if (communicator == nullptr) return;
    CommEvent exchange = communicator->NextCollective(collective);
    std::vector<CommEvent> shares;
    // Between two groups the arguments have other meanings.
    if (!communicator->is_inter() &&
        (WantsCalls() || mode != Mode::kBlocking)) {
      describe({*communicator, handle, exchange, shares});
    }
    if (mode == Mode::kPersistent) {
      // The ranks may start several in different orders, so each counts alone.
      exchange.communicator =
          MixIds(exchange.communicator, std::exchange(exchange.sequence, 0));
    }
    if (mode != Mode::kBlocking) {
      Operation operation(communicator, exchange);
      operation.shares = std::move(shares);
      return books.requests.Add(call, request, std::move(operation), mode);
    }
    call.Note(exchange);
    for (const CommEvent& share : shares) call.Note(share);
  });
}

void NoteSetUp(const Call& call, MPI_Comm handle, Mode mode,
               MPI_Request request) {
  NoteCollective(
      call, handle, Collective::kSetUp, [](const Described& /*out*/) {}, mode,
      request);
}

void NoteFailedCollective(MPI_Comm handle, int result) {
  if (TookMessage(result)) return;
  WithBooks([&](HandleRegistry& books) {
    if (Communicator* members = books.Find(handle).get()) {
      members->LoseCountOfCollectives();
    }
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

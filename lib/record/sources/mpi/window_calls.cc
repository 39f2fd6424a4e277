#include "record/sources/mpi/window_calls.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

void NoteWindow(MPI_Comm from, MPI_Win made) {
  WithBooks([&](HandleRegistry& books) {
    Communicator* parent = books.Find(from).get();
    books.windows[made] =
        parent == nullptr ? Communicator::Shared() : parent->Copy();
  });
}

void NoteFence(const Call& call, MPI_Win window) {
  WithBooks([&](HandleRegistry& books) {
    if (Communicator* members = books.FindWindow(window)) {
      call.Note(members->NextCollective(Collective::kSetUp));
    }
  });
}

void NoteAccess(const Call& call, Kind kind, MPI_Win window, int target,
                uint64_t bytes) {
  WithBooks([&](HandleRegistry& books) {
    const Communicator* members = books.FindWindow(window);
    if (members == nullptr || !members->HasPeer(target)) return;
    CommEvent access = members->With(kind, target);
    access.bytes = bytes;
    call.Note(access);
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

#include "record/sources/mpi/lifetime.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/identity/process_info.h"
#include "gpuprof/gpuprof.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {
namespace {

// They stay reachable after they are closed.
constinit HandleRegistry* all_books = nullptr;

}  // namespace

void OpenBooks(const Call& call) try {
  if (all_books != nullptr) return;
  all_books = new HandleRegistry(AllowsManyThreads());
  LearnLayoutOfStatus();
  Communicator& world = *all_books->world;
  // A worker of torchrun that merely imports mpi4py has a rank already.
  if (world.peers() == 1 &&
      common::DescribeThisProcess().world_size.value_or(1) > 1) {
    return;
  }
  all_books->communicators[handles.self] =
      Communicator::Of(handles.self, &world);
  common::NoteRankFromMpi(world.own_rank(), world.peers());
  call.Note(world.NextCollective(Collective::kInit));
  open_books = all_books;
} catch (const std::exception&) {
  GiveUp();
}

void CloseBooks() {
  open_books = nullptr;
  // Many programs now end in ways that run no destructor.
  if (WantsCalls()) gpuprof_flush();
}

// The launcher is about to kill the other ranks, perhaps without warning. It
// takes no lock, since programs abort from signal handlers.
void AwaitFlushesOfAllRanks() {
  constexpr int64_t kLongestNs = 2'000'000'000;
  constexpr int64_t kForWritingNs = 100'000'000;
  common::SetCutShort(true);
  if (gpuprof_is_recording() == 0) return;
  std::this_thread::sleep_for(std::chrono::nanoseconds(
      std::min(flush_interval_ns.load(), kLongestNs) + kForWritingNs));
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI

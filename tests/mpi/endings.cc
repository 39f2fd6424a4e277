// endings HOW: an MPI job in which one rank crashes, exits or hangs, for
// tests/e2e/test_endings.py. Each step computes in the scope "compute" and ends
// with an all-reduce in "residual". In step 5, rank 1 does what HOW names, in
// the scope "refine"; see Misbehave(). Rank 0 creates the file "ready" as that
// step begins.
#include <mpi.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <gpuprof/gpuprof.hpp>
#include <string>

namespace {

constexpr int kFaultyStep = 5;

void Receive(int from) {
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, from, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Exchanges with both neighbors in a ring, with nonblocking calls.
void ExchangeHalos(int rank, int ranks) {
  GPUPROF_SCOPE("halo");
  int values[4] = {};
  MPI_Request requests[4];
  const int peers[] = {(rank + 1) % ranks, (rank + ranks - 1) % ranks};
  for (int i = 0; i < 2; ++i) {
    MPI_Irecv(&values[i], 1, MPI_INT, peers[i], 0, MPI_COMM_WORLD,
              &requests[i]);
    MPI_Isend(&values[i + 2], 1, MPI_INT, peers[i], 0, MPI_COMM_WORLD,
              &requests[i + 2]);
  }
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

void Misbehave(const std::string& how) {
  GPUPROF_SCOPE("refine");
  if (how == "fault") {
    prctl(PR_SET_DUMPABLE, 0);  // No core file.
    // NOLINTNEXTLINE(performance-no-int-to-ptr,*FixedAddressDereference)
    *reinterpret_cast<volatile int*>(sizeof(int) * how.size()) = 1;
  }
  if (how == "abort") MPI_Abort(MPI_COMM_WORLD, 9);
  if (how == "_exit") _exit(3);
  if (how == "exit") std::exit(3);  // NOLINT(concurrency-mt-unsafe)
  if (how == "killed") raise(SIGKILL);
  if (how == "barrier") MPI_Barrier(MPI_COMM_WORLD);
  if (how == "cycle") Receive(2);
  if (how == "receive") Receive(0);
  if (how != "healthy") pause();
}

}  // namespace

int main(int argc, char** argv) {
  const gpuprof::Session session;
  // gpuprof's signal handlers must be invisible to the program.
  struct sigaction action = {};
  sigaction(SIGTERM, nullptr, &action);
  if (argc != 2 || action.sa_handler != SIG_DFL) return 2;
  const std::string how = argv[1];
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int step = 0; step < 100'000; ++step) {
    if (step == kFaultyStep && rank == 0) std::ofstream("ready").close();
    {
      GPUPROF_SCOPE("compute");
      usleep(10'000);
    }
    if (step == kFaultyStep && rank == 1) Misbehave(how);
    if (step == kFaultyStep && rank == 2 && how == "cycle") {
      GPUPROF_SCOPE("migrate");
      Receive(1);
    }
    if (how == "sleep") ExchangeHalos(rank, ranks);
    GPUPROF_SCOPE("residual");
    double value = 0;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}

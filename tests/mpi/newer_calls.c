// Two ranks call functions that MPI 4 added: a persistent all-reduce, for which
// rank 1 is 100 ms late each time, and MPI_Isendrecv. The tests compile this
// file for each MPI library that has these functions.
#include <mpi.h>
#include <unistd.h>

enum { kBytes = 1 << 20, kRounds = 10 };

int main(int argc, char** argv) {
  static char out[kBytes];
  static char in[kBytes];
  int rank = 0;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce_init(out, in, kBytes / 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                     MPI_INFO_NULL, &request);
  for (int round = 0; round < kRounds; ++round) {
    if (rank == 1) usleep(100000);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
  for (int round = 0; round < kRounds; ++round) {
    MPI_Isendrecv(out, kBytes, MPI_CHAR, 1 - rank, 0, in, kBytes, MPI_CHAR,
                  1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
  return 0;
}

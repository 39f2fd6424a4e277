// A second PMPI tool, like Darshan or mpiP, to test that gpuprof works beside
// one. It counts the calls of MPI_Send and prints the count at MPI_Finalize.
#include <mpi.h>
#include <stdio.h>

static int sends = 0;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag,
             MPI_Comm communicator) {
  ++sends;
  return PMPI_Send(data, count, type, to, tag, communicator);
}

int MPI_Finalize(void) {
  printf("the other tool saw %d sends\n", sends);
  return PMPI_Finalize();
}

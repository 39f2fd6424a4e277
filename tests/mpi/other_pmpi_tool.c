// Counts calls of MPI_Send, as a tool like Darshan or mpiP would.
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

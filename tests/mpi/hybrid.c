// A hybrid MPI and OpenMP program for testing the report "efficiency" of
// `gpuprof stats`. Each rank runs 300 ms on one thread and then 300 ms on two
// threads.
#include <mpi.h>
#include <time.h>

static void Work(void) {
  const struct timespec length = {0, 300000000};
  nanosleep(&length, NULL);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Work();
#pragma omp parallel num_threads(2)
  Work();
  return MPI_Finalize();
}

// An MPI job for `gpuprof monitor` to follow, in tests/e2e/test_monitor_job.py.
//
// Usage: watched STEP_MS. A step sleeps for 3/4 of that time in the scope
// "forward" and for 1/4 in "load", and ends with an all-reduce. Rank N writes
// its process id to "pid.N". Files in the current folder control it:
//   slow.N  "load" takes another 20% of a step. The rank appends a line to
//           "slowed" for each such step.
//   hang.N  The rank stays in the scope "save".
//   end     Rank 0 ends the job.
#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "gpuprof/gpuprof.hpp"

int main(int argc, char** argv) {
  using std::filesystem::exists;
  using std::this_thread::sleep_for;
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string suffix = "." + std::to_string(rank);
  const std::chrono::duration<double, std::milli> step(std::stod(argv[1]));
  gpuprof::start();
  std::ofstream("pid" + suffix) << getpid();
  for (int ends = 0; ends == 0;) {
    GPUPROF_STEP();
    {
      GPUPROF_SCOPE("forward");
      sleep_for(step * 0.75);
    }
    const bool is_slow = exists("slow" + suffix);
    {
      GPUPROF_SCOPE("load");
      sleep_for(step * (is_slow ? 0.45 : 0.25));
    }
    if (is_slow) std::ofstream("slowed", std::ios::app) << "step\n";
    if (exists("hang" + suffix)) {
      GPUPROF_SCOPE("save");
      while (exists("hang" + suffix)) sleep_for(std::chrono::milliseconds(10));
    }
    GPUPROF_SCOPE("reduce");
    ends = rank == 0 && exists("end") ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &ends, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}

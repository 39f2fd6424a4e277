// Measures the time that a profiler adds to an MPI call. The program does not
// link gpuprof; run.sh runs it under `gpuprof run` and under Nsight Systems.
//
// Each iteration times a batch of calls that bypass the profiler, and then the
// same batch through the usual names. A single rank sends to itself, so no call
// waits.
#include <dlfcn.h>
#include <mpi.h>

#include <array>

#include "floor.h"

namespace gpuprof::bench {
namespace {

// The MPI functions under test. By default they are the usual symbols, which a
// profiler intercepts.
struct Functions {
  decltype(&MPI_Send) send = MPI_Send;
  decltype(&MPI_Recv) recv = MPI_Recv;
  decltype(&MPI_Isend) isend = MPI_Isend;
  decltype(&MPI_Irecv) irecv = MPI_Irecv;
  decltype(&MPI_Waitall) waitall = MPI_Waitall;
  decltype(&MPI_Allreduce) allreduce = MPI_Allreduce;
  decltype(&MPI_Iprobe) iprobe = MPI_Iprobe;
};

// Returns the PMPI functions of the MPI library itself, which bypass any
// profiler.
Functions LookUpPmpi() {
  Dl_info mpi = {};
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &mpi);
  void* library = dlopen(mpi.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  Functions bare;
  const auto find = [library]<typename Function>(Function& function,
                                                 const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
  };
  find(bare.send, "PMPI_Send");
  find(bare.recv, "PMPI_Recv");
  find(bare.isend, "PMPI_Isend");
  find(bare.irecv, "PMPI_Irecv");
  find(bare.waitall, "PMPI_Waitall");
  find(bare.allreduce, "PMPI_Allreduce");
  find(bare.iprobe, "PMPI_Iprobe");
  return bare;
}

// `calls` is the number of MPI calls that `body` makes.
template <typename Body>
void Compare(benchmark::State& state, int calls, Body body) {
  const Functions bare = LookUpPmpi();
  const Functions usual;
  double bare_ns = 0;
  double usual_ns = 0;
  double floor_ns = 0;
  while (state.KeepRunningBatch(kBatch)) {
    floor_ns += TimeFloor();
    bare_ns += TimeBatch([&](int /*i*/) { body(bare); });
    const double ns = TimeBatch([&](int /*i*/) { body(usual); });
    state.SetIterationTime(ns / 1e9);
    usual_ns += ns;
  }
  const auto iterations = static_cast<double>(state.iterations());
  state.counters["added_ns_a_call"] = (usual_ns - bare_ns) / calls / iterations;
  state.counters["floor_ns"] = floor_ns / iterations;
}

double out = 0;
double in = 0;

void MpiSendRecv(benchmark::State& state) {
  Compare(state, 2, [](const Functions& mpi) {
    mpi.send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    mpi.recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  });
}

void MpiNonBlocking(benchmark::State& state) {
  Compare(state, 3, [](const Functions& mpi) {
    std::array<MPI_Request, 2> requests = {};
    mpi.irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, requests.data());
    mpi.isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
    mpi.waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  });
}

void MpiAllreduce(benchmark::State& state) {
  Compare(state, 1, [](const Functions& mpi) {
    mpi.allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  });
}

void MpiPoll(benchmark::State& state) {
  Compare(state, 1, [](const Functions& mpi) {
    int found = 0;
    mpi.iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  });
}

BENCHMARK(MpiSendRecv)->Apply(Runs<200'000>);
BENCHMARK(MpiNonBlocking)->Apply(Runs<200'000>);
BENCHMARK(MpiAllreduce)->Apply(Runs<200'000>);
BENCHMARK(MpiPoll)->Apply(Runs<200'000>);

}  // namespace
}  // namespace gpuprof::bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
  return MPI_Finalize();
}

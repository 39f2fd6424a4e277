// cases CASE [HOW]: small MPI programs with known message sizes and delays,
// from which the tests in tests/e2e derive their expected values. The program
// links gpuprof::mpi and records itself. HOW varies when recording starts and
// how the process ends; see main().
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "gpuprof/gpuprof.hpp"

namespace {

using Clock = std::chrono::steady_clock;

int rank = 0;
int ranks = 0;
std::array<char, 1 << 16> out;
std::array<char, 1 << 16> in;

int Next() { return (rank + 1) % ranks; }
int Previous() { return (rank + ranks - 1) % ranks; }
void Sleep(int ms) {
  std::this_thread::sleep_for(std::chrono::milliseconds(ms));
}

void AllReduce() {
  int value = 1;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

// Sends `bytes` to the next rank in a ring, and receives from the previous
// rank.
void Shift(int bytes, int tag = 0) {
  MPI_Sendrecv(out.data(), bytes, MPI_CHAR, Next(), tag, in.data(), in.size(),
               MPI_CHAR, Previous(), tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// The last rank spends 140 ms more in "differs" than the others. All ranks
// spend even longer, 200 ms, in "same", which gpuprof must not take for the
// cause of the waiting in the all-reduce.
void HiddenImbalance() {
  for (int step = 0; step < 3; ++step) {
    {
      GPUPROF_SCOPE("differs");
      Sleep(rank == ranks - 1 ? 150 : 10);
    }
    {
      GPUPROF_SCOPE("same");
      Sleep(200);
    }
    AllReduce();
  }
}

// The last rank has four times the work of the others. Each rank prints its own
// work time in nanoseconds.
void Imbalance() {
  Clock::duration worked = {};
  for (int step = 0; step < 5; ++step) {
    GPUPROF_SCOPE("step");
    {
      GPUPROF_SCOPE("solve");
      const Clock::time_point start = Clock::now();
      Sleep(rank == ranks - 1 ? 200 : 50);
      worked += Clock::now() - start;
    }
    GPUPROF_SCOPE("reduce");
    AllReduce();
  }
  // Print the line in one call. MPICH does not buffer stdout, so the ranks'
  // lines would interleave.
  std::fputs((std::to_string(worked.count()) + "\n").c_str(), stdout);
}

// Rank 1 sends 200 ms late, four times. Rank 0 waits in MPI_Recv, MPI_Probe,
// MPI_Wait and an MPI_Test loop in turn.
void LateSender() {
  for (int method = 0; method < 4; ++method) {
    GPUPROF_SCOPE("exchange");
    MPI_Request request = {};
    if (rank == 1) {
      {
        GPUPROF_SCOPE("prepare");
        Sleep(200);
      }
      MPI_Ssend(out.data(), 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    } else if (method < 2) {
      if (method == 1) {
        MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
      MPI_Recv(in.data(), 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Irecv(in.data(), 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
      if (method == 2) MPI_Wait(&request, MPI_STATUS_IGNORE);
      for (int done = 0; method == 3 && done == 0;) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      }
    }
  }
}

// Rank 1 receives 200 ms late, three times, while rank 0 waits in MPI_Ssend.
void LateReceiver() {
  for (int round = 0; round < 3; ++round) {
    if (rank == 0) {
      MPI_Ssend(out.data(), 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
      continue;
    }
    {
      GPUPROF_SCOPE("tidy up");
      Sleep(200);
    }
    MPI_Recv(in.data(), 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

// Rank N sends 10 messages of 1000 x (N + 1) bytes to the next rank.
void Ring() {
  for (int round = 0; round < 10; ++round) {
    GPUPROF_SCOPE("round");
    GPUPROF_COUNTER("round", round);
    Shift(1000 * (rank + 1));
    AllReduce();
  }
}

// Steady traffic from which clock offsets can be estimated, for use with
// other_node.c, a library that skews the ranks' clocks. If that library is
// preloaded, its StepClock makes rank 1's clock jump halfway through.
void SteadyTraffic() {
  const auto step =
      reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "StepClock"));
  for (int round = 0; round < 100; ++round) {
    if (round == 50 && rank == 1 && step != nullptr) step();
    Sleep(10);
    for (int burst = 0; burst < 3; ++burst) {
      Shift(8);
      AllReduce();
    }
  }
}

// Long runs of MPI_Test and MPI_Iprobe calls, on a request that is pending and
// then on one that has completed.
void Polls() {
  MPI_Request request = {};
  MPI_Irecv(in.data(), 1, MPI_CHAR, rank, 0, MPI_COMM_WORLD, &request);
  int found = 0;
  {
    GPUPROF_SCOPE("poll");
    for (int i = 0; i < 100'000; ++i) {
      MPI_Test(&request, &found, MPI_STATUS_IGNORE);
      MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
  }
  MPI_Send(out.data(), 1, MPI_CHAR, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  GPUPROF_SCOPE("poll again");
  for (int i = 0; i < 100'000; ++i) {
    MPI_Test(&request, &found, MPI_STATUS_IGNORE);
  }
}

// Three threads exchange messages at once, two of them with the same tag.
void Threads() {
  const auto exchange = [](int tag) {
    std::array<char, 64> got = {};
    for (int round = 0; round < 200; ++round) {
      std::array<MPI_Request, 2> requests = {};
      MPI_Irecv(got.data(), got.size(), MPI_CHAR, Previous(), tag % 2,
                MPI_COMM_WORLD, requests.data());
      MPI_Isend(out.data(), 10, MPI_CHAR, Next(), tag % 2, MPI_COMM_WORLD,
                &requests[1]);
      MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int tag = 0; tag < 3; ++tag) threads.emplace_back(exchange, tag);
  for (std::thread& thread : threads) thread.join();
}

// One thread waits for a receive, which another thread cancels.
void CancelWhileWaiting() {
  for (int round = 0; round < 300; ++round) {
    MPI_Request request = {};
    MPI_Irecv(in.data(), 10, MPI_CHAR, Previous(), 0, MPI_COMM_WORLD, &request);
    std::thread waiter(
        [request]() mutable { MPI_Wait(&request, MPI_STATUS_IGNORE); });
    Sleep(1);
    MPI_Cancel(&request);
    waiter.join();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  Shift(10);
}

// Failed, restarted, truncated and cancelled operations between ranks 0 and 1.
// Five ordinary messages follow, which must still be matched correctly.
void CornerCases() {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  const int other = 1 - rank;
  std::array<MPI_Request, 2> requests = {};
  if (rank == 0) {
    std::vector<char> large(1 << 20);
    std::vector<char> buffer(5 << 20);
#ifndef OPEN_MPI  // Open MPI delivers nothing more after this failure.
    if (MPI_Bsend(large.data(), 1 << 20, MPI_CHAR, 1, 0, world) ==
        MPI_SUCCESS) {
      MPI_Abort(world, 1);
    }
#endif
    MPI_Buffer_attach(buffer.data(), 5 << 20);
    // Open MPI changes the request handle if the previous send is still in
    // progress.
    MPI_Bsend_init(large.data(), 1 << 20, MPI_CHAR, 1, 0, world,
                   requests.data());
    for (int round = 0; round < 4; ++round) {
      MPI_Start(requests.data());
      MPI_Wait(requests.data(), MPI_STATUS_IGNORE);
    }
    MPI_Request_free(requests.data());
    MPI_Barrier(world);
    void* detached = nullptr;
    int size = 0;
    MPI_Buffer_detach(static_cast<void*>(&detached), &size);
  } else {
    MPI_Barrier(world);
    std::vector<char> large(1 << 20);
    for (int round = 0; round < 4; ++round) {
      MPI_Recv(large.data(), 1 << 20, MPI_CHAR, 0, 0, world, MPI_STATUS_IGNORE);
    }
  }
  MPI_Send(out.data(), 10, MPI_CHAR, other, 0, world);
  // The receive buffer is too small for the message.
  MPI_Recv(in.data(), 5, MPI_CHAR, other, 0, world, MPI_STATUS_IGNORE);

  MPI_Irecv(in.data(), 10, MPI_CHAR, other, 1, world, requests.data());
  MPI_Irecv(in.data() + 10, 10, MPI_CHAR, other, 1, world, &requests[1]);
  MPI_Cancel(requests.data());
  MPI_Barrier(world);
  MPI_Send(out.data(), 10, MPI_CHAR, other, 1, world);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);

  // Free one communicator from an attribute callback of another, as PETSc does.
  MPI_Comm outer = {};
  MPI_Comm inner = {};
  int key = 0;
  MPI_Comm_dup(world, &outer);
  MPI_Comm_dup(world, &inner);
  MPI_Comm_create_keyval(
      MPI_COMM_NULL_COPY_FN,
      [](MPI_Comm /*of*/, int /*key*/, void* value, void* /*state*/) {
        return MPI_Comm_free(static_cast<MPI_Comm*>(value));
      },
      &key, nullptr);
  MPI_Comm_set_attr(outer, key, static_cast<void*>(&inner));
  MPI_Comm_free(&outer);
#if MPI_VERSION >= 4
  MPI_Group alone = {};
  MPI_Comm_group(MPI_COMM_SELF, &alone);
  for (const char* tag : {"first", "second"}) {
    MPI_Comm_create_from_group(alone, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN,
                               &inner);
    MPI_Alltoall(out.data(), 1, MPI_CHAR, in.data(), 1, MPI_CHAR, inner);
  }
#endif
  for (int round = 0; round < 5; ++round) Shift(10, round % 2);
}

// Uses more tags than the recorder can track. The recorder numbers the messages
// of each (peer, tag) pair, to match sends with receives, for at most 131,072
// pairs. With three ranks, each tag takes two pairs: one with the next rank and
// one with the previous.
void ManyTags() {
  for (int tag = 0; tag < 70'000; ++tag) Shift(1, tag);
}

// Rank 0 records both runs of Ring(), and the other ranks only the second. So
// the ranks have different windows (periods of recording).
void Windows() {
  if (rank != 0) gpuprof::stop();
  Ring();
  if (rank != 0) gpuprof::start();
  Ring();
}

// Rank 2 never reaches the third all-reduce, and rank 1 waits for a message
// from it. Rank 0 creates the file "hung" once the hang has had time to be
// flushed to the traces.
void Hang() {
  AllReduce();
  AllReduce();
  if (rank == 0) {
    std::thread([] {
      Sleep(1500);
      std::ofstream("hung").close();
    }).detach();
  }
  if (rank == 2) {
    GPUPROF_SCOPE("read input");
    pause();
  }
  GPUPROF_SCOPE("reduce");
  if (rank == 1) {
    MPI_Recv(in.data(), 1, MPI_CHAR, 2, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  AllReduce();
}

// After Ring(), rank 1 aborts with status 42 while the others are in an
// all-reduce.
void Abort() {
  Ring();
  if (rank == 1) {
    MPI_Abort(MPI_COMM_WORLD, 42);
    // MPICH 5's MPI_Abort can return before the launcher kills the process.
    pause();
  }
  AllReduce();
}

void Init(int* argc, char*** argv, bool threads) {
  int provided = 0;
  MPI_Init_thread(argc, argv,
                  threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

// Rank 1 posts two receives and waits for the second one first. That message is
// sent 600 ms late.
void WaitOutOfOrder() {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Send(out.data(), 1, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    Sleep(600);
    MPI_Send(out.data(), 2, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    return;
  }
  std::array<MPI_Request, 2> requests;
  {
    GPUPROF_SCOPE("post");
    for (int i = 0; i < 2; ++i) {
      MPI_Irecv(&in[i * size_t{2}], 2, MPI_CHAR, 0, 0, MPI_COMM_WORLD,
                &requests[i]);
    }
  }
  GPUPROF_SCOPE("finish");
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);
}

// The main thread records the first scope, and another thread makes the MPI
// call.
void SendFromHelper() {
  GPUPROF_SCOPE("main");
  std::thread([] { Shift(10); }).join();
}

// Starts recording while the launcher's rank variables are hidden, so that
// gpuprof does not know the rank yet. Then records far more scopes than its 64
// KiB buffer holds.
void StartWithoutRank() {
  std::map<std::string, std::string> hidden;
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"}) {
    if (const char* value = std::getenv(name)) hidden[name] = value;
    unsetenv(name);
  }
  gpuprof::Options options;
  options.buffer = 64 << 10;
  gpuprof::start(options);
  for (int i = 0; i < 5'000'000; ++i) {
    GPUPROF_SCOPE("early");
  }
  gpuprof::flush();
  for (const auto& [name, value] : hidden) {
    setenv(name.c_str(), value.c_str(), 1);
  }
}

}  // namespace

// A case whose name contains "threads" runs under MPI_THREAD_MULTIPLE. By
// default, recording starts before MPI_Init_thread and stops after
// MPI_Finalize. HOW changes that:
//   start-late      Start after MPI_Init_thread.
//   stop-early      Stop before MPI_Finalize. May be combined with start-late.
//   never-stop      Return from main while recording.
//   _exit           Call _exit instead of MPI_Finalize.
//   finalize-_exit  Call _exit right after MPI_Finalize.
//   overflow        Start with StartWithoutRank().
int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases = {
      {"imbalance", Imbalance},
      {"hidden-imbalance", HiddenImbalance},
      {"late-sender", LateSender},
      {"late-receiver", LateReceiver},
      {"ring", Ring},
      {"chatter", SteadyTraffic},
      {"polls", Polls},
      {"threads", Threads},
      {"threads-cancel", CancelWhileWaiting},
      {"threads-allowed", WaitOutOfOrder},
      {"threads-helper", SendFromHelper},
      {"many-tags", ManyTags},
      {"windows", Windows},
      {"hang", Hang},
      {"abort", Abort},
      {"oddities", CornerCases}};
  const std::string name = argc > 1 ? argv[1] : "";
  const std::string how = argc > 2 ? argv[2] : "";
  const auto found = cases.find(name);
  if (found == cases.end()) return 2;
  const bool starts_late = how.find("start-late") != std::string::npos;
  if (how == "overflow") {
    StartWithoutRank();
  } else if (!starts_late) {
    gpuprof::start();
  }
  Init(&argc, &argv, name.find("threads") != std::string::npos);
  if (starts_late) gpuprof::start();
  found->second();
  if (how.find("stop-early") != std::string::npos) gpuprof::stop();
  if (how == "_exit") {
    MPI_Barrier(MPI_COMM_WORLD);
    _exit(0);
  }
  MPI_Finalize();
  if (how == "finalize-_exit") _exit(0);
  if (how != "never-stop") gpuprof::stop();
  return 0;
}

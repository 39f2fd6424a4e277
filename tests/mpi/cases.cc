// MPI programs that are built to have a known answer. It links gpuprof::mpi,
// and its argument names the case.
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

void Sum() {
  int value = 1;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

void Shift(int bytes, int tag = 0) {
  MPI_Sendrecv(out.data(), bytes, MPI_CHAR, Next(), tag, in.data(), in.size(),
               MPI_CHAR, Previous(), tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// All ranks spend longer in "same" than the last one's excess in "differs".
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
    Sum();
  }
}

// The last rank has four times the work. Each prints the nanoseconds of its
// own.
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
    Sum();
  }
  // In one piece: MPICH does not buffer it, and the ranks' lines would mingle.
  std::fputs((std::to_string(worked.count()) + "\n").c_str(), stdout);
}

// Rank 1 is late for rank 0, which waits in each of the ways that there are.
void LateSender() {
  for (int way = 0; way < 4; ++way) {
    GPUPROF_SCOPE("exchange");
    MPI_Request request = {};
    if (rank == 1) {
      {
        GPUPROF_SCOPE("prepare");
        Sleep(200);
      }
      MPI_Ssend(out.data(), 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    } else if (way < 2) {
      if (way == 1) {
        MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
      MPI_Recv(in.data(), 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Irecv(in.data(), 8, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &request);
      if (way == 2) MPI_Wait(&request, MPI_STATUS_IGNORE);
      for (int done = 0; way == 3 && done == 0;) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      }
    }
  }
}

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

// Rank N sends 10 times 1000 (N + 1) bytes to the next.
void Ring() {
  for (int round = 0; round < 10; ++round) {
    GPUPROF_SCOPE("round");
    GPUPROF_COUNTER("round", round);
    Shift(1000 * (rank + 1));
    Sum();
  }
}

// For other_node.c. Rank 1's clock steps halfway.
void Chatter() {
  const auto step =
      reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "StepClock"));
  for (int round = 0; round < 100; ++round) {
    if (round == 50 && rank == 1 && step != nullptr) step();
    Sleep(10);
    for (int burst = 0; burst < 3; ++burst) {
      Shift(8);
      Sum();
    }
  }
}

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

void Threads() {
  const auto talk = [](int tag) {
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
  for (int tag = 0; tag < 3; ++tag) threads.emplace_back(talk, tag);
  for (std::thread& thread : threads) thread.join();
}

// A listener is woken by the cancelling of its receive.
void CancelledListener() {
  for (int round = 0; round < 300; ++round) {
    MPI_Request request = {};
    MPI_Irecv(in.data(), 10, MPI_CHAR, Previous(), 0, MPI_COMM_WORLD, &request);
    std::thread listener(
        [request]() mutable { MPI_Wait(&request, MPI_STATUS_IGNORE); });
    Sleep(1);
    MPI_Cancel(&request);
    listener.join();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  Shift(10);
}

// What goes wrong or astray between ranks 0 and 1, before five last messages.
void Oddities() {
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  const int other = 1 - rank;
  std::array<MPI_Request, 2> requests = {};
  if (rank == 0) {
    std::vector<char> large(1 << 20);
    std::vector<char> buffer(5 << 20);
#ifndef OPEN_MPI  // Which delivers nothing more after such a refusal.
    if (MPI_Bsend(large.data(), 1 << 20, MPI_CHAR, 1, 0, world) ==
        MPI_SUCCESS) {
      MPI_Abort(world, 1);
    }
#endif
    MPI_Buffer_attach(buffer.data(), 5 << 20);
    // Open MPI changes the handle while the last one is under way.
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
  MPI_Recv(in.data(), 5, MPI_CHAR, other, 0, world,
           MPI_STATUS_IGNORE);  // Too small.

  MPI_Irecv(in.data(), 10, MPI_CHAR, other, 1, world, requests.data());
  MPI_Irecv(in.data() + 10, 10, MPI_CHAR, other, 1, world, &requests[1]);
  MPI_Cancel(requests.data());
  MPI_Barrier(world);
  MPI_Send(out.data(), 10, MPI_CHAR, other, 1, world);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);

  // As PETSc does, it frees one communicator from inside the freeing of
  // another.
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

// More tags than are counted as they go.
void ManyTags() {
  for (int tag = 0; tag < 70'000; ++tag) Shift(1, tag);
}

// Rank 0 records all, and the others only the second half.
void Windows() {
  if (rank != 0) gpuprof::stop();
  Ring();
  if (rank != 0) gpuprof::start();
  Ring();
}

// Rank 2 never comes to the third sum. Rank 0 says when the hang is on disk.
void Hang() {
  Sum();
  Sum();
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
  Sum();
}

void Abort() {
  Ring();
  if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 42);
  Sum();
}

void Init(int* argc, char*** argv, bool threads) {
  int provided = 0;
  MPI_Init_thread(argc, argv,
                  threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED,
                  &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

// Rank 1 posts two receives, and waits first for the second, which is sent
// late.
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

// The main thread has the first scope, and another one sends.
void SendFromHelper() {
  GPUPROF_SCOPE("main");
  std::thread([] { Shift(10); }).join();
}

// Starts without the launcher's variables, and overflows its queue.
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

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases = {
      {"imbalance", Imbalance},
      {"hidden-imbalance", HiddenImbalance},
      {"late-sender", LateSender},
      {"late-receiver", LateReceiver},
      {"ring", Ring},
      {"chatter", Chatter},
      {"polls", Polls},
      {"threads", Threads},
      {"threads-cancel", CancelledListener},
      {"threads-allowed", WaitOutOfOrder},
      {"threads-helper", SendFromHelper},
      {"many-tags", ManyTags},
      {"windows", Windows},
      {"hang", Hang},
      {"abort", Abort},
      {"oddities", Oddities}};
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

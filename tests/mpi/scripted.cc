// An MPI program that executes a script of work and communication on each rank,
// and records itself. tests/e2e/planted_faults.py generates the scripts. Each
// line of a script is OPERATION SCOPE TARGET AMOUNT; see the struct Line.
//
// Usage: scripted FOLDER. Each rank runs the file FOLDER/RANK, and then writes
// its own start and end times, in nanoseconds, to FOLDER/RANK.times.
#include <mpi.h>

#include <chrono>
#include <ctime>
#include <deque>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "gpuprof/gpuprof.hpp"

namespace {

int64_t NowNs() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

int64_t ThreadCpuNs() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// One line of a script. Unused fields are "-" or 0.
struct Line {
  std::string operation;
  std::string name;  // The scope that the operation runs in.
  // A peer, an index into the communicators, or the color of a split.
  int target = 0;
  int amount = 0;  // Bytes, or microseconds.
};

class Interpreter {
 public:
  void Run(const Line& line) {
    const std::string& operation = line.operation;
    if (operation == "step") {
      GPUPROF_STEP();
    } else if (operation == "split") {
      MPI_Comm_split(MPI_COMM_WORLD, line.target, 0, &groups_.emplace_back());
    } else {
      GPUPROF_SCOPE_DYNAMIC(line.name);
      if (operation == "work") {
        std::this_thread::sleep_for(std::chrono::microseconds(line.amount));
      } else if (operation == "spin") {
        const int64_t end_ns = ThreadCpuNs() + int64_t{1000} * line.amount;
        while (ThreadCpuNs() < end_ns) {
        }
      } else {
        Communicate(line);
      }
    }
  }

 private:
  void Communicate(const Line& line) {
    const auto& [operation, name, target, bytes] = line;
    char* data = buffers_.emplace_back(bytes).data();
    if (operation == "send") {
      MPI_Send(data, bytes, MPI_BYTE, target, 0, MPI_COMM_WORLD);
    } else if (operation == "recv") {
      MPI_Recv(data, bytes, MPI_BYTE, target, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
    } else if (operation == "isend") {
      MPI_Isend(data, bytes, MPI_BYTE, target, 0, MPI_COMM_WORLD,
                &requests_.emplace_back());
    } else if (operation == "irecv") {
      MPI_Irecv(data, bytes, MPI_BYTE, target, 0, MPI_COMM_WORLD,
                &requests_.emplace_back());
    } else if (operation == "allreduce") {
      MPI_Allreduce(MPI_IN_PLACE, data, bytes, MPI_BYTE, MPI_BOR,
                    groups_[target]);
    } else if (operation == "iallreduce") {
      MPI_Iallreduce(MPI_IN_PLACE, data, bytes, MPI_BYTE, MPI_BOR,
                     groups_[target], &requests_.emplace_back());
    } else if (operation == "broadcast") {
      MPI_Bcast(data, bytes, MPI_BYTE, 0, groups_[target]);
    } else {
      MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(),
                  MPI_STATUSES_IGNORE);
      requests_.clear();
    }
    if (requests_.empty()) buffers_.clear();
  }

  std::vector<MPI_Comm> groups_ = {MPI_COMM_WORLD};
  std::vector<MPI_Request> requests_;
  std::deque<std::vector<char>> buffers_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: scripted FOLDER\n";
    return 2;
  }
  const gpuprof::Session session;
  MPI_Init(&argc, &argv);
  const int64_t start_ns = NowNs();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string path = std::string(argv[1]) + "/" + std::to_string(rank);
  std::ifstream script(path);
  Interpreter interpreter;
  for (Line line;
       script >> line.operation >> line.name >> line.target >> line.amount;) {
    interpreter.Run(line);
  }
  const int64_t end_ns = NowNs();
  MPI_Finalize();
  std::ofstream(path + ".times") << start_ns << ' ' << end_ns << '\n';
}

// gpuprof-mpi: `gpuprof stats`, with the files shared out among MPI's ranks.
#include <mpi.h>

#include <iostream>
#include <string>
#include <vector>

#include "tools/cli/commands.h"
#include "reader/job/transport.h"

namespace gpuprof::cli {
namespace {

// An empty message says that its sender has left.
class MpiTeam final : public reader::Transport {
 public:
  MpiTeam() {
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    has_left_.resize(size);
  }

  [[nodiscard]] size_t own_place() const override { return rank_; }
  [[nodiscard]] size_t size() const override { return has_left_.size(); }

  void Send(size_t to, const std::string& bytes) override {
    MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE,
             static_cast<int>(to), 0, MPI_COMM_WORLD);
  }

  std::string Receive(size_t from) override {
    if (has_left_[from]) return "";
    MPI_Status status = {};
    int size = 0;
    MPI_Probe(static_cast<int>(from), 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &size);
    std::string bytes(size, '\0');
    MPI_Recv(bytes.data(), size, MPI_BYTE, status.MPI_SOURCE, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    has_left_[from] = bytes.empty();
    return bytes;
  }

  // Lets the others end too, wherever this one has stopped.
  void Leave() {
    const size_t first = rank_ == 0 ? 1 : 0;
    const size_t end = rank_ == 0 ? size() : 1;
    std::vector<MPI_Request> farewells(end - first);
    for (size_t other = first; other < end; ++other) {
      MPI_Isend(nullptr, 0, MPI_BYTE, static_cast<int>(other), 0,
                MPI_COMM_WORLD, &farewells[other - first]);
    }
    for (size_t other = first; other < end; ++other) {
      while (!Receive(other).empty()) {
      }
    }
    MPI_Waitall(static_cast<int>(farewells.size()), farewells.data(),
                MPI_STATUSES_IGNORE);
  }

 private:
  int rank_ = 0;
  std::vector<bool> has_left_;
};

ExitStatus Run(int argc, char** argv) {
  MpiTeam team;
  const bool first = team.own_place() == 0;
  // They would all say the same of a wrong flag.
  if (!first) {
    std::cout.rdbuf(nullptr);
    std::cerr.rdbuf(nullptr);
  }
  const ExitStatus status = RunCommand(
      "gpuprof-mpi", argc, argv,
      [&team](CLI::App& app, ExitStatus& out) { AddStats(app, out, &team); });
  team.Leave();
  return first ? status : kSuccess;
}

}  // namespace
}  // namespace gpuprof::cli

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int status = gpuprof::cli::Run(argc, argv);
  MPI_Finalize();
  return status;
}

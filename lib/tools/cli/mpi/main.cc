// The entry point of gpuprof-mpi: `gpuprof stats` as an MPI program. The trace
// files are divided among the ranks, and rank 0 merges and prints the results.
#include <mpi.h>

#include <iostream>
#include <string>
#include <vector>

#include "reader/job/transport.h"
#include "tools/cli/commands.h"

namespace gpuprof::cli {
namespace {

// Carries the messages that gpuprof's trace reader exchanges between ranks,
// over MPI_COMM_WORLD. An empty message means that the sender has closed its
// side.
class MpiTransport final : public reader::Transport {
 public:
  MpiTransport() {
    int size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    is_closed_.resize(size);
  }

  [[nodiscard]] size_t rank() const override { return rank_; }
  [[nodiscard]] size_t size() const override { return is_closed_.size(); }

  void Send(size_t to, const std::string& bytes) override {
    MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE,
             static_cast<int>(to), 0, MPI_COMM_WORLD);
  }

  std::string Receive(size_t from) override {
    if (is_closed_[from]) return "";
    MPI_Status status = {};
    int size = 0;
    MPI_Probe(static_cast<int>(from), 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &size);
    std::string bytes(size, '\0');
    MPI_Recv(bytes.data(), size, MPI_BYTE, status.MPI_SOURCE, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    is_closed_[from] = bytes.empty();
    return bytes;
  }

  // Sends the closing message to each peer, then discards incoming messages
  // until each peer has closed too. So no rank deadlocks, even if this rank
  // stopped early. Rank 0 has all other ranks as peers, and every other rank
  // has only rank 0.
  void Close() {
    const size_t first = rank_ == 0 ? 1 : 0;
    const size_t end = rank_ == 0 ? size() : 1;
    std::vector<MPI_Request> requests(end - first);
    for (size_t peer = first; peer < end; ++peer) {
      MPI_Isend(nullptr, 0, MPI_BYTE, static_cast<int>(peer), 0, MPI_COMM_WORLD,
                &requests[peer - first]);
    }
    for (size_t peer = first; peer < end; ++peer) {
      while (!Receive(peer).empty()) {
      }
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(),
                MPI_STATUSES_IGNORE);
  }

 private:
  int rank_ = 0;
  std::vector<bool> is_closed_;
};

ExitStatus Run(int argc, char** argv) {
  MpiTransport transport;
  const bool is_root = transport.rank() == 0;
  // Only rank 0 prints; otherwise every rank would repeat a usage error.
  if (!is_root) {
    std::cout.rdbuf(nullptr);
    std::cerr.rdbuf(nullptr);
  }
  const ExitStatus status = RunCommand(
      "gpuprof-mpi", argc, argv, [&transport](CLI::App& app, ExitStatus& out) {
        AddStats(app, out, &transport);
      });
  transport.Close();
  return is_root ? status : kSuccess;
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

// built_cube SIDE FOLDER: writes synthetic traces of an MPI job whose SIDE^3
// ranks form a periodic cube. In each of 10 steps a rank sends 4096, 2048 and
// 1024 bytes to both neighbours along x, y and z. Each node has SIDE ranks, and
// its clock is 3 ms ahead of the previous node's.
#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "support/synthetic_job.h"

int main(int argc, char** argv) {
  constexpr int64_t kUs = 1000;
  uint32_t side = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &side)) return 2;
  std::error_code ignored;
  std::filesystem::create_directories(argv[2], ignored);
  const uint32_t ranks = side * side * side;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    gpuprof::test::SyntheticRank trace(rank, ranks,
                                       absl::StrCat("node", rank / side));
    trace.SetClockSkew(3000 * kUs * (rank / side), 0);
    for (int64_t step = 0; step < 10; ++step) {
      int64_t now_ns = step * 2000 * kUs;
      int64_t until_ns = now_ns + 1300 * kUs;
      // "solve" takes 1000 to 1199 us, varying by rank and step. All ranks
      // leave their first exchange at `until_ns`, and each later call takes 20
      // us.
      trace.Begin("solve", now_ns);
      trace.End(now_ns +=
                (1000 + (step * 31 + int64_t{rank} * 17) % 200) * kUs);
      uint64_t bytes = 4096;
      // One pass per axis. `stride` is the difference in rank between
      // neighbours on that axis, and neighbour(by) is the rank `by` places
      // further on it.
      for (uint32_t stride = 1; stride < ranks; stride *= side, bytes /= 2) {
        const uint32_t coordinate = rank / stride % side;
        const auto neighbour = [&](uint32_t by) {
          return rank + ((coordinate + by) % side - coordinate) * stride;
        };
        for (const uint32_t by : {1U, side - 1}) {
          trace.AddCall("MPI_Sendrecv", now_ns, until_ns,
                        {trace.Send(neighbour(by), bytes),
                         trace.Received(neighbour(side - by), bytes)});
          now_ns = until_ns;
          until_ns += 20 * kUs;
        }
      }
      trace.AddCall(
          "MPI_Allreduce", now_ns, until_ns,
          {trace.Collective(gpuprof::format::Collective::kAllReduce)});
    }
    std::move(trace).Save(argv[2]);
  }
}

// built_cube SIDE FOLDER: writes the traces of a job whose ranks form a
// periodic cube. In each of 10 steps a rank sends 4096, 2048 and 1024 bytes to
// both neighbours along x, y and z. Each node has SIDE ranks, and a clock that
// is 3 ms ahead of the last one's.
#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "support/built_job.h"

int main(int argc, char** argv) {
  constexpr int64_t kUs = 1000;
  uint32_t side = 0;
  if (argc != 3 || !absl::SimpleAtoi(argv[1], &side)) return 2;
  std::error_code ignored;
  std::filesystem::create_directories(argv[2], ignored);
  const uint32_t ranks = side * side * side;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    gpuprof::test::BuiltRank own(rank, ranks,
                                 absl::StrCat("node", rank / side));
    own.Skew(3000 * kUs * (rank / side), 0);
    for (int64_t step = 0; step < 10; ++step) {
      int64_t now_ns = step * 2000 * kUs;
      int64_t until_ns = now_ns + 1300 * kUs;
      own.Begin("solve", now_ns);
      own.End(now_ns += (1000 + (step * 31 + int64_t{rank} * 17) % 200) * kUs);
      uint64_t bytes = 4096;
      for (uint32_t stride = 1; stride < ranks; stride *= side, bytes /= 2) {
        const uint32_t place = rank / stride % side;
        const auto moved = [&](uint32_t by) {
          return rank + ((place + by) % side - place) * stride;
        };
        for (const uint32_t by : {1U, side - 1}) {
          own.Call("MPI_Sendrecv", now_ns, until_ns,
                   {own.Send(moved(by), bytes),
                    own.Received(moved(side - by), bytes)});
          now_ns = until_ns;
          until_ns += 20 * kUs;
        }
      }
      own.Call("MPI_Allreduce", now_ns, until_ns,
               {own.Collective(gpuprof::format::Collective::kAllReduce)});
    }
    std::move(own).Save(argv[2]);
  }
}

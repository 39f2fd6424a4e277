// many_scopes COUNT [NAMES]: writes a large trace of COUNT scopes of varying
// duration, ten per round. It uses 50 short random names, or else NAMES random
// names of about 200 bytes.
#include <cstdint>
#include <cstdlib>
#include <gpuprof/gpuprof.hpp>
#include <random>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  std::mt19937_64 random(1);
  std::vector<std::string> names(argc > 2 ? std::strtoul(argv[2], nullptr, 10)
                                          : 50);
  for (std::string& name : names) {
    do {
      name += std::to_string(random());
    } while (argc > 2 && name.size() < 200);
  }
  gpuprof::Options options;
  options.on_full = gpuprof::OnFull::kBlock;
  const gpuprof::Session session(options);
  for (int64_t round = std::strtol(argv[1], nullptr, 10) / 10; round > 0;
       --round) {
    GPUPROF_SCOPE("round", round);
    for (int i = 0; i < 9; ++i) {
      GPUPROF_SCOPE_DYNAMIC(names[random() % names.size()]);
      random.discard(random() % 64);
    }
  }
}

// A program that links gpuprof and also calls a library with NVTX ranges, to
// test such a program under `gpuprof run`. Without arguments it calls start()
// and stop() so as to record rounds 2, 3 and 6 of its ten rounds. With an
// argument it never calls start(), and with "fork" it also forks at the end.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <gpuprof/gpuprof.hpp>
#include <string_view>

extern "C" void Solve(int iterations);

int main(int argc, char** argv) {
  const bool starts = argc == 1;
  std::printf("%s at first\n",
              gpuprof::is_recording() ? "recording" : "not recording");
  Solve(1);
  gpuprof::Options options;
  options.output = "own.gpuprof";
  for (int round = 0; round < 10; ++round) {
    if (starts && (round == 2 || round == 6) && !gpuprof::start(options).ok()) {
      return 1;
    }
    GPUPROF_STEP();
    {
      GPUPROF_SCOPE("round", round);
      const gpuprof::Range range("request");
      GPUPROF_SCOPE_DYNAMIC("inner");
      Solve(2);
      GPUPROF_MARK("done");
    }
    if (starts && (round == 3 || round == 6) && !gpuprof::stop().ok()) return 1;
  }
  if (!starts && std::string_view(argv[1]) == "fork") {
    if (fork() == 0) {
      { GPUPROF_SCOPE("in child"); }
      _exit(0);
    }
    wait(nullptr);
  }
}

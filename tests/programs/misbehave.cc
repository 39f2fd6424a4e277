// misbehave [HOW]: does something awkward while recording, as real programs do.
// HOW is "close-streams" (closes stdout and stderr), "odd-names", "hang",
// "abort" or "pthread-exit" (ends only the main thread). The program never
// calls stop(), and has a scope in a static destructor.
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <gpuprof/gpuprof.hpp>
#include <string>
#include <thread>

namespace {

const struct Static {
  ~Static() { GPUPROF_SCOPE("static destructor"); }
} kStatic;

void RecordOddNames() {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  for (const std::string& name :
       {every_byte, std::string("=1+1"), std::string("a,\"b\"\nc"),
        std::string("前向")}) {
    GPUPROF_SCOPE_DYNAMIC(name);
  }
  GPUPROF_COUNTER("nan", std::nan(""));
  GPUPROF_COUNTER("infinite", HUGE_VAL);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string how = argc > 1 ? argv[1] : "";
  if (how == "close-streams") {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
  }
  gpuprof::start();
  GPUPROF_SCOPE("main");
  if (how == "close-streams") {
    std::puts("this must not land in the trace");
    std::fflush(stdout);
  } else if (how == "odd-names") {
    RecordOddNames();
  } else if (how == "hang") {
    GPUPROF_SCOPE("stuck");
    pause();
  } else if (how == "abort") {
    GPUPROF_SCOPE("doomed");
    prctl(PR_SET_DUMPABLE, 0);  // No core file.
    std::abort();
  } else if (how == "pthread-exit") {
    std::thread([] {
      GPUPROF_SCOPE("outlives main");
      usleep(1'200'000);
    }).detach();
    pthread_exit(nullptr);
  }
  return 7;  // Without stop().
}

// server [start]: a long-running program for the tests of `gpuprof ctl`. It
// reads commands from stdin and answers each with "done". "hang" leaves a
// worker stuck in a scope, "fork" forks, "close-all" closes the file
// descriptors above stderr, and any other line is recorded as a scope. With an
// argument the program starts recording itself.
#include <unistd.h>

#include <gpuprof/gpuprof.hpp>
#include <iostream>
#include <latch>
#include <string>
#include <thread>

int main(int argc, char** /*argv*/) {
  if (argc > 1) gpuprof::start();
  gpuprof::set_thread_name("main");
  std::cout << "ready" << '\n' << std::flush;
  for (std::string line; std::getline(std::cin, line);) {
    if (line == "close-all") {
      closefrom(STDERR_FILENO + 1);
    } else if (line == "fork") {
      if (fork() == 0) {
        // The child outlives the parent.
        sleep(5);
        _exit(0);
      }
    } else if (line == "hang") {
      static std::latch stuck(1);
      std::thread([] {
        gpuprof::set_thread_name("worker");
        const gpuprof::Range range("in flight");
        GPUPROF_SCOPE("outer");
        // The name begins with the terminal's escape code for clearing the
        // screen.
        GPUPROF_SCOPE("\x1b[2Jinner");
        stuck.count_down();
        pause();
      }).detach();
      stuck.wait();
    } else {
      GPUPROF_SCOPE_DYNAMIC(line);
    }
    std::cout << "done" << '\n' << std::flush;
  }
}

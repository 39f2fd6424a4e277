// A scriptable program on the simulator, for the tests in tests/e2e. It
// executes its arguments in order:
//   gpu=N       switches to GPU N and launches a kernel there
//   NAME=MS     sleeps MS milliseconds in the scope NAME
//   nested=MS   the same in a scope nested in itself, and on a second thread
//   nccl=MS     runs an NCCL kernel for MS milliseconds
//   step, stop, start   call the gpuprof function or macro of that name
//   wait        prints "ready", and records a counter until stdin has a line
#include <poll.h>

#include <chrono>
#include <cstdlib>
#include <gpuprof/gpuprof.hpp>
#include <iostream>
#include <string>
#include <thread>

#include "sim/machine.h"

namespace {

void Launch(const char* kernel, int blocks) {
  nvsim::Launch(nvsim::ApiCall("cudaLaunchKernel_v7000"),
                {.name = kernel, .grid = {blocks, 1, 1}}, 0);
  nvsim::SynchronizeDevice(nvsim::ApiCall("cudaDeviceSynchronize_v3020"));
}

void SleepInScope(const std::string& name, int ms) {
  GPUPROF_SCOPE_DYNAMIC(name);
  std::this_thread::sleep_for(std::chrono::milliseconds(ms));
}

void Wait() {
  gpuprof::flush();
  std::cout << "ready\n" << std::flush;
  GPUPROF_SCOPE("wait");
  for (pollfd input = {0, POLLIN, 0}; poll(&input, 1, 20) == 0;) {
    GPUPROF_COUNTER("answer", 42);
  }
  std::string line;
  std::getline(std::cin, line);
}

void Execute(const std::string& command) {
  const std::string name = command.substr(0, command.rfind('='));
  const int number =
      name == command ? 0 : std::stoi(command.substr(name.size() + 1));
  if (name == "gpu") {
    nvsim::SetDevice(number);
    Launch("touch", 1);
  } else if (name == "nested") {
    GPUPROF_SCOPE("nested");
    std::thread other(SleepInScope, name, number);
    SleepInScope(name, number);
    other.join();
  } else if (name == "nccl") {
    Launch("ncclDevKernel_AllReduce",
           number * static_cast<int>(1'000'000 / nvsim::kNsPerBlock));
  } else if (name == "step") {
    GPUPROF_STEP();
  } else if (name == "stop") {
    gpuprof::stop();
  } else if (name == "start") {
    gpuprof::start();
  } else if (name == "wait") {
    Wait();
  } else {
    SleepInScope(name, number);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  gpuprof::start();
  nvsim::Initialise();
  for (int i = 1; i < argc; ++i) Execute(argv[i]);
} catch (const std::exception&) {
  return EXIT_FAILURE;
}

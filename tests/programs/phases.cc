// Does what each argument says, on the simulator:
//   gpu=N           goes on with that GPU, and launches a kernel on it
//   NAME=MS         spends that long in a scope
//   nested=MS       the same, in itself and on a second thread too
//   nccl=MS         runs a kernel of NCCL for that long
//   step, stop, start
//   wait            says "ready", and then counts until its input gives a line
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
  nvsim::Launch(nvsim::Call("cudaLaunchKernel_v7000"),
                {.name = kernel, .grid = {blocks, 1, 1}}, 0);
  nvsim::SynchronizeDevice(nvsim::Call("cudaDeviceSynchronize_v3020"));
}

void Spend(const std::string& name, int ms) {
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

void Do(const std::string& word) {
  const std::string name = word.substr(0, word.rfind('='));
  const int number = name == word ? 0 : std::stoi(word.substr(name.size() + 1));
  if (name == "gpu") {
    nvsim::SetDevice(number);
    Launch("touch", 1);
  } else if (name == "nested") {
    GPUPROF_SCOPE("nested");
    std::thread other(Spend, name, number);
    Spend(name, number);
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
    Spend(name, number);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  gpuprof::start();
  nvsim::Initialise();
  for (int i = 1; i < argc; ++i) Do(argv[i]);
} catch (const std::exception&) {
  return EXIT_FAILURE;
}

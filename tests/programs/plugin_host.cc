// plugin_host PLUGIN ROUNDS: loads, calls and unloads plugin.cc repeatedly.
// Only the plugin links gpuprof, and the two threads that record through it
// outlive each dlclose.
#include <dlfcn.h>

#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

template <typename Function>
Function* Find(void* plugin, const char* name) {
  return reinterpret_cast<Function*>(dlsym(plugin, name));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int rounds = std::stoi(argv[2]);
  void* plugin = nullptr;
  std::barrier step(3);
  std::vector<std::jthread> threads(2);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < rounds; ++round) {
        step.arrive_and_wait();
        Find<void()>(plugin, "Work")();
        step.arrive_and_wait();
      }
      step.arrive_and_wait();
    });
  }
  for (int round = 0; round < rounds; ++round) {
    plugin = dlopen(argv[1], RTLD_NOW);
    if (plugin == nullptr) {
      std::puts(dlerror());
      std::exit(1);
    }
    if (round == 0) Find<bool()>(plugin, "Start")();
    step.arrive_and_wait();
    step.arrive_and_wait();
    dlclose(plugin);
  }
  step.arrive_and_wait();
}

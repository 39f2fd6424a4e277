// Does what an OpenACC runtime with a GPU does, on the simulator: it gives the
// places of its constructs, and calls the driver inside them.
#include <acc_prof.h>
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "sim/machine.h"

namespace {

std::array<acc_prof_callback, acc_ev_last> callbacks = {};

void Add(acc_event_t event, acc_prof_callback callback,
         acc_register_t /*how*/) {
  callbacks.at(event) = callback;
}

void Tell(acc_event_t event, int line) {
  acc_prof_info info = {.event_type = event,
                        .valid_bytes = sizeof(info),
                        .src_file = "/src/jacobi.f90",
                        .line_no = line};
  acc_event_info details = {event};
  acc_api_info api = {};
  if (callbacks.at(event) != nullptr) {
    callbacks.at(event)(&info, &details, &api);
  }
}

// The specification leaves the type of a device to each runtime.
void TellWithWideDeviceType(acc_event_t event) {
  struct {
    acc_event_t event_type;
    int valid_bytes;
    int version = 0;
    int64_t device_type = 0;
    std::array<int, 2> device_and_thread = {};
    std::array<int64_t, 2> async_and_queue = {-1, -1};
    const char* src_file = "/src/jacobi.f90";
    // Its lower half, which must be above zero, is where others have the line.
    uintptr_t func_name = 0x401000;
    std::array<int, 4> lines = {30, 30, 1, 40};
  } info = {.event_type = event, .valid_bytes = sizeof(info)};
  acc_event_info details = {event};
  acc_api_info api = {};
  callbacks.at(event)(reinterpret_cast<acc_prof_info*>(&info), &details, &api);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  void* tool = dlopen(std::getenv("ACC_PROFLIB"), RTLD_NOW);
  reinterpret_cast<decltype(&acc_register_library)>(
      dlsym(tool, "acc_register_library"))(Add, nullptr, nullptr);
  if (argc > 1) {
    TellWithWideDeviceType(acc_ev_update_start);
    TellWithWideDeviceType(acc_ev_update_end);
    return 0;
  }
  {
    const nvsim::Call call("cuInit");
    nvsim::Initialise();
  }
  std::array<char, 4096> host = {};
  Tell(acc_ev_enter_data_start, 10);
  void* data = nvsim::Allocate(nvsim::Call("cuMemAlloc_v2"), host.size(),
                               nvsim::kDevice);
  nvsim::Copy(nvsim::Call("cuMemcpyHtoD_v2"), data, host.data(), host.size(), 0,
              false);
  Tell(acc_ev_enter_data_end, 10);
  for (int i = 0; i < 6; ++i) {
    Tell(acc_ev_compute_construct_start, 20);
    nvsim::Launch(
        nvsim::Call("cuLaunchKernel"),
        {.name = "jacobi_20_gpu", .grid = {100, 1, 1}, .block = {128, 1, 1}},
        0);
    Tell(acc_ev_compute_construct_end, 20);
  }
}

// Imitates an OpenACC runtime with a GPU, on the simulator. It loads the
// profiler that ACC_PROFLIB names, reports constructs with their source lines,
// and makes driver calls inside them. With any argument it instead reports one
// construct in a different struct layout.
#include <acc_prof.h>
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "sim/machine.h"

namespace {

std::array<acc_prof_callback, acc_ev_last> callbacks = {};

void RegisterCallback(acc_event_t event, acc_prof_callback callback,
                      acc_register_t /*how*/) {
  callbacks.at(event) = callback;
}

void ReportEvent(acc_event_t event, int line) {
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

// The OpenACC specification leaves the type of device_type to each runtime.
// This reports an event from a runtime where it has 64 bits.
void ReportWithWideDeviceType(acc_event_t event) {
  struct {
    acc_event_t event_type;
    int valid_bytes;
    int version = 0;
    int64_t device_type = 0;
    std::array<int, 2> device_and_thread = {};
    std::array<int64_t, 2> async_and_queue = {-1, -1};
    const char* src_file = "/src/jacobi.f90";
    // The low 32 bits lie where the usual layout has line_no. They are
    // positive, so that a profiler that assumes the usual layout takes them for
    // a line number.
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
      dlsym(tool, "acc_register_library"))(RegisterCallback, nullptr, nullptr);
  if (argc > 1) {
    ReportWithWideDeviceType(acc_ev_update_start);
    ReportWithWideDeviceType(acc_ev_update_end);
    return 0;
  }
  {
    const nvsim::ApiCall call("cuInit");
    nvsim::Initialise();
  }
  std::array<char, 4096> host = {};
  ReportEvent(acc_ev_enter_data_start, 10);
  void* data = nvsim::Allocate(nvsim::ApiCall("cuMemAlloc_v2"), host.size(),
                               nvsim::kDevice);
  nvsim::Copy(nvsim::ApiCall("cuMemcpyHtoD_v2"), data, host.data(), host.size(),
              0, false);
  ReportEvent(acc_ev_enter_data_end, 10);
  for (int i = 0; i < 6; ++i) {
    ReportEvent(acc_ev_compute_construct_start, 20);
    nvsim::Launch(
        nvsim::ApiCall("cuLaunchKernel"),
        {.name = "jacobi_20_gpu", .grid = {100, 1, 1}, .block = {128, 1, 1}},
        0);
    ReportEvent(acc_ev_compute_construct_end, 20);
  }
}

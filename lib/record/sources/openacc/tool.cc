// Records OpenACC's constructs as scopes, which ties them to the CUDA calls
// that the runtime makes inside, and so to their GPU work.
#include <acc_prof.h>
#include <unwind.h>

#include <cstddef>

#include "common/os/loaded_objects.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"
#include "record/sources/sources.h"

namespace gpuprof::openacc {
namespace {

using common::LoadedObject;

// NVTX's stacks have the ids of names, and spans the highest number.
constexpr uint32_t kStack = UINT32_MAX - 1;

struct Construct {
  acc_event_t begin;
  acc_event_t end;
  const char* name;
};

constexpr Construct kConstructs[] = {
    {acc_ev_compute_construct_start, acc_ev_compute_construct_end, "compute"},
    {acc_ev_enter_data_start, acc_ev_enter_data_end, "enter data"},
    {acc_ev_exit_data_start, acc_ev_exit_data_end, "exit data"},
    {acc_ev_update_start, acc_ev_update_end, "update"},
    {acc_ev_wait_start, acc_ev_wait_end, "wait"}};

constinit LoadedObject::Extent runtime_code;

// The first return address beyond the runtime's own frames.
const void* CallerOfRuntime() {
  struct Search {
    bool in_runtime = false;
    const void* found = nullptr;
  } search;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        Search& state = *static_cast<Search*>(data);
        const uintptr_t address = _Unwind_GetIP(frame);
        const bool inside = runtime_code.Holds(address);
        if (state.in_runtime && !inside) {
          // NOLINTNEXTLINE(performance-no-int-to-ptr)
          state.found = reinterpret_cast<const void*>(address);
          return _URC_END_OF_STACK;
        }
        state.in_runtime = inside;
        return _URC_NO_REASON;
      },
      &search);
  return search.found;
}

// GCC's runtime leaves the place out. Cray's has a wider type of device, which
// makes the struct longer and moves the place.
bool HasPlace(const acc_prof_info& info) {
  constexpr int kBytesWithLine = offsetof(acc_prof_info, end_line_no);
  constexpr int kAllBytes = sizeof(acc_prof_info);
  return info.valid_bytes >= kBytesWithLine && info.valid_bytes <= kAllBytes &&
         info.src_file != nullptr && info.line_no > 0;
}

uint32_t NameOf(const char* construct, const acc_prof_info& info) {
  constexpr auto kOrigin = format::LabelOrigin::kOpenAcc;
  return HasPlace(info)
             ? recorder::NameOfConstruct(kOrigin, construct, info.src_file,
                                         info.line_no)
             : recorder::NameOfConstruct(kOrigin, construct, CallerOfRuntime());
}

void OnEvent(acc_prof_info* info, acc_event_info* /*event*/,
             acc_api_info* /*api*/) {
  for (const auto& [begin, end, name] : kConstructs) {
    if (info->event_type == begin) {
      recorder::PushScope(kStack,
                          recorder::WantsEvents() ? NameOf(name, *info) : 0);
    } else if (info->event_type == end) {
      recorder::PopScope(kStack);
    }
  }
}

void Register(acc_prof_reg add) {
  if (const auto runtime =
          common::ObjectWith(reinterpret_cast<const void*>(add))) {
    runtime_code = runtime->extent();
  }
  for (const auto& [begin, end, name] : kConstructs) {
    add(begin, OnEvent, acc_reg);
    add(end, OnEvent, acc_reg);
  }
}

}  // namespace
}  // namespace gpuprof::openacc

void gpuprof::sources::RegisterWithOpenAcc(void* add, void* /*remove*/,
                                           void* /*look_up*/) {
  openacc::Register(reinterpret_cast<acc_prof_reg>(add));
}

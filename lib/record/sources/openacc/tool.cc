// A tool for OpenACC's profiling interface. It records constructs as scopes
// (named, timed blocks on their thread), so that the CUDA calls that the
// runtime makes inside them, and the resulting GPU work, are attributed to the
// constructs.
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

// The id of OpenACC's push/pop stack; see record/recorder/pushed_scopes.h. It
// must differ from those of NVTX domains, which are ids in the name table, and
// from the two highest values, which the recorder reserves.
constexpr uint32_t kScopeStack = UINT32_MAX - 2;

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

// The address range of the OpenACC runtime library.
constinit LoadedObject::Extent runtime_code;

// Unwinds the stack and returns the first return address past the runtime's
// frames, which is in the program's construct. Null if there is none.
const void* CallerOfRuntime() {
  struct Search {
    bool in_runtime = false;
    const void* found = nullptr;
  } search;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        Search& state = *static_cast<Search*>(data);
        const uintptr_t address = _Unwind_GetIP(frame);
        const bool inside = runtime_code.Contains(address);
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

// Whether `info` has a usable file and line. GCC's runtime leaves them out.
// Cray's has a wider device type, which makes the struct longer and shifts
// those fields.
bool HasSourceLocation(const acc_prof_info& info) {
  constexpr int kMinBytes = offsetof(acc_prof_info, end_line_no);
  constexpr int kMaxBytes = sizeof(acc_prof_info);
  return info.valid_bytes >= kMinBytes && info.valid_bytes <= kMaxBytes &&
         info.src_file != nullptr && info.line_no > 0;
}

// Returns the id of a construct's name, which includes its location: the file
// and line if the runtime gives them, and otherwise the address of the call.
uint32_t ScopeName(const char* construct, const acc_prof_info& info) {
  constexpr auto kOrigin = format::LabelOrigin::kOpenAcc;
  return HasSourceLocation(info)
             ? recorder::NameOfConstruct(kOrigin, construct, info.src_file,
                                         info.line_no)
             : recorder::NameOfConstruct(kOrigin, construct, CallerOfRuntime());
}

void OnEvent(acc_prof_info* info, acc_event_info* /*event*/,
             acc_api_info* /*api*/) {
  for (const auto& [begin, end, name] : kConstructs) {
    if (info->event_type == begin) {
      // Push even while nothing is recorded, with the name zero, so that the
      // pop has its match if recording starts in between.
      recorder::PushScope(kScopeStack,
                          recorder::WantsEvents() ? ScopeName(name, *info) : 0);
    } else if (info->event_type == end) {
      recorder::PopScope(kScopeStack);
    }
  }
}

// `add` is the runtime's function for registering callbacks, so its address
// also identifies the runtime's library.
void Register(acc_prof_reg add) {
  const auto runtime =
      common::ObjectContaining(reinterpret_cast<const void*>(add));
  if (runtime) runtime_code = runtime->extent();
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

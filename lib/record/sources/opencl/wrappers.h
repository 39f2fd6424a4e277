// Makes the layer's functions from the members of the dispatch table.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENCL_WRAPPERS_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENCL_WRAPPERS_H_

#include <unistd.h>

#include <atomic>
#include <new>
#include <tuple>
#include <type_traits>
#include <utility>

#include "common/clock/ticks.h"
#include "record/recorder/names.h"
#include "record/sources/opencl/objects.h"

namespace gpuprof::opencl {

// CUPTI's begin at 2^33.
inline constinit std::atomic<int64_t> last_correlation = 0;

inline uint32_t ThisThreadsId() {
  static constinit thread_local uint32_t id = 0;
  if (id == 0) id = gettid();
  return id;
}

// The program's call goes through whatever becomes of its record.
template <typename Action>
void IfThereIsMemory(Action action) noexcept {
  try {
    action();
  } catch (const std::bad_alloc&) {
    return;
  }
}

// Programs that only list the devices, as MPI launchers do, never call it.
void NoteUse();

// Fills in where it runs.
void AddCommand(Log& log, cl_command_queue on, Command command);

// `Hook` has up to two functions, which take the call's first arguments:
//   Work Describe(result, ...)                  for a command, or
//   void After(Log&, Span, result, ...)         for anything else.
// They are called only after a success.
template <auto kMember, typename Hook>
struct Wrapper;

template <typename Result, typename... Arguments,
          Result (*cl_icd_dispatch::*kMember)(Arguments...), typename Hook>
struct Wrapper<kMember, Hook> {
  static void Install(cl_icd_dispatch& table, const char* function) {
    if (table.*kMember == nullptr) return;
    name = recorder::InternName(function, recorder::NameOrigin::kSource);
    next = std::exchange(table.*kMember, Call);
  }

 private:
  static constexpr bool kIsCommand = requires { typename Hook::IsCommand; };

  static bool Succeeded(Result result) {
    if constexpr (std::is_pointer_v<Result>) {
      return result != nullptr;
    } else {
      return result == CL_SUCCESS;
    }
  }

  static Result Call(Arguments... arguments) {
    Log* log = Log::IfOpen();
    if (log == nullptr) return next(arguments...);
    std::tuple<Arguments...> all(arguments...);
    [[maybe_unused]] cl_event own = nullptr;
    if constexpr (kIsCommand) {
      if (std::get<cl_event*>(all) == nullptr) std::get<cl_event*>(all) = &own;
    }
    format::ApiCall call = {
        {common::NowNs(), 0, ++last_correlation}, name, ThisThreadsId()};
    const Result result = std::apply(next, all);
    call.span.duration_ns = common::NowNs() - call.span.start_ns;
    if constexpr (!std::is_pointer_v<Result>) call.result = -result;
    log->Add(call);
    if (!Succeeded(result)) return result;
    IfThereIsMemory([&] {
      if constexpr (kIsCommand) {
        cl_event event = *std::get<cl_event*>(all);
        if (own == nullptr) below.clRetainEvent(event);
        AddCommand(
            *log, std::get<0>(all),
            {event, call.span, {}, Hook::Describe(result, arguments...)});
      } else if constexpr (!std::is_void_v<Hook>) {
        Hook::After(*log, call.span, result, arguments...);
      }
    });
    return result;
  }

  static inline Result (*next)(Arguments...) = nullptr;
  static inline constinit uint32_t name = 0;
};

#define GPUPROF_WRAP(table, function, ...) \
  Wrapper<&cl_icd_dispatch::function, __VA_ARGS__>::Install(table, #function)

// Each puts the functions of its file into the table.
void WrapContexts(cl_icd_dispatch& table);
void WrapQueues(cl_icd_dispatch& table);
void WrapMemory(cl_icd_dispatch& table);
void WrapCommands(cl_icd_dispatch& table);

}  // namespace gpuprof::opencl

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENCL_WRAPPERS_H_

// Runs a function on a stack that is not the caller's. A thread or coroutine of
// the program may have only a few KiB to spare, and starting a recording or
// loading a library takes more. C and C++ both include this.
#ifndef GPUPROF_LIB_RECORD_PRELOAD_OWN_STACK_H_
#define GPUPROF_LIB_RECORD_PRELOAD_OWN_STACK_H_

#ifdef __cplusplus
extern "C" {
#endif

// Without memory for a stack, it uses the caller's. `function` must return, and
// not throw or jump out.
// NOLINTNEXTLINE(readability-identifier-naming): this is C.
void gpuprof_call_on_own_stack(void (*function)(void*), void* argument);

#ifdef __cplusplus
}

namespace gpuprof {

template <typename Function>
void CallOnOwnStack(Function function) noexcept {
  gpuprof_call_on_own_stack(
      [](void* given) { (*static_cast<Function*>(given))(); }, &function);
}

}  // namespace gpuprof
#endif

#endif  // GPUPROF_LIB_RECORD_PRELOAD_OWN_STACK_H_

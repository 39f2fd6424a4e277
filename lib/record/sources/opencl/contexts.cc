// Notes that the program has begun to use OpenCL, and holds up its exit.
#include <cxxabi.h>
#include <unistd.h>

#include <atomic>
#include <utility>

#include "record/recorder/exit_order.h"
#include "record/recorder/producer.h"
#include "record/sources/opencl/wrappers.h"

namespace gpuprof::opencl {
namespace {

// The main thread's own objects go before any exit handler. Waiting later would
// let the runtime's threads work on while its compiler is being destroyed.
void WaitAtExit(void* /*unused*/) {
  if (Log* log = Log::IfOpen()) log->AwaitCommands();
}

// So that what is made before the first queue is recorded too.
cl_context CreateContext(const cl_context_properties* properties, cl_uint count,
                         const cl_device_id* devices,
                         void (*notify)(const char*, const void*, size_t,
                                        void*),
                         void* data, cl_int* error) {
  NoteUse();
  return below.clCreateContext(properties, count, devices, notify, data, error);
}

cl_context CreateContextFromType(const cl_context_properties* properties,
                                 cl_device_type type,
                                 void (*notify)(const char*, const void*,
                                                size_t, void*),
                                 void* data, cl_int* error) {
  NoteUse();
  return below.clCreateContextFromType(properties, type, notify, data, error);
}

}  // namespace

void NoteUse() {
  recorder::NoteActivity();
  static constinit std::atomic<bool> first = true;
  if (first.exchange(false)) recorder::StopBeforeEarlierExitHandlers();
  // A thread_local object would take room from the static TLS of every thread.
  static constinit bool waits = false;
  if (gettid() == getpid() && !std::exchange(waits, true)) {
    abi::__cxa_thread_atexit(WaitAtExit, nullptr, &waits);
  }
}

void WrapContexts(cl_icd_dispatch& table) {
  table.clCreateContext = CreateContext;
  table.clCreateContextFromType = CreateContextFromType;
}

}  // namespace gpuprof::opencl

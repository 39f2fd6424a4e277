// Imitates an OpenMP runtime, to send the OMPT tool callbacks that LLVM 14's
// runtime sends rarely or never. It loads the tool that OMP_TOOL_LIBRARIES
// names. With any argument it claims not to support the sync-region-wait
// callback. The constants are those of OpenMP 5.2.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Callback ids (ompt_callbacks_t). kWait is ompt_callback_sync_region_wait, and
// kEvents is the size of the table of callbacks.
enum { kParallelBegin = 3, kParallelEnd = 4, kImplicitTask = 7 };
enum {
  kTaskCreate = 5,
  kTaskSchedule = 6,
  kWait = 16,
  kWork = 20,
  kEvents = 64
};
// Values of ompt_scope_endpoint_t.
enum { kBegin = 1, kEnd = 2, kBeginEnd = 3 };
// Two values of ompt_sync_region_t, one of ompt_work_t, and ompt_task_implicit.
enum { kAnyBarrier = 1, kBarrierOfRegion = 9, kGuidedLoop = 12, kImplicit = 2 };
// Values of ompt_task_flag_t.
enum { kExplicit = 4, kTarget = 8, kTaskwait = 0x10 };
// Values of ompt_task_status_t.
enum { kComplete = 1, kLateFulfill = 6, kSwitch = 7, kTaskwaitComplete = 8 };
// Values of ompt_set_result_t.
enum { kNever = 1, kAlways = 5 };

// ompt_data_t, ompt_callback_t and ompt_start_tool_result_t.
typedef uint64_t OmptData;
typedef void (*Function)(void);
typedef struct {
  int (*initialize)(Function (*look_up)(const char*), int device,
                    OmptData* tool);
  void (*finalize)(OmptData* tool);
  OmptData tool_data;
} Tool;

static Function callbacks[kEvents];
static OmptData task;
static int reports_waits;

static int SetCallback(int event, Function callback) {
  callbacks[event] = callback;
  return event != kWait || reports_waits ? kAlways : kNever;
}

static int GetTaskInfo(void) { return 0; }

static Function LookUp(const char* name) {
  return strcmp(name, "ompt_set_callback") == 0 ? (Function)SetCallback
                                                : (Function)GetTaskInfo;
}

static void BeginRegion(OmptData* region) {
  ((void (*)(OmptData*, void*, OmptData*, unsigned, int,
             void*))callbacks[kParallelBegin])(&task, NULL, region, 1, 0, NULL);
}

// Passes the data of a different region, because a runtime may have reused the
// team by the time of this callback.
static void EndRegion(void) {
  OmptData other_region = 8;
  if (callbacks[kParallelEnd] == NULL) return;
  ((void (*)(OmptData*, OmptData*, int, void*))callbacks[kParallelEnd])(
      &other_region, &task, 0, NULL);
}

static void ImplicitTask(int endpoint, OmptData* region) {
  ((void (*)(int, OmptData*, OmptData*, unsigned, unsigned,
             int))callbacks[kImplicitTask])(endpoint, region, &task, 1, 0,
                                            kImplicit);
}

static void Wait(int kind, int endpoint, OmptData* region) {
  ((void (*)(int, int, OmptData*, OmptData*, void*))callbacks[kWait])(
      kind, endpoint, region, &task, NULL);
}

static void Work(int kind, int endpoint, OmptData* region) {
  ((void (*)(int, int, OmptData*, OmptData*, uint64_t, void*))callbacks[kWork])(
      kind, endpoint, region, &task, 0, NULL);
}

static void Create(OmptData* made, int flags) {
  ((void (*)(OmptData*, void*, OmptData*, int, int,
             void*))callbacks[kTaskCreate])(&task, NULL, made, flags, 0, NULL);
}

static void Schedule(OmptData* prior, int status, OmptData* next) {
  ((void (*)(OmptData*, int, OmptData*))callbacks[kTaskSchedule])(prior, status,
                                                                  next);
}

// Runs one task of 20 ms, on a thread that has no task before or after it.
// `flags` is kExplicit or kTarget. Meanwhile it reports the completion of two
// other tasks, which must not end the running one.
static void RunTask(int flags) {
  OmptData running = 0;
  OmptData with_nowait = 0;
  OmptData detached = 0;
  Create(&running, flags);
  Schedule(NULL, kSwitch, &running);
  Create(&with_nowait, kTaskwait);
  Schedule(&with_nowait, kTaskwaitComplete, NULL);
  Schedule(&detached, kLateFulfill, NULL);
  usleep(20000);
  Schedule(&running, kComplete, NULL);
}

int main(int argc, char** argv) {
  (void)argv;
  reports_waits = argc == 1;
  void* library = dlopen(getenv("OMP_TOOL_LIBRARIES"), RTLD_NOW);
  Tool* (*start)(unsigned version, const char* runtime) = NULL;
  *(void**)&start = dlsym(library, "ompt_start_tool");
  Tool* tool = start(202111, "played");
  if (!tool->initialize(LookUp, 0, &tool->tool_data)) return 0;

  OmptData outer = 0;
  OmptData inner = 0;
  BeginRegion(&outer);
  ImplicitTask(kBegin, &outer);
  BeginRegion(&inner);
  ImplicitTask(kBeginEnd, &inner);
  EndRegion();
  Work(kGuidedLoop, kBeginEnd, &outer);
  Wait(kAnyBarrier, kBeginEnd, &outer);
  Wait(kBarrierOfRegion, kBegin, &outer);
  Wait(kBarrierOfRegion, kEnd, NULL);
  ImplicitTask(kEnd, NULL);
  EndRegion();
  RunTask(kTarget);
  RunTask(kExplicit);
  tool->finalize(&tool->tool_data);
  return 0;
}

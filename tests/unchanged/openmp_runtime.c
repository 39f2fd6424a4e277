// Plays an OpenMP runtime that tells its tool what LLVM 14's never or seldom
// does. The numbers are those of OpenMP 5.2.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kParallelBegin = 3, kParallelEnd = 4, kImplicitTask = 7 };
enum {
  kTaskCreate = 5,
  kTaskSchedule = 6,
  kWait = 16,
  kWork = 20,
  kEvents = 64
};
enum { kBegin = 1, kEnd = 2, kBeginEnd = 3 };
enum { kAnyBarrier = 1, kBarrierOfRegion = 9, kGuidedLoop = 12, kImplicit = 2 };
enum { kExplicit = 4, kTarget = 8, kTaskwait = 0x10 };
enum { kComplete = 1, kLateFulfill = 6, kSwitch = 7, kTaskwaitComplete = 8 };
enum { kNever = 1, kAlways = 5 };

typedef uint64_t Word;
typedef void (*Function)(void);
typedef struct {
  int (*initialize)(Function (*look_up)(const char*), int device, Word* tool);
  void (*finalize)(Word* tool);
  Word word;
} Tool;

static Function callbacks[kEvents];
static Word task;
static int tells_of_waits;

static int SetCallback(int event, Function callback) {
  callbacks[event] = callback;
  return event != kWait || tells_of_waits ? kAlways : kNever;
}

static int GetTaskInfo(void) { return 0; }

static Function LookUp(const char* name) {
  return strcmp(name, "ompt_set_callback") == 0 ? (Function)SetCallback
                                                : (Function)GetTaskInfo;
}

static void BeginRegion(Word* region) {
  ((void (*)(Word*, void*, Word*, unsigned, int,
             void*))callbacks[kParallelBegin])(&task, NULL, region, 1, 0, NULL);
}

// By now the team may be another region's.
static void EndRegion(void) {
  Word of_another = 8;
  if (callbacks[kParallelEnd] == NULL) return;
  ((void (*)(Word*, Word*, int, void*))callbacks[kParallelEnd])(&of_another,
                                                                &task, 0, NULL);
}

static void ImplicitTask(int endpoint, Word* region) {
  ((void (*)(int, Word*, Word*, unsigned, unsigned,
             int))callbacks[kImplicitTask])(endpoint, region, &task, 1, 0,
                                            kImplicit);
}

static void Wait(int kind, int endpoint, Word* region) {
  ((void (*)(int, int, Word*, Word*, void*))callbacks[kWait])(
      kind, endpoint, region, &task, NULL);
}

static void Work(int kind, int endpoint, Word* region) {
  ((void (*)(int, int, Word*, Word*, uint64_t, void*))callbacks[kWork])(
      kind, endpoint, region, &task, 0, NULL);
}

static void Create(Word* made, int flags) {
  ((void (*)(Word*, void*, Word*, int, int, void*))callbacks[kTaskCreate])(
      &task, NULL, made, flags, 0, NULL);
}

static void Schedule(Word* prior, int status, Word* next) {
  ((void (*)(Word*, int, Word*))callbacks[kTaskSchedule])(prior, status, next);
}

// One task of 20 ms, on a thread that has none before or after it.
static void RunTask(int flags) {
  Word running = 0;
  Word with_nowait = 0;
  Word detached = 0;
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
  tells_of_waits = argc == 1;
  void* library = dlopen(getenv("OMP_TOOL_LIBRARIES"), RTLD_NOW);
  Tool* (*start)(unsigned version, const char* runtime) = NULL;
  *(void**)&start = dlsym(library, "ompt_start_tool");
  Tool* tool = start(202111, "played");
  if (!tool->initialize(LookUp, 0, &tool->word)) return 0;

  Word outer = 0;
  Word inner = 0;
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
  tool->finalize(&tool->word);
  return 0;
}

// Records OpenMP's constructs through OMPT, each as a range.
#include <omp-tools.h>

#include <cstdint>

#include "absl/strings/match.h"
#include "common/os/loaded_objects.h"
#include "record/recorder/notice.h"
#include "record/recorder/watchers.h"
#include "record/sources/openmp/regions.h"
#include "record/sources/sources.h"

namespace gpuprof::openmp {
namespace {

// The low bits of a task's word. The address of its code stands above them.
//
// The word of an implicit task must stay zero, and so must that of a taskwait
// that waits. LLVM's runtime keeps both in one place, and aborts the program if
// a taskwait with dependences finds anything there.
enum TaskFlag : uint64_t {
  kExplicit = 1,
  kStarted = 2,
  kWaiting = 4,
  kTaskwaitWithNowait = 8
};
constexpr int kCodeShift = 4;

bool IsExplicit(const ompt_data_t& task) {
  return (task.value & kExplicit) != 0;
}

bool Waits(const ompt_data_t& task) {
  return IsExplicit(task) ? (task.value & kWaiting) != 0 : ImplicitTaskWaits();
}

void SetWaits(ompt_data_t& task, bool waits) {
  if (!IsExplicit(task)) return SetImplicitTaskWaits(waits);
  task.value = waits ? task.value | kWaiting : task.value & ~uint64_t{kWaiting};
}

const void* CodeOf(const ompt_data_t& task) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const void*>(task.value >> kCodeShift);
}

constinit ompt_get_task_info_t get_task_info = nullptr;
constinit common::LoadedObject::Extent runtime_code;

// OpenMP 5.1 has a third endpoint, which is both.
bool Begins(int endpoint) { return endpoint != ompt_scope_end; }
bool Ends(int endpoint) { return endpoint != ompt_scope_begin; }

ompt_data_t* CurrentTask() {
  constexpr int kAvailable = 2;
  ompt_data_t* task = nullptr;
  const int told = get_task_info(0, nullptr, &task, nullptr, nullptr, nullptr);
  return told == kAvailable ? task : nullptr;
}

// Stands for a league of teams, which is no parallel region.
constinit char league = 0;

Region* RegionOf(const ompt_data_t* parallel) {
  return parallel->ptr == &league ? nullptr
                                  : static_cast<Region*>(parallel->ptr);
}

// LLVM's runtime makes one for each team of a league, and one for its helpers.
bool IsRuntimesOwnRegion(const void* code) {
  return InLeague() ? code == nullptr
                    : !IsInAnyRegion() &&
                          runtime_code.Holds(reinterpret_cast<uintptr_t>(code));
}

void OnThreadEnd(ompt_data_t* /*thread*/) { StopIdling(); }

void OnParallelBegin(ompt_data_t* /*task*/, const ompt_frame_t* /*frame*/,
                     ompt_data_t* parallel, unsigned threads, int flags,
                     const void* code) {
  parallel->ptr = (flags & ompt_parallel_league) != 0 ? &league : nullptr;
  if (parallel->ptr != nullptr || !recorder::WantsEvents() ||
      IsRuntimesOwnRegion(code)) {
    return;
  }
  parallel->ptr = BeginRegion(threads, code);
}

void OnImplicitTask(int endpoint, ompt_data_t* parallel, ompt_data_t* /*task*/,
                    unsigned /*threads*/, unsigned index, int flags) {
  if ((flags & ompt_task_initial) != 0) {
    InLeague() =
        !Ends(endpoint) && parallel != nullptr && parallel->ptr == &league;
    return;
  }
  if (Begins(endpoint)) BeginImplicitTask(RegionOf(parallel), index);
  if (Ends(endpoint)) LeaveSeat();
}

// The numbers are those of OpenMP 5.2, which older headers lack in part.
const char* NameOfWork(int kind) {
  constexpr int kStaticLoop = 10;
  constexpr int kOtherLoop = 13;
  if (kind >= kStaticLoop && kind <= kOtherLoop) return "loop";
  switch (kind) {
    case ompt_work_loop:
      return "loop";
    case ompt_work_sections:
      return "sections";
    case ompt_work_single_executor:
      return "single";
    case ompt_work_workshare:
      return "workshare";
    default:
      return nullptr;
  }
}

const char* NameOfWait(int kind) {
  constexpr int kAnyBarrier = 1;  // Its name is deprecated.
  switch (kind) {
    case kAnyBarrier:
    case ompt_sync_region_barrier_explicit:
      return "barrier";
    case ompt_sync_region_barrier_implementation:
      return "internal barrier";
    case ompt_sync_region_taskwait:
      return "taskwait";
    case ompt_sync_region_taskgroup:
      return "taskgroup";
    default:
      return "implicit barrier";
  }
}

void OnWork(int kind, int endpoint, ompt_data_t* /*parallel*/,
            ompt_data_t* /*task*/, uint64_t /*count*/, const void* code) {
  const char* name = NameOfWork(kind);
  if (name == nullptr) return;
  if (Begins(endpoint)) {
    End(Work());
    Work() = Begin(name, OrRegion(code));
  }
  if (Ends(endpoint)) End(Work());
}

// A thread runs tasks while it waits, and a task may wait for others. Only one
// of the two is open at a time, so that neither is counted as the other.
void Resume(ompt_data_t& task) {
  if (Waits(task)) {
    BeginWait("wait between tasks", nullptr);
  } else if (IsExplicit(task)) {
    Activity() = Begin((task.value & kStarted) != 0 ? "resumed task" : "task",
                       CodeOf(task));
    task.value |= kStarted;
  }
}

void EnterWait(int kind, ompt_data_t* task, const void* code) {
  End(Activity());
  // Code from GCC does not say where a single construct ends.
  if (kind != ompt_sync_region_taskwait && kind != ompt_sync_region_taskgroup) {
    End(Work());
  }
  if (task != nullptr) SetWaits(*task, true);
  BeginWait(NameOfWait(kind), code);
}

void LeaveWait(ompt_data_t* task) {
  End(Activity());
  if (task == nullptr) return;
  SetWaits(*task, false);
  Resume(*task);
}

void OnWait(int kind, int endpoint, ompt_data_t* /*parallel*/,
            ompt_data_t* task, const void* code) {
  // There LLVM's runtime passes a copy of the task's word.
  if (kind == ompt_sync_region_taskgroup) task = CurrentTask();
  if (Begins(endpoint)) EnterWait(kind, task, code);
  if (Ends(endpoint)) LeaveWait(task);
}

// A taskwait with dependences is told as a task. These are OpenMP 5.1's
// numbers.
constexpr int kTaskOfTaskwait = 0x10;
constexpr int kTaskwaitComplete = 8;

void OnTaskCreate(ompt_data_t* parent, const ompt_frame_t* /*frame*/,
                  ompt_data_t* task, int flags, int /*has_dependences*/,
                  const void* code) {
  if ((flags & kTaskOfTaskwait) != 0) {
    if ((flags & ompt_task_undeferred) != 0) {
      EnterWait(ompt_sync_region_taskwait, parent, code);
    } else {
      task->value = kTaskwaitWithNowait;
    }
  } else if ((flags & (ompt_task_explicit | ompt_task_target)) != 0) {
    task->value = reinterpret_cast<uintptr_t>(code) << kCodeShift | kExplicit;
  }
}

// It is told on any thread, and switches no task. In a cancelled taskgroup
// LLVM's runtime gives it the status of a cancelled task.
bool IsFulfilledEvent(int status, const ompt_data_t* next) {
  return next == nullptr &&
         (status == ompt_task_early_fulfill ||
          status == ompt_task_late_fulfill || status == ompt_task_cancel);
}

void OnTaskSchedule(ompt_data_t* prior, int status, ompt_data_t* next) {
  if (status == kTaskwaitComplete) {
    if (prior == nullptr || (prior->value & kTaskwaitWithNowait) == 0) {
      LeaveWait(CurrentTask());
    }
  } else if (!IsFulfilledEvent(status, next)) {
    End(Activity());
    if (next != nullptr) Resume(*next);
  }
}

int Initialize(ompt_function_lookup_t look_up, int /*device*/,
               ompt_data_t* /*tool*/) {
  const auto set =
      reinterpret_cast<ompt_set_callback_t>(look_up("ompt_set_callback"));
  get_task_info =
      reinterpret_cast<ompt_get_task_info_t>(look_up("ompt_get_task_info"));
  if (set == nullptr || get_task_info == nullptr) return 0;
  const auto runtime = common::ObjectWith(reinterpret_cast<const void*>(set));
  // Not where it is linked into the program, or into a library of that.
  if (runtime && absl::StrContains(runtime->FileName(), "omp")) {
    runtime_code = runtime->extent();
  }
  const auto on = [set](ompt_callbacks_t event, auto* callback) {
    return set(event, reinterpret_cast<ompt_callback_t>(callback));
  };
  // A runtime need not tell of these, and then they would count as work.
  if (on(ompt_callback_sync_region_wait, OnWait) != ompt_set_always) {
    recorder::NoticeOnce(
        "OpenMP is not recorded: its runtime does not tell of every wait");
    return 0;
  }
  on(ompt_callback_thread_end, OnThreadEnd);
  on(ompt_callback_parallel_begin, OnParallelBegin);
  // Not parallel_end: LLVM's runtime passes it the word of a team that it has
  // freed, and which another thread's region may have by then.
  on(ompt_callback_implicit_task, OnImplicitTask);
  on(ompt_callback_work, OnWork);
  on(ompt_callback_task_create, OnTaskCreate);
  on(ompt_callback_task_schedule, OnTaskSchedule);
  return 1;
}

}  // namespace
}  // namespace gpuprof::openmp

void* gpuprof::sources::StartOpenMpTool(unsigned /*version*/,
                                        const char* /*runtime*/) {
  static constinit ompt_start_tool_result_t tool = {
      openmp::Initialize, [](ompt_data_t* /*tool*/) {}, {}};
  return &tool;
}

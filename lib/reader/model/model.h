// The event model. Every file format is read into calls of Visitor methods, and
// every report is computed by a Visitor. The records that the methods take are
// declared here and in common/format/records.h.
//
// A scope is a named interval that nests on its thread. A range is one that
// need not nest. A step is one iteration of the program's main loop.
//
// A window is a period of recording, from a start() to its stop(). A chunk is a
// self-contained block of a .gpuprof file, so it can be lost on its own.
#ifndef GPUPROF_LIB_READER_MODEL_MODEL_H_
#define GPUPROF_LIB_READER_MODEL_MODEL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/gpu_work_kinds.h"
#include "common/format/metadata.h"
#include "common/format/record_kinds.h"
#include "common/format/totals.h"
#include "reader/model/launch_scope.h"
#include "reader/model/name_table.h"

namespace gpuprof::format {
struct PhysicalGpu;
struct Sample;
}  // namespace gpuprof::format

namespace gpuprof::reader {

class Archive;
class OpenScopes;
using format::NcclKernel;

// One event on a host thread: the begin or end of a scope, or an instant event.
struct ThreadEvent {
  enum class Kind : uint8_t {
    kScopeBegin,
    kScopeBeginInteger,  // With a payload in `integer`.
    kScopeBeginReal,     // With a payload in `real`.
    // Each begin is matched by exactly one of the next three, innermost first.
    kScopeEnd,
    kScopeLeftOpen,  // The thread, window or trace ended before the scope.
    kScopeLost,  // The end is in a missing chunk, or the scope became a range.
    kCounter,    // A new value of the counter `name`, in `real`.
    kMark,       // A named instant.
    // The boundary between two steps. In a summary, `integer` is the thread's
    // time in communication calls since its previous kStep.
    kStep,
    // Other tools' steps have a begin and an end. `integer` is the step number.
    // A kStepEnd also ends the last step that a kStep began.
    kStepBegin,
    kStepEnd,
    kCommEvent,  // What the innermost open MPI or NCCL call does.
    kGap,  // The thread's events from time `integer` to `time_ns` are missing.
    kUnknown,  // From a later format version. It is never dispatched.
  };

  // Whether events of this kind use `integer`.
  static constexpr bool HasInteger(Kind kind) {
    return kind == Kind::kScopeBeginInteger || kind == Kind::kStepBegin ||
           kind == Kind::kStepEnd || kind == Kind::kGap;
  }

  static constexpr bool BeginsScope(Kind kind) {
    return kind == Kind::kScopeBegin || kind == Kind::kScopeBeginInteger ||
           kind == Kind::kScopeBeginReal;
  }
  // Whether events of this kind pop the innermost scope off the thread's stack.
  static constexpr bool EndsScope(Kind kind) {
    return kind == Kind::kScopeEnd || kind == Kind::kScopeLeftOpen ||
           kind == Kind::kScopeLost;
  }

  [[nodiscard]] bool begins_scope() const { return BeginsScope(kind); }
  [[nodiscard]] bool ends_scope() const { return EndsScope(kind); }
  [[nodiscard]] bool is_instant() const {
    return !begins_scope() && !ends_scope();
  }
  [[nodiscard]] bool is_step_boundary() const {
    return kind == Kind::kStep || kind == Kind::kStepBegin ||
           kind == Kind::kStepEnd;
  }

  // The named arguments of a kScopeBegin or kMark. They are valid only during
  // the visitor's call.
  [[nodiscard]] absl::Span<const format::Argument> arguments() const {
    return {argument_count == 0 ? nullptr : first_argument, argument_count};
  }

  int64_t time_ns = 0;
  // The payload. `kind` determines which member is valid.
  union {
    int64_t integer = 0;
    double real;
    // Valid only during the visitor's call.
    const format::CommEvent* comm_event;
    const format::Argument* first_argument;
  };
  NameId name = 0;  // Set for begins, counters and marks.
  Kind kind = Kind::kScopeEnd;
  bool gpu_recorded = false;  // Whether GPU work was being recorded then.
  uint8_t argument_count = 0;
};

// What happened to a range. kLeftOpen means that the window or trace ended
// before the range, and kLost that its end is missing from the trace.
enum class RangeChange { kBegin, kEnd, kLeftOpen, kLost };

// A brief form of GpuWork, which Visitor::OnApiCall gets with the launch call.
struct LaunchedWork {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  uint32_t device = 0;
  uint32_t stream = 0;
  bool is_nccl = false;           // It is known to be a kernel of NCCL.
  NameId kernel = format::kNoId;  // kNoId for other work.
  uint64_t graph_node = 0;
  // These two are as in GpuWork.
  NameId op = format::kNoId;
  const LaunchScope* captured = nullptr;
};

// A kernel, copy, memset or whole graph that ran on a GPU. The pointers are
// valid only during the call of Visitor::OnGpuWork.
struct GpuWork {
  format::Span span;
  format::StreamId stream_id;
  format::WorkKind kind = format::kCompute;
  // The API call that launched the work, or null if it was not recorded.
  const format::ApiCall* launch = nullptr;
  // Exactly one of these three is set.
  const format::Kernel* kernel = nullptr;
  const format::Copy* copy = nullptr;
  const format::GraphLaunch* graph = nullptr;
  // The innermost scope around `launch`. Set only in a job with operators.
  const LaunchScope* scope = nullptr;
  // For a node of a CUDA graph, the innermost scope in which it was captured.
  // These scopes count as being inside those around `launch`.
  const LaunchScope* captured = nullptr;
  // The innermost PyTorch operator among those scopes, if any.
  format::NameId op = format::kNoId;
};

// What is known about a process once its whole trace has been read, above all
// how complete the trace is.
struct ProcessSummary {
  format::Process process;
  std::string file;  // The trace file, or the first of several.
  // False if the program is still running or was killed, or if the end of the
  // trace is missing.
  bool finished = false;
  // Recording ended by a signal, _exit, exec or MPI_Abort.
  bool cut_short = false;
  std::optional<format::Ending> ending;  // Which of those, if the trace says.
  // The process died, and its last host events were recovered from its journal.
  bool recovered = false;
  uint32_t windows = 0;  // The number of start() to stop() recording windows.
  int64_t recorded_ns = 0;  // The total length of the windows.
  // The time intervals for which events are available, in order. An empty list
  // means one interval of `recorded_ns` from `process.start_ns`.
  std::vector<format::Span> intervals;
  format::Losses losses;  // Records that were lost while recording.
  // False for other tools' files, which do not say what was dropped.
  bool counts_drops = true;
  uint64_t invalid_host_records = 0;  // Host records without valid times.
  uint64_t unread_events = 0;   // Events of kinds that gpuprof does not read.
  uint64_t missing_chunks = 0;  // Damaged, or never written.
  // The oldest chunks, discarded on purpose to bound the size of a trace that
  // is kept in memory (ring buffer) or split into several files (rotation).
  uint64_t evicted_chunks = 0;
  // After eviction, the time from the start to the first remaining event.
  int64_t kept_from_ns = 0;
  // If the file is a snapshot, a saved copy of the trace so far, why it was
  // taken.
  std::string snapshot_reason;
  uint64_t damaged_bytes = 0;  // Bytes of the file that had to be skipped.
  // The first error that made part of the trace unreadable.
  absl::Status damage;
  // The states (recording, off, failed and so on) of the sources of records,
  // such as CUPTI. A source whose state changed has one entry for each state.
  std::vector<format::SourceStatus> sources;
  bool gpu_recorded = false;  // Whether any source recorded GPU work.
  // Other messages about the file, to be shown to the user.
  std::vector<std::string> warnings;
  // The user's keys and values, the libraries' versions and the CPU binding.
  std::vector<format::Metadata> metadata;
};

// The part of a trace that the visitors need. A reader may skip the records
// that neither begin in [from_ns, to_ns) nor affect those that do.
struct Needs {
  int64_t from_ns = INT64_MIN;
  int64_t to_ns = INT64_MAX;
  // The cases in which the whole trace is needed nevertheless: always, if the
  // process did not stop recording normally, or if it has requests.
  bool whole = false;
  bool whole_if_unfinished = false;
  bool whole_if_requests = false;
};

// Receives the records of one process. Override the methods that you need.
// Arguments are valid only during the call.
//
// Records that have a span arrive in order of their start times. Before each
// such record, all earlier thread events and ranges have arrived. Events and
// ranges are in time order within each thread, but not across threads.
class Visitor {
 public:
  virtual ~Visitor() = default;

  // Called before the first record. A visitor whose result depends on records
  // outside the selected time range must say so here.
  virtual void AddNeeds(Needs& /*needs*/) const {}
  // The thread's next event follows `count` step marks that were skipped.
  virtual void OnSkippedSteps(uint32_t /*tid*/, uint64_t /*count*/) {}

  // Called once, after the last record.
  virtual void EndProcess(const ProcessSummary& /*summary*/) {}

  // Transfers the visitor's results between the ranks of gpuprof-mpi, the MPI
  // version of the tool. On the rank that read the process, it is called after
  // EndProcess to write them. The visitor on rank 0 gets only this call, to
  // read them, and no events.
  virtual void Serialize(Archive& /*archive*/) {}

  // Gives a thread's name. It may be called repeatedly for the same thread.
  virtual void OnThreadName(uint32_t /*tid*/, absl::string_view /*name*/) {}
  // Describes a device. It may be called repeatedly for the same device.
  virtual void OnDevice(const format::Device& /*device*/) {}
  // Describes a GPU before its telemetry samples. It may be called repeatedly.
  virtual void OnPhysicalGpu(const format::PhysicalGpu& /*gpu*/) {}

  // Passes the next events of thread `tid`, in time order.
  virtual void OnThreadEvents(uint32_t /*tid*/,
                              absl::Span<const ThreadEvent> /*events*/) {
    ignored_ = true;
  }
  // Follows OnThreadEvents, and repeats the events that neither begin nor end a
  // scope. A step boundary always arrives here before the thread's later scope
  // events arrive in OnThreadEvents.
  virtual void OnInstants(uint32_t /*tid*/,
                          absl::Span<const ThreadEvent> /*events*/) {
    ignored_ = true;
  }
  // Called when a range begins, and again when it ends. With kLeftOpen, the
  // duration extends to when the range was last seen.
  virtual void OnRange(const format::Range& /*range*/, RangeChange /*change*/) {
    ignored_ = true;
  }
  // Called once for each OpenMP construct, when it has ended or is known not to
  // end. These calls are not in time order.
  virtual void OnOpenMp(const format::Range& /*range*/,
                        RangeChange /*change*/) {}
  // Passes a CUDA or OpenCL call. `launched` is all GPU work that the call
  // caused, no matter when that work ran.
  virtual void OnApiCall(const format::ApiCall& /*call*/,
                         absl::Span<const LaunchedWork> /*launched*/) {
    ignored_ = true;
  }
  // Passes a kernel, copy, memset or whole graph.
  virtual void OnGpuWork(const GpuWork& /*work*/) { ignored_ = true; }
  // Passes the sums of events that a summary has instead of the events. They
  // cover at most about Process::summary_interval_ns, starting at `time_ns`.
  virtual void OnTotals(absl::Span<const format::Total> /*totals*/,
                        int64_t /*time_ns*/) {}
  // Reports that recording was stopped or that chunks are missing. The time
  // since the previous record therefore says nothing about the program.
  virtual void OnBreak() {}

  // Passes a telemetry sample. CPU samples go to OnStackSample.
  virtual void OnSample(const format::Sample& /*sample*/) {}

  // OnSync(const format::Sync&), OnAllocation and so on: one method for each
  // kind of record that common/format/record_kinds.h lists.
#define GPUPROF_X(Record, ...) \
  virtual void On##Record(const format::Record& /*record*/) {}
  GPUPROF_OTHER_RECORDS(GPUPROF_X)
#undef GPUPROF_X

 private:
  friend class VisitorList;
  // The default implementations of the most frequent methods set this, and
  // VisitorList then stops calling them. So an override must not call them.
  bool ignored_ = false;
};

// The visitors of one process. A file reader dispatches each record to all of
// them, in order. The list does not own the visitors.
class VisitorList {
 public:
  explicit VisitorList(std::vector<Visitor*> visitors)
      : visitors_(std::move(visitors)) {}
  // Copies `others`, and puts `open_scopes` first, so that it is up to date
  // when the others get a record.
  VisitorList(OpenScopes& open_scopes, const VisitorList& others);

  // Returns null unless the list was constructed with an OpenScopes.
  [[nodiscard]] OpenScopes* open_scopes() const { return open_scopes_; }

  // Calls `method`, such as &Visitor::OnBreak, on each visitor.
  template <typename Method, typename... Arguments>
  void Dispatch(Method method, Arguments&&... arguments) const {
    for (Visitor* visitor : visitors_) (visitor->*method)(arguments...);
  }

  // The most frequent records go only to the visitors that override their
  // method.
  void DispatchScopes(uint32_t tid,
                      absl::Span<const ThreadEvent> events) const {
    DispatchTo(for_events_, &Visitor::OnThreadEvents, tid, events);
  }
  void DispatchRange(const format::Range& range, RangeChange change) const {
    DispatchTo(for_ranges_, &Visitor::OnRange, range, change);
  }
  void DispatchCall(const format::ApiCall& call,
                    absl::Span<const LaunchedWork> launched) const {
    DispatchTo(for_calls_, &Visitor::OnApiCall, call, launched);
  }
  void DispatchWork(const GpuWork& work) const {
    DispatchTo(for_work_, &Visitor::OnGpuWork, work);
  }

  // DispatchRecord(record) calls the Visitor method for that type of record.
#define GPUPROF_X(Record, ...)                              \
  void DispatchRecord(const format::Record& record) const { \
    Dispatch(&Visitor::On##Record, record);                 \
  }
  GPUPROF_OTHER_RECORDS(GPUPROF_X)
  GPUPROF_X(Device)
  GPUPROF_X(PhysicalGpu)
  GPUPROF_X(Sample)
#undef GPUPROF_X

  // Dispatches OnThreadEvents and then OnInstants. It splits `events` after
  // each step boundary, as OnInstants promises.
  void DispatchEvents(uint32_t tid,
                      absl::Span<const ThreadEvent> events) const {
    absl::InlinedVector<ThreadEvent, 8> instants;
    while (!events.empty()) {
      size_t size = 0;
      for (const ThreadEvent& event : events) {
        ++size;
        if (!event.is_instant()) continue;
        instants.push_back(event);
        if (event.is_step_boundary()) break;
      }
      DispatchScopes(tid, events.first(size));
      if (!instants.empty()) {
        DispatchTo(for_instants_, &Visitor::OnInstants, tid,
                   absl::MakeConstSpan(instants));
      }
      instants.clear();
      events.remove_prefix(size);
    }
  }

 private:
  // The visitors that override a method. The first call finds them.
  using Overriders = std::optional<std::vector<Visitor*>>;

  template <typename Method, typename... Arguments>
  void DispatchTo(Overriders& overriders, Method method,
                  const Arguments&... arguments) const {
    if (overriders) {
      for (Visitor* visitor : *overriders) (visitor->*method)(arguments...);
      return;
    }
    overriders.emplace();
    for (Visitor* visitor : visitors_) {
      visitor->ignored_ = false;
      (visitor->*method)(arguments...);
      if (!visitor->ignored_) overriders->push_back(visitor);
    }
  }

  std::vector<Visitor*> visitors_;
  mutable Overriders for_events_;
  mutable Overriders for_instants_;
  mutable Overriders for_ranges_;
  mutable Overriders for_calls_;
  mutable Overriders for_work_;
  OpenScopes* open_scopes_ = nullptr;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_MODEL_H_

// The one event model: every file format is read into it, and every report is
// computed from it.
#ifndef GPUPROF_LIB_READER_MODEL_MODEL_H_
#define GPUPROF_LIB_READER_MODEL_MODEL_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/format/record_kinds.h"
#include "common/format/totals.h"
#include "reader/model/name_table.h"

namespace gpuprof::format {
struct PhysicalGpu;
struct Sample;
}  // namespace gpuprof::format

namespace gpuprof::reader {

class Archive;
class OpenOperators;
using format::NameId;
using format::NcclKernel;

struct ThreadEvent {
  enum class Kind : uint8_t {
    kScopeBegin,
    kScopeBeginInteger,
    kScopeBeginReal,
    // Exactly one of these three answers each begin, innermost first.
    kScopeEnd,
    kScopeLeftOpen,  // Its thread, window or trace ended first.
    kScopeLost,      // It ended in a missing chunk, or became a range.
    kCounter,
    kMark,
    kStep,  // A boundary between two steps.
    // Other tools' steps have two ends, and `integer` is their number.
    kStepBegin,
    kStepEnd,
    kCommEvent,
    kGap,  // What the thread did from the time `integer` until now is missing.
    kUnknown,  // Of a later version. No visitor hears it.
  };

  static constexpr bool HasInteger(Kind kind) {
    return kind == Kind::kScopeBeginInteger || kind == Kind::kStepBegin ||
           kind == Kind::kStepEnd || kind == Kind::kGap;
  }

  static constexpr bool BeginsScope(Kind kind) {
    return kind == Kind::kScopeBegin || kind == Kind::kScopeBeginInteger ||
           kind == Kind::kScopeBeginReal;
  }
  // Whether the event takes the innermost open scope off its thread's stack.
  static constexpr bool EndsScope(Kind kind) {
    return kind == Kind::kScopeEnd || kind == Kind::kScopeLeftOpen ||
           kind == Kind::kScopeLost;
  }

  [[nodiscard]] bool begins_scope() const { return BeginsScope(kind); }
  [[nodiscard]] bool ends_scope() const { return EndsScope(kind); }
  [[nodiscard]] bool is_instant() const {
    return !begins_scope() && !ends_scope();
  }
  [[nodiscard]] bool bounds_step() const {
    return kind == Kind::kStep || kind == Kind::kStepBegin ||
           kind == Kind::kStepEnd;
  }

  int64_t time_ns = 0;
  union {
    int64_t integer = 0;
    double real;
    const format::CommEvent* exchange;  // It lasts for one call of a visitor.
  };
  NameId name = 0;  // Of begins, counters and marks.
  Kind kind = Kind::kScopeEnd;
  bool gpu_recorded = false;  // At the time.
};

enum class RangeChange { kBegin, kEnd, kLeftOpen, kLost };

// A kernel, copy, memset or whole graph, as its launch call sees it.
struct LaunchedWork {
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  uint32_t device = 0;
};

// The same when it runs. The pointers last for one call of OnGpuWork.
struct GpuWork {
  enum Kind : uint8_t {
    kCompute,
    kCommunication,
    kGraph,
    kTransfer,   // A copy between a GPU and the host or a peer.
    kMigration,  // Of unified memory.
    kOtherCopy,  // Or a memset.
    kKinds,
  };

  format::Span span;
  format::StreamId place;
  Kind kind = kCompute;
  const format::ApiCall* launch = nullptr;  // Null if it is not on record.
  // One of these three is set.
  const format::Kernel* kernel = nullptr;
  const format::Copy* copy = nullptr;
  const format::GraphLaunch* graph = nullptr;
};

// What is known of a process once all of it has been read.
struct ProcessSummary {
  format::Process process;
  std::string file;
  bool finished = false;
  bool cut_short = false;  // By a signal, _exit, exec or MPI_Abort.
  uint32_t windows = 0;
  int64_t recorded_ns = 0;
  // The times of which the events are at hand, in order. Empty for all of
  // recorded_ns, from the start.
  std::vector<format::Span> stretches;
  format::Losses losses;
  bool counts_drops = true;  // Other tools' files do not.
  uint64_t invalid_host_records = 0;
  uint64_t unread_events = 0;
  uint64_t missing_chunks = 0;  // Damaged, or never written.
  uint64_t evicted_chunks = 0;  // Given up by a ring, or by rotation.
  int64_t kept_from_ns = 0;     // How long after the start the rest begins.
  std::string snapshot_reason;
  uint64_t damaged_bytes = 0;
  absl::Status damage;  // Why a chunk could not be read.
  // Each state that a source was in at some time.
  std::vector<format::SourceStatus> sources;
  bool gpu_recorded = false;
  // What else its user should know of the file.
  std::vector<std::string> caveats;
};

// Listens to one process. Records with a span come in the order of their
// starts. Before each come all threads' earlier events and ranges: those of one
// thread in time order, but one thread's after another's.
class Visitor {
 public:
  virtual ~Visitor() = default;

  virtual void EndProcess(const ProcessSummary& /*summary*/) {}

  // After EndProcess, passes what it has learnt to its like in another process.
  // That one hears nothing else.
  virtual void Serialize(Archive& /*archive*/) {}

  // These three may repeat.
  virtual void OnThreadName(uint32_t /*tid*/, absl::string_view /*name*/) {}
  virtual void OnDevice(const format::Device& /*device*/) {}
  // It comes before its samples.
  virtual void OnPhysicalGpu(const format::PhysicalGpu& /*board*/) {}

  virtual void OnThreadEvents(uint32_t /*tid*/,
                              absl::Span<const ThreadEvent> /*events*/) {}
  // Then those of them again that neither begin nor end a scope. No scope is
  // told before a step's boundary that lies before it.
  virtual void OnInstants(uint32_t /*tid*/,
                          absl::Span<const ThreadEvent> /*events*/) {}
  // With kLeftOpen, the duration is that until the range was last seen.
  virtual void OnRange(const format::Range& /*range*/, RangeChange /*change*/) {
  }
  // Once for each construct, when its fate is known, and in no order.
  virtual void OnOpenMp(const format::Range& /*range*/,
                        RangeChange /*change*/) {}
  // `launched` is all the GPU work that the call caused, whenever it ran.
  virtual void OnApiCall(const format::ApiCall& /*call*/,
                         absl::Span<const LaunchedWork> /*launched*/) {}
  virtual void OnGpuWork(const GpuWork& /*work*/) {}
  // From a rank that keeps only totals: the sums of about a flush interval from
  // `time_ns` on.
  virtual void OnTotals(absl::Span<const format::Total> /*totals*/,
                        int64_t /*time_ns*/) {}
  // Recording had stopped, or chunks are missing: the time since the last
  // record says nothing about the program.
  virtual void OnBreak() {}

  virtual void OnSample(const format::Sample& /*sample*/) {}

  // OnSync(const format::Sync&), OnAllocation and so on: one method for each
  // kind of record that common/format/record_kinds.h lists.
#define GPUPROF_X(Record, ...) \
  virtual void On##Record(const format::Record& /*record*/) {}
  GPUPROF_OTHER_RECORDS(GPUPROF_X)
#undef GPUPROF_X
};

// Those who listen to one reading.
class VisitorList {
 public:
  explicit VisitorList(std::vector<Visitor*> visitors)
      : visitors_(std::move(visitors)) {}
  // `operators` hears each record before the others do.
  VisitorList(OpenOperators& operators, const VisitorList& others);

  // Null if nobody follows them.
  [[nodiscard]] const OpenOperators* operators() const { return operators_; }

  template <typename Method, typename... Arguments>
  void Dispatch(Method method, Arguments&&... arguments) const {
    for (Visitor* visitor : visitors_) (visitor->*method)(arguments...);
  }

  // Calls the method of each visitor that takes this kind of record.
#define GPUPROF_X(Record, ...)                              \
  void DispatchRecord(const format::Record& record) const { \
    Dispatch(&Visitor::On##Record, record);                 \
  }
  GPUPROF_OTHER_RECORDS(GPUPROF_X)
  GPUPROF_X(Device)
  GPUPROF_X(PhysicalGpu)
  GPUPROF_X(Sample)
#undef GPUPROF_X

  // Tells them, and then the instants among them.
  void TellEvents(uint32_t tid, absl::Span<const ThreadEvent> events) const {
    absl::InlinedVector<ThreadEvent, 8> instants;
    while (!events.empty()) {
      size_t size = 0;
      for (const ThreadEvent& event : events) {
        ++size;
        if (!event.is_instant()) continue;
        instants.push_back(event);
        if (event.bounds_step()) break;
      }
      Dispatch(&Visitor::OnThreadEvents, tid, events.first(size));
      if (!instants.empty()) {
        Dispatch(&Visitor::OnInstants, tid, absl::MakeConstSpan(instants));
      }
      instants.clear();
      events.remove_prefix(size);
    }
  }

 private:
  std::vector<Visitor*> visitors_;
  const OpenOperators* operators_ = nullptr;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_MODEL_H_

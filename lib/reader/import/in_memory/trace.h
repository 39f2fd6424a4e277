// One process's trace, held entirely in memory. The importers of formats whose
// events are not sorted by time fill a Trace in any order. MakeSource then
// sorts the events and dispatches them to the visitors of the event model
// (reader/model/model.h).
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_TRACE_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_TRACE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "common/format/probes.h"
#include "common/format/telemetry.h"
#include "reader/model/model.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::in_memory {

// The base class has one deque for each kind of record in
// common/format/record_kinds.h: `kernels`, `copies`, `calls` and so on.
struct Trace : format::RecordTables<std::deque> {
  // An event on a CPU thread. Scopes nest within their thread. Ranges can
  // overlap, and can end on another thread. A mark is a named instant. kStep is
  // the instant between two steps, the iterations of the program's main loop.
  // kStepEnd ends the last step. kCall is a scope that has CommEvents; see
  // AddCall.
  struct HostEvent {
    enum Kind : uint8_t { kScope, kRange, kMark, kStep, kStepEnd, kCall };
    // The `end_ns` of a scope or range whose end is not in the file.
    static constexpr int64_t kNever = INT64_MAX;

    int64_t begin_ns;
    int64_t end_ns;
    NameId name;
    uint32_t tid;
    // For a range, the thread that ended it. For a scope, its step number, or
    // format::kNoId if the scope is not a step. For a call, its index in
    // `comm_events`.
    uint32_t detail;
    Kind kind;
    bool nests = true;  // If false, a scope is dispatched as a range.
    // The event had not ended; `end_ns` is when it was last seen.
    bool unfinished = false;
    // For a scope, an index into `argument_lists`, or format::kNoId.
    uint32_t arguments = format::kNoId;
  };

  // One value of a counter that the program reported.
  struct CounterSample {
    format::Span span;
    NameId counter;
    uint32_t tid;
    double value;
  };

  // Extends [first_ns, last_ns], the time that the trace covers, to include an
  // event. Returns the arguments as a format::Span. Returns nullopt if the
  // duration is negative or a time is out of range.
  std::optional<format::Span> Include(int64_t start_ns, int64_t duration_ns,
                                      int64_t correlation = 0);
  // Registers a thread and returns its id. That is `tid`, unless `tid` is zero
  // or already in use, in which case a synthetic id is assigned.
  uint32_t NewThread(uint32_t tid);

  // Adds the call of a communication library. It must lie within the time that
  // the trace covers, and must not cross the begin or end of another scope.
  void AddCall(NameId name, uint32_t tid, int64_t begin_ns, int64_t end_ns,
               std::vector<format::CommEvent> events);

  // Whether no span has been included yet.
  [[nodiscard]] bool empty() const { return first_ns > last_ns; }

  // An imported file is one period of recording, and does not say how many
  // records its tool dropped.
  ProcessSummary summary = {
      .finished = true, .windows = 1, .counts_drops = false};
  // Unix time = base_ns + event time. Zero if the file gives no base time.
  int64_t base_ns = 0;
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = INT64_MIN;
  uint32_t last_synthetic_tid = 1'000'000'000;
  std::map<uint32_t, std::string> thread_names;  // By thread id.
  std::vector<format::Device> devices;
  std::deque<HostEvent> host;
  std::deque<std::vector<format::CommEvent>> comm_events;
  // Shared by the parts of a file that has several processes.
  std::shared_ptr<std::deque<format::Arguments>> argument_lists =
      std::make_shared<std::deque<format::Arguments>>();
  // The kernels that launch calls name, by correlation id. Only the traces of
  // AMD GPUs have them.
  absl::flat_hash_map<int64_t, NameId> kernels_of_calls;
  std::deque<CounterSample> counters;
  std::vector<format::PhysicalGpu> gpus;
  std::deque<format::Sample> telemetry;
};

// Completes the trace's summary, and returns a source that owns the trace and
// dispatches its events when it is read.
ProcessSource MakeSource(std::unique_ptr<Trace> trace,
                         const OpenContext& context);

}  // namespace gpuprof::reader::in_memory

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_TRACE_H_

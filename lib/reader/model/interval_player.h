// Other tools store a scope as one record with a begin and an end time. The
// importers use IntervalPlayer to turn such records into the separate begin and
// end events of the event model.
//
// A scope is a named interval that nests on its thread, and a range is one that
// need not nest. A step is one iteration of the program's main loop.
#ifndef GPUPROF_LIB_READER_MODEL_INTERVAL_PLAYER_H_
#define GPUPROF_LIB_READER_MODEL_INTERVAL_PLAYER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/model/model.h"

namespace gpuprof::reader {

// A scope or range with both of its times.
struct Interval {
  NameId name = 0;
  uint32_t tid = 0;
  uint32_t end_tid = 0;  // The thread that ended it.
  int64_t begin_ns = 0;
  std::optional<int64_t> end_ns;  // Absent if the interval never ended.
  // True for a scope, and false for a range. A scope that does not fit inside
  // its parent also becomes a range.
  bool nests = true;
  bool unfinished = false;        // `end_ns` is only when it was last seen.
  uint32_t step = format::kNoId;  // Its step number, if it is a step.
  absl::Span<const format::Argument> arguments = {};  // Only for a scope.
};

// Returns N for PyTorch's scope name "ProfilerStep#N", and otherwise kNoId.
uint32_t ParseStepNumber(absl::string_view scope);

// Takes intervals and instant events in time order, and dispatches them to the
// visitors. The end of an interval is held back until the time reaches it.
class IntervalPlayer {
 public:
  // `gpu_recorded` is copied into every event; see ThreadEvent::gpu_recorded.
  IntervalPlayer(const VisitorList& visitors, bool gpu_recorded)
      : visitors_(visitors), gpu_recorded_(gpu_recorded) {}

  // Intervals must come in order of their begin times. Of two intervals that
  // begin together, the longer must come first.
  void Begin(const Interval& interval);
  // Each of these three dispatches one instant event: a named mark, the
  // boundary between two steps, or a new value of one of the program's
  // counters.
  void Mark(NameId name, uint32_t tid, int64_t time_ns);
  // With `is_last_end`, the step ends and no other begins.
  void Step(uint32_t tid, int64_t time_ns, bool is_last_end);
  void Counter(NameId counter, uint32_t tid, int64_t time_ns, double value);
  // Attaches `comm_event` to the scope that thread `tid` began last.
  void AddCommEvent(const format::CommEvent& comm_event, uint32_t tid,
                    int64_t time_ns);
  // Dispatches the ends up to and including `time_ns`. Call this before
  // dispatching any other record with that time.
  void AdvanceTo(int64_t time_ns);
  // Dispatches all remaining ends. Intervals without an end time are reported
  // as left open at `last_ns`.
  void Finish(int64_t last_ns);

 private:
  static constexpr int64_t kNever = INT64_MAX;

  struct OpenInterval {
    format::Range range;
    bool is_scope;
    bool is_step;
    bool unfinished;
  };

  void Dispatch(ThreadEvent::Kind kind, NameId name, uint32_t tid,
                int64_t time_ns, int64_t integer = 0);
  // Dispatches the end of `open`, or reports it as left open if not `ended`.
  void End(const OpenInterval& open, int64_t time_ns, bool ended);

  const VisitorList& visitors_;
  bool gpu_recorded_;
  int64_t last_id_ = 0;
  // Keyed by (end time, -id), so that of two intervals that end together, the
  // inner one ends first.
  std::map<std::pair<int64_t, int64_t>, OpenInterval> open_;
  // The end times of each thread's open scopes, outermost first.
  absl::flat_hash_map<uint32_t, std::vector<int64_t>> stacks_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_INTERVAL_PLAYER_H_

// Turns scopes that are stored with both their times into the model's events.
#ifndef GPUPROF_LIB_READER_MODEL_INTERVAL_PLAYER_H_
#define GPUPROF_LIB_READER_MODEL_INTERVAL_PLAYER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/model/model.h"

namespace gpuprof::reader {

struct Interval {
  NameId name = 0;
  uint32_t tid = 0;
  uint32_t end_tid = 0;
  int64_t begin_ns = 0;
  std::optional<int64_t> end_ns;  // Nothing if it never ended.
  // Whether it is meant to nest. If it does not, it becomes a range anyway.
  bool nests = true;
  bool unfinished = false;        // Its end is when it was last seen.
  uint32_t step = format::kNoId;  // The number of one that is an iteration.
};

// The number in PyTorch's name for a step, or format::kNoId for another name.
uint32_t StepNumberIn(absl::string_view scope);

class IntervalPlayer {
 public:
  IntervalPlayer(const VisitorList& visitors, bool gpu_recorded)
      : visitors_(visitors), gpu_recorded_(gpu_recorded) {}

  // In the order of their begins, and of two that begin together the longer
  // first.
  void Begin(const Interval& interval);
  void Mark(NameId name, uint32_t tid, int64_t time_ns);
  void Step(uint32_t tid, int64_t time_ns);
  void Count(NameId counter, uint32_t tid, int64_t time_ns, double value);
  // For the scope that the thread has begun last.
  void Note(const format::CommEvent& exchange, uint32_t tid, int64_t time_ns);
  // Ends all that has ended by then. Call it before anything else is told.
  void AdvanceTo(int64_t time_ns);
  // What is still open was last seen at `last_ns`.
  void Finish(int64_t last_ns);

 private:
  static constexpr int64_t kNever = INT64_MAX;

  struct Open {
    format::Range range;
    bool is_scope;
    bool is_step;
    bool unfinished;
  };

  void Dispatch(ThreadEvent::Kind kind, NameId name, uint32_t tid,
                int64_t time_ns, int64_t integer = 0);
  void End(const Open& open, int64_t time_ns, bool ended);

  const VisitorList& visitors_;
  bool gpu_recorded_;
  int64_t begun_ = 0;
  // By end; and of two that end together, the later begun first.
  std::map<std::pair<int64_t, int64_t>, Open> open_;
  // The ends of each thread's open scopes, outermost first.
  absl::flat_hash_map<uint32_t, std::vector<int64_t>> stacks_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_INTERVAL_PLAYER_H_

// Derives from the chunks of one running process where it is, when it last made
// progress, and how fast its steps are. It reads full traces and summaries
// alike. A chunk is a block of a trace that can be decoded on its own, and
// lists the scopes that were open when it began.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_RANK_PROGRESS_H_
#define GPUPROF_LIB_TOOLS_MONITOR_RANK_PROGRESS_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "analysis/util/name_cache.h"
#include "reader/native/host_events.h"
#include "reader/native/record_tables.h"
#include "tools/monitor/activity.h"
#include "tools/monitor/pace.h"

namespace gpuprof::monitor {

// The names of all followed traces.
struct Names {
  Names();

  reader::NameTable table;
  // Whether a scope is a call of MPI, NCCL or torch.distributed.
  analysis::NameCache<bool> is_call;
};

// All times are on the process's own clock, unless their names say otherwise.
class RankProgress {
 public:
  // What the thread that communicates is in. A field is kNoId if there is none.
  struct Position {
    format::NameId scope = format::kNoId;  // The innermost that is not a call.
    format::NameId call =
        format::kNoId;  // The communication call that it waits in.
  };
  // The facts about a chunk that come from its header and metadata.
  struct ChunkInfo {
    int64_t last_ns;
    int64_t to_unix_ns;  // Add this to a time to get wall-clock time.
    bool is_summary;
    bool follows_gap;
  };

  void Add(const reader::native::HostEvents& events, const ChunkInfo& chunk,
           Names& names);
  void Add(const reader::native::ChunkRecords& records, const ChunkInfo& chunk,
           Names& names);

  [[nodiscard]] const Position& position() const { return position_; }
  // For how long, at the end of the latest host chunk, no step or communication
  // call had ended, and no scope either.
  [[nodiscard]] int64_t stalled_ns() const { return last_ns_ - progress_ns_; }
  [[nodiscard]] int64_t idle_ns() const {
    return last_ns_ - std::max(progress_ns_, scope_end_ns_);
  }
  [[nodiscard]] bool has_steps() const { return step_thread_.has_value(); }

  Pace& host_pace() { return has_steps() ? step_pace_ : call_pace_; }
  // Counts communication kernels, and their time as communication. With NCCL, a
  // rank waits for the others on its GPU.
  Pace& gpu_pace() { return gpu_pace_; }
  [[nodiscard]] const Pace& gpu_pace() const { return gpu_pace_; }
  [[nodiscard]] const Pace& host_pace() const {
    return has_steps() ? step_pace_ : call_pace_;
  }

  // Returns the scope that explains most of a slowdown of host_pace(), or
  // kNoId.
  [[nodiscard]] format::NameId SlowedScope(
      const Pace::Slowdown& slowdown) const;

 private:
  using SelfTimes = absl::flat_hash_map<format::NameId, TimeTotal>;
  struct Frame {
    format::NameId name;
    int64_t begin_ns;
    int64_t children_ns = 0;
    bool is_whole = true;  // Whether `children_ns` has all its children.
  };
  struct Thread {
    std::vector<Frame> open;
    size_t open_calls = 0;
    int64_t step_comm_ns = 0;  // Since the thread's last step mark.
    int64_t active_ns = 0;     // When it last ended a step or a call.
    format::NameId poll_call = format::kNoId;
    int64_t polled_ns = 0;  // When it last polled without success.
  };
  // Where the program ended or discarded a step before the next mark.
  struct StepEnd {
    int64_t time_ns;
    int64_t comm_ns;
    bool is_discarded = false;
  };
  // The self times of the scopes that ended during a stretch of chunks.
  struct Stretch {
    int64_t end_unix_ns = 0;
    int64_t duration_ns = 0;
    SelfTimes scopes;
  };

  void OnCommEvent(const reader::ThreadEvent& event, Thread& thread);
  void Follow(const reader::native::ThreadSegment& segment,
              const ChunkInfo& chunk, Names& names, Thread& thread);
  void OnScopeEnd(const reader::ThreadEvent& end, const ChunkInfo& chunk,
                  Names& names, Thread& thread);
  // Ends the current round of calls if the call at `begin_ns` starts another.
  void EndRoundBefore(int64_t begin_ns, const ChunkInfo& chunk);
  void OnStep(const reader::ThreadEvent& step, uint32_t serial,
              const ChunkInfo& chunk, Thread& thread);
  void OnStepCompleted(const reader::ThreadEvent& counter, uint32_t serial,
                       const Thread& thread);
  void AddTotals(absl::Span<const format::Total> totals, int64_t last_ns,
                 Names& names);
  void UpdatePosition(Names& names);
  void EndStretch(int64_t end_unix_ns, int64_t duration_ns);

  absl::flat_hash_map<uint32_t, Thread> threads_;  // By serial number.
  Position position_;
  int64_t last_ns_ = 0;
  int64_t progress_ns_ = 0;
  int64_t scope_end_ns_ = 0;

  std::optional<uint32_t> step_thread_;
  std::optional<int64_t> last_step_ns_;
  std::optional<StepEnd> step_end_;
  Pace step_pace_;
  // The calls of the current round or, in a summary, of the current chunk.
  Pace::Batch calls_;
  std::optional<int64_t> round_begin_ns_;
  int64_t last_call_end_ns_ = 0;
  int64_t long_gap_ns_ = 0;  // The usual time between two rounds' calls.
  Pace call_pace_;
  std::optional<int64_t> gpu_until_ns_;
  Pace gpu_pace_;

  Stretch current_;
  std::deque<Stretch> stretches_;  // The latest, oldest first.
  Stretch earlier_;                // The sum of those before.
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_RANK_PROGRESS_H_

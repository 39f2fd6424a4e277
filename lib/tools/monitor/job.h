// Follows the traces of a running job, which its ranks write to a shared folder
// from any number of hosts. It says what state each rank is in. The hosts'
// clocks need not agree, because every time is measured either within one trace
// or on this host.
#ifndef GPUPROF_LIB_TOOLS_MONITOR_JOB_H_
#define GPUPROF_LIB_TOOLS_MONITOR_JOB_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/monitor/trace_tail.h"

namespace gpuprof::monitor {

// One process of the job.
struct Rank {
  enum class State : uint8_t {
    kRunning,
    kWaiting,  // In a communication call, with no progress for over two
               // seconds.
    kSilent,   // It no longer writes its trace, but is not known to have died.
    kDied,     // It crashed, was killed or called MPI_Abort.
    kFinished,
  };

  [[nodiscard]] uint32_t number() const {
    return tail.process().rank.value_or(0);
  }
  [[nodiscard]] bool has_ended() const { return state >= State::kDied; }
  [[nodiscard]] const RankProgress::Position& position() const {
    return tail.progress().position();
  }
  // For how long no step or communication call has ended. A rank writes a chunk
  // soon after any progress, so the time since its last chunk counts too.
  [[nodiscard]] int64_t stalled_ns() const {
    return tail.progress().stalled_ns() + quiet_ns;
  }

  TraceTail tail;
  State state = State::kRunning;
  int64_t grown_ns = 0;  // When this host last saw the trace grow.
  int64_t quiet_ns = 0;  // The time since then.
  // The process's lock on its trace is visible from this host. Otherwise the
  // absence of the lock says nothing.
  bool has_shown_lock = false;
  bool was_seen_alive = false;
};

// "running", "waiting" and so on.
const char* NameOf(Rank::State state);

class Job {
 public:
  // `path` is the job's folder, or the output name that its ranks share.
  explicit Job(std::string path) : path_(std::move(path)) {}

  // Looks for new traces, reads what each has gained, and updates the ranks.
  void Refresh();

  [[nodiscard]] const std::string& path() const { return path_; }
  // The newest process of each rank, in order of rank. Helper processes, such
  // as data loaders, are left out.
  [[nodiscard]] const std::vector<Rank*>& ranks() const { return ranks_; }
  // Whether ranks were seen to run, and all have ended.
  [[nodiscard]] bool HasEnded() const;
  // Whether chunks were skipped because reading them all took too long.
  [[nodiscard]] bool is_behind() const { return is_behind_; }
  [[nodiscard]] const reader::NameTable& names() const {
    return decoder_.names.table;
  }

  // The GPUs that have telemetry in the ranks' traces, each once.
  [[nodiscard]] std::vector<Device> Gpus() const;
  // Asks each rank that has a ring buffer to save it. Returns a line for the
  // log.
  [[nodiscard]] std::string RequestSnapshots() const;

 private:
  void FindTraces();
  static void Update(Rank& rank, uint64_t max_bytes);
  void SelectRanks();

  std::string path_;
  Decoder decoder_;
  std::map<uint64_t, Rank> processes_;  // By trace id.
  std::vector<Rank*> ranks_;
  int64_t next_search_ns_ = 0;
  bool is_behind_ = false;
};

}  // namespace gpuprof::monitor

#endif  // GPUPROF_LIB_TOOLS_MONITOR_JOB_H_

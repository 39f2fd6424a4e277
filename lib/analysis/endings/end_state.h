// The state of one process at the end of its trace: how it ended, what its
// threads were waiting for, and how far it got in each communicator. EndStates
// collects it, and Diagnose() compares the states of a job's ranks.
//
// All instants are wall-clock times, so that ranks can be compared.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_END_STATE_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_END_STATE_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "common/format/comm_event.h"

namespace gpuprof::analysis {

// What a thread was last doing.
struct ThreadEnd {
  enum class State : uint8_t {
    kWorking,  // It was outside MPI, NCCL and torch.distributed.
    kInCall,
    kPolling,  // It was polling `call` without success.
    // An exception ended its last wait of torch.distributed, as after a timeout
    // or a peer's death.
    kWaitFailed,
    // It had begun a collective that does not block it, and may have been
    // waiting for that in a call that is not recorded.
    kHasBegun,
  };

  void Serialize(auto& archive) {
    archive(tid, state, call, scope, since_ns, until_ns, usual_ns, awaits);
  }
  [[nodiscard]] int64_t for_ns() const { return until_ns - since_ns; }

  uint32_t tid = 0;
  State state = State::kWorking;
  format::NameId call = format::kNoId;
  format::NameId scope = format::kNoId;
  // When it was known to be in this state. The two are equal if that is not
  // known, as for a thread whose calls were only summed.
  int64_t since_ns = 0;
  int64_t until_ns = 0;
  // The longest that it had waited before in this call and scope. Short waits
  // count as 0.
  int64_t usual_ns = 0;
  std::vector<format::CommEvent> awaits;  // The operations that it waits for.
};

// A collective that a rank has entered.
struct EnteredCollective {
  void Serialize(auto& archive) { archive(event, call, scope); }

  format::CommEvent event;
  format::NameId call = format::kNoId;  // Not known if calls were only summed.
  format::NameId scope = format::kNoId;
};

// How far a rank got in the collectives of one communicator. A communicator
// numbers its collectives from 1, and all members agree on the count.
struct CollectiveProgress {
  static constexpr size_t kKept = 16;

  void Serialize(auto& archive) { archive(recent, next, latest_ns, completed); }
  // The last collective that it entered.
  [[nodiscard]] const EnteredCollective& latest() const {
    return recent[(next + recent.size() - 1) % recent.size()];
  }
  [[nodiscard]] uint64_t sequence() const {
    return recent.empty() ? 0 : latest().event.sequence;
  }

  // A ring of the last kKept collectives, which is never empty. The next one
  // goes to the index `next`.
  std::vector<EnteredCollective> recent;
  size_t next = 0;
  int64_t latest_ns = 0;  // When it entered latest().
  // The number of the last synchronizing collective that this rank completed.
  // Such a collective acts as a barrier, so every member must have entered it.
  uint64_t completed = 0;
};

struct EndState {
  enum class Fate : uint8_t {
    kClosed,    // The recording ended with exit() or stop().
    kEnded,     // See `ending`.
    kSilent,    // The trace just stops, as after SIGKILL.
    kRunning,   // The process is alive on this host.
    kRecent,    // It is on another host, and wrote its trace moments ago.
    kSnapshot,  // The trace is a copy that was saved while the process ran.
    // The trace is a dump of PyTorch's flight recorder. That lists operations,
    // but does not say how long they had been unfinished.
    kDump,
  };

  void Serialize(auto& archive) {
    archive(process, fate, ending, has_code, ending_scope, end_ns, recorded_ns,
            uses_mpi, finalized, threads, fruitless_waits, begun, progress);
  }
  [[nodiscard]] uint32_t rank() const { return process.rank.value_or(0); }
  [[nodiscard]] bool has_failed_wait() const {
    return std::ranges::any_of(threads, [](const ThreadEnd& thread) {
      return thread.state == ThreadEnd::State::kWaitFailed;
    });
  }

  format::Process process;
  Fate fate = Fate::kClosed;
  std::optional<format::Ending> ending;
  bool has_code = true;  // False for an MPI_Abort in a trace of format 1.0.
  // The scope of `ending->tid` or, without an ending, of the main thread.
  format::NameId ending_scope = format::kNoId;
  int64_t end_ns = 0;  // The end of the trace.
  int64_t recorded_ns = 0;
  bool uses_mpi = false;
  bool finalized = false;  // MPI_Finalize returned.
  // The threads that communicated. It is empty if the process is not a rank.
  std::vector<ThreadEnd> threads;
  // The threads' last waits, if they completed nothing; see failed_waits.h.
  std::vector<ThreadEnd> fruitless_waits;
  std::vector<ThreadEnd> begun;  // One entry in state kHasBegun per collective.
  std::map<uint64_t, CollectiveProgress> progress;  // By communicator id.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_END_STATE_H_

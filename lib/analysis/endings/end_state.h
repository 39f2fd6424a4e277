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
    kWorking,  // The thread was outside MPI, NCCL and torch.distributed.
    kInCall,
    kPolling,  // The thread was polling `call` without success.
    // An exception ended the thread's last wait of torch.distributed, as after
    // a timeout or a peer's death.
    kWaitFailed,
    // The thread had begun a nonblocking collective, and may have been waiting
    // for the collective in a call that is not recorded.
    kHasBegun,
  };

  void Serialize(auto& archive) {
    archive(tid, state, call, scope, since_ns, until_ns, usual_ns, awaits,
            python_line);
  }
  [[nodiscard]] int64_t for_ns() const { return until_ns - since_ns; }

  uint32_t tid = 0;
  State state = State::kWorking;
  format::NameId call = format::kNoId;
  format::NameId scope = format::kNoId;
  // The interval in which the thread is known to have been in this state. The
  // two times are equal if the interval is unknown, as on a rank that records
  // sums instead of individual calls.
  int64_t since_ns = 0;
  int64_t until_ns = 0;
  // The thread's "usual" wait: the process's longest earlier wait in this call
  // and scope. Waits under 100 ms count as 0.
  int64_t usual_ns = 0;
  // The operations that the thread waits for.
  std::vector<format::CommEvent> awaits;
  // The Python line at which the thread had stayed for at least a second.
  format::NameId python_line = format::kNoId;
};

// A collective that a rank has entered.
struct EnteredCollective {
  void Serialize(auto& archive) { archive(event, call, scope); }

  format::CommEvent event;
  // kNoId on a rank that records sums instead of individual calls.
  format::NameId call = format::kNoId;
  format::NameId scope = format::kNoId;
};

// How far a rank got in the collectives of one communicator. A communicator
// numbers its collectives from 1, and all members agree on the count.
struct CollectiveProgress {
  static constexpr size_t kKept = 16;

  void Serialize(auto& archive) { archive(recent, next, latest_ns, completed); }
  // The last collective that the rank entered.
  [[nodiscard]] const EnteredCollective& latest() const {
    return recent[(next + recent.size() - 1) % recent.size()];
  }
  [[nodiscard]] uint64_t sequence() const {
    return recent.empty() ? 0 : latest().event.sequence;
  }

  // A ring buffer of the last kKept collectives, which is never empty. `next`
  // is the index to write next.
  std::vector<EnteredCollective> recent;
  size_t next = 0;
  int64_t latest_ns = 0;  // When the rank entered latest().
  // The number of the last synchronizing collective that this rank completed.
  // Such a collective acts as a barrier, so every member must have entered it.
  uint64_t completed = 0;
};

// How one process ended, and what it was doing then. An "ending" is the trace's
// record of a fatal signal, _exit, exec or MPI_Abort.
struct EndState {
  enum class Fate : uint8_t {
    kClosed,   // The recording ended with exit() or stop().
    kEnded,    // See `ending`.
    kSilent,   // The trace just stops, as after SIGKILL.
    kRunning,  // The process is alive on this host.
    // The process is on another host, and wrote its trace moments ago.
    kRecent,
    kSnapshot,  // The trace is a copy that was saved while the process ran.
    // The trace is a dump of PyTorch's flight recorder. A dump lists
    // operations, but does not say how long they had been unfinished.
    kDump,
  };

  void Serialize(auto& archive) {
    archive(process, fate, ending, has_code, ending_scope, end_ns, recorded_ns,
            uses_mpi, finalized, threads, possibly_failed_waits, begun,
            progress);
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
  // The threads that communicated. Empty if the process is not a rank.
  std::vector<ThreadEnd> threads;
  // Each thread's last wait of torch.distributed, if that wait completed no
  // operation and so may have failed; see failed_waits.h.
  std::vector<ThreadEnd> possibly_failed_waits;
  std::vector<ThreadEnd> begun;  // One entry in state kHasBegun per collective.
  std::map<uint64_t, CollectiveProgress> progress;  // By communicator id.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_END_STATE_H_

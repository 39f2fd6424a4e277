// Extracts the MPI and NCCL calls of a process. A trace records each call as a
// scope, with CommEvents inside that say what it sent or received. A
// totals-only rank instead records sums over about a second, called totals,
// from which times and transfers are taken. The other communication analyses
// subscribe to CommCalls.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_CALLS_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_CALLS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "analysis/framework/process_context.h"
#include "analysis/util/name_cache.h"
#include "reader/model/scope_stack.h"

namespace gpuprof {
// Declared outside the namespace `analysis`, where kMpi and kNccl are already
// the names of reports.
enum class CommLibrary : uint8_t { kMpi, kNccl, kTorch };
}  // namespace gpuprof

namespace gpuprof::analysis {

// Where in the program a call was made. A field is kNoId if it does not apply.
struct CallSite {
  auto operator<=>(const CallSite&) const = default;
  void Serialize(auto& archive) { archive(call, scope); }

  format::NameId call = format::kNoId;   // The MPI or NCCL function.
  format::NameId scope = format::kNoId;  // The innermost enclosing scope.
};

// Returns the library if the scope `name` is a call of MPI, NCCL or
// torch.distributed, and nullopt otherwise.
std::optional<CommLibrary> LibraryOf(const reader::NameTable& names,
                                     format::NameId name);

// One call of a function of MPI, NCCL or torch.distributed.
struct CommCall {
  [[nodiscard]] bool is_mpi() const { return library == CommLibrary::kMpi; }
  [[nodiscard]] bool is_nccl() const { return library == CommLibrary::kNccl; }

  uint32_t tid = 0;
  CallSite site;
  CommLibrary library = CommLibrary::kMpi;
  bool has_ended = false;  // If false, `end_ns` is when it was last seen.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  // The time spent since the previous call in unsuccessful polls, that is, in
  // calls such as MPI_Test or MPI_Iprobe that found nothing.
  int64_t polled_ns = 0;
  // The sends, receives, collectives and completions that the call performed.
  absl::InlinedVector<format::CommEvent, 4> events;
};

// The time of one or more completed calls of one MPI function.
struct MpiTime {
  std::optional<uint32_t> tid;  // Empty if the time comes from totals.
  CallSite site;
  int64_t begin_ns = 0;
  const format::Total& total;
};

// `count` similar communication events that moved `bytes` in total.
struct Transfer {
  const format::CommEvent& event;
  CallSite site;
  uint64_t count = 1;
  uint64_t bytes = 0;
  // The total duration. Set only if each transfer was the only transfer of its
  // call.
  std::optional<int64_t> ns;
};

// Returns the factor from `event.bytes` to the bytes that the rank contributed.
// An all-to-all records the size of one block and sends a block to each member.
inline uint64_t BlockCount(const format::CommEvent& event) {
  return event.collective == format::Collective::kAllToAll ? event.members : 1;
}

// A tracker that follows each thread's scopes and notifies its subscribers of
// MPI and NCCL calls. Scopes and calls nested in such a call count as part of
// it. Get it with context.Use<CommCalls>().
class CommCalls final : public reader::Visitor {
 public:
  // What a thread was doing when the trace ended.
  struct FinalState {
    std::optional<CommCall> call;          // The call that it was still in.
    format::NameId scope = format::kNoId;  // The innermost open scope.
    // The function that it has polled without success since its last call.
    format::NameId poll_call = format::kNoId;
    // When `call` or the polling began, or else when the last call ended.
    int64_t since_ns = 0;
    int64_t polled_until_ns = 0;    // End of the last recorded poll.
    bool has_communicated = false;  // It has made any call or poll.
  };

  explicit CommCalls(ProcessContext& context);

  // A call may complete a request, or be matched with a call, of any other
  // time.
  void AddNeeds(reader::Needs& needs) const override {
    needs.whole |= context_.process().communicates;
  }

  // Reports each call when it ends or is left open. A rank that records only
  // totals reports only the calls that were left open.
  void SubscribeToCalls(std::function<void(const CommCall&)> subscriber) {
    on_call_.push_back(std::move(subscriber));
  }
  // Reports the time of completed MPI calls and of unsuccessful polls.
  void SubscribeToTimes(std::function<void(const MpiTime&)> subscriber) {
    on_time_.push_back(std::move(subscriber));
  }
  // Reports the transfers that begin between --from and --to.
  void SubscribeToTransfers(std::function<void(const Transfer&)> subscriber) {
    on_transfer_.push_back(std::move(subscriber));
  }

  // Returns null if the thread is not inside an MPI or NCCL call.
  [[nodiscard]] const CommCall* CurrentCall(uint32_t tid) const;
  [[nodiscard]] format::NameId CurrentScope(uint32_t tid) const;
  // The key is the thread id.
  [[nodiscard]] std::map<uint32_t, FinalState> FinalStates() const;
  [[nodiscard]] bool IsMpi(format::NameId name) const {
    return roles_[name] == Role::kMpiCall;
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnBreak() override;
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override;

 private:
  // What a scope name stands for. PyTorch's own scopes are kIgnored, and their
  // time is attributed to the enclosing scope.
  enum class Role : uint8_t {
    kScope,
    kMpiCall,
    kNcclCall,
    kTorchCall,
    kIgnored
  };
  struct Thread {
    [[nodiscard]] format::NameId scope() const {
      return scopes.depth() == 0 ? format::kNoId : *scopes.innermost();
    }

    // For each open scope, the scope that time is attributed to.
    reader::ScopeStack<format::NameId> scopes;
    size_t depth_in_call = 0;  // Open scopes from `call` inwards, or 0.
    CommCall call;
    int64_t polled_ns = 0;  // Since the last call.
    FinalState state;
    bool is_unwinding = false;  // The scopes left open are being popped.
  };

  [[nodiscard]] Role RoleOf(format::NameId name) const;
  void OnScopeBegin(uint32_t tid, Thread& thread,
                    const reader::ThreadEvent& event);
  void OnScopeEnd(Thread& thread, const reader::ThreadEvent& event);
  void OnCommEvent(uint32_t tid, Thread& thread, const format::CommEvent& event,
                   int64_t time_ns);
  // Passes `call` to the subscribers of calls, of times and of transfers.
  void Dispatch(const CommCall& call) const;
  void OnCommTotal(const format::Total& total, const CallSite& site);
  void DispatchTransfer(Transfer transfer) const;

  const ProcessContext& context_;
  mutable NameCache<Role> roles_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  // The scope in which each pending receive was posted, by request id.
  absl::flat_hash_map<uint32_t, format::NameId> receive_scopes_;
  std::vector<std::function<void(const CommCall&)>> on_call_;
  std::vector<std::function<void(const MpiTime&)>> on_time_;
  std::vector<std::function<void(const Transfer&)>> on_transfer_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_CALLS_H_

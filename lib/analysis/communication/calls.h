// Picks the calls of MPI and NCCL out of a process's scopes or totals.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_CALLS_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_CALLS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "analysis/framework/process_context.h"
#include "analysis/util/name_cache.h"

namespace gpuprof::analysis {

// Where in the program a call stands. Each is format::kNoId for none.
struct CallSite {
  auto operator<=>(const CallSite&) const = default;
  void Serialize(auto& archive) { archive(call, scope, busy_scope); }

  format::NameId call = format::kNoId;
  format::NameId scope = format::kNoId;  // The innermost around it.
  // That which took most of the thread's last long stretch between such calls.
  format::NameId busy_scope = format::kNoId;
};

// The scopes that took most of the time before a call, longest first.
struct Interval {
  void Serialize(auto& archive) { archive(scopes[0], scopes[1], scopes[2]); }
  // The scope in which it most outlasts `other`, or else `otherwise`.
  [[nodiscard]] format::NameId ExcessOver(const Interval& other,
                                          format::NameId otherwise) const;

  std::array<format::NameId, 3> scopes = {format::kNoId, format::kNoId,
                                          format::kNoId};
  std::array<float, 3> ns = {};
};

struct CommCall {
  uint32_t tid = 0;
  CallSite site;
  Interval before;
  bool nccl = false;
  bool ended = false;  // Otherwise `end_ns` is when it was last seen.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  int64_t polled_ns = 0;  // In polls that found nothing, since the call before.
  absl::InlinedVector<format::CommEvent, 4> exchanges;
};

// Any number of calls of one MPI function, which ended.
struct MpiTime {
  std::optional<uint32_t> tid;  // Totals have none.
  CallSite site;
  int64_t begin_ns = 0;
  const format::Total& total;
};

// Any number of alike exchanges that move bytes.
struct Transfer {
  const format::CommEvent& exchange;
  CallSite site;
  uint64_t count = 1;
  uint64_t bytes = 0;
  std::optional<int64_t> ns;  // If each was all that its call did.
};

// An all-to-all's bytes are of one block, and a rank puts in one for each
// member.
inline uint64_t BlocksOf(const format::CommEvent& exchange) {
  return exchange.collective == format::Collective::kAllToAll ? exchange.members
                                                              : 1;
}

class CommCalls final : public reader::Visitor {
 public:
  // Where a thread stood when the trace ended.
  struct Position {
    std::optional<CommCall> call;
    format::NameId scope = format::kNoId;
    format::NameId polling = format::kNoId;
    // In that call or those polls, or since the last call.
    int64_t since_ns = 0;
    int64_t polled_until_ns = 0;
    bool communicated = false;
  };

  explicit CommCalls(ProcessContext& context);

  // A rank that keeps only totals has only calls that did not end.
  void SubscribeToCalls(std::function<void(const CommCall&)> subscriber) {
    on_call_.push_back(std::move(subscriber));
  }
  void SubscribeToTimes(std::function<void(const MpiTime&)> subscriber) {
    on_time_.push_back(std::move(subscriber));
  }
  // Only for those in the chosen time.
  void SubscribeToTransfers(std::function<void(const Transfer&)> subscriber) {
    on_transfer_.push_back(std::move(subscriber));
  }

  // Null outside any.
  [[nodiscard]] const CommCall* CallOf(uint32_t tid) const;
  [[nodiscard]] format::NameId ScopeOf(uint32_t tid) const;
  [[nodiscard]] std::vector<std::pair<uint32_t, Position>> Positions() const;
  [[nodiscard]] bool IsMpi(format::NameId name) const {
    return roles_[name] == Role::kMpiCall;
  }

  void OnThreadEvents(uint32_t tid,
                      absl::Span<const reader::ThreadEvent> events) override;
  void OnBreak() override;
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override;

 private:
  enum class Role : uint8_t { kScope, kMpiCall, kNcclCall, kSaysNothing };
  struct HostInterval {
    format::NameId scope = format::kNoId;
    int64_t ns = 0;
  };
  struct Thread {
    [[nodiscard]] format::NameId scope() const {
      return scopes.empty() ? format::kNoId : scopes.back();
    }

    // For each open one, that which counts.
    std::vector<format::NameId> scopes;
    size_t depth_in_call = 0;
    CommCall call;
    std::optional<int64_t> now_ns;
    absl::InlinedVector<HostInterval, 8> stays;  // Since the last call.
    HostInterval busiest;
    int64_t busiest_until_ns = 0;
    int64_t polled_ns = 0;
    Position position;
    bool unwinding = false;
  };

  [[nodiscard]] Role RoleOf(format::NameId name) const;
  static void PassTime(Thread& thread, int64_t time_ns);
  static Interval StretchOf(const Thread& thread);
  static format::NameId TakeBusyScope(Thread& thread, int64_t time_ns);
  void Begin(uint32_t tid, Thread& thread, const reader::ThreadEvent& event);
  void End(Thread& thread, const reader::ThreadEvent& event);
  void Take(uint32_t tid, Thread& thread, const format::CommEvent& exchange,
            int64_t time_ns);
  void Dispatch(const CommCall& call) const;
  void OnSummedExchange(const format::Total& total, const CallSite& site);
  void TellTransfer(Transfer transfer) const;

  const ProcessContext& context_;
  mutable NameCache<Role> roles_;
  absl::flat_hash_map<uint32_t, Thread> threads_;
  // The scope in which each pending receive was posted, by its request.
  absl::flat_hash_map<uint32_t, format::NameId> posted_in_;
  std::vector<std::function<void(const CommCall&)>> on_call_;
  std::vector<std::function<void(const MpiTime&)>> on_time_;
  std::vector<std::function<void(const Transfer&)>> on_transfer_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_CALLS_H_

// The state of the simulated libcupti: subscribers, enabled activity kinds and
// callbacks. It also checks CUPTI's usage rules, and ends the process when the
// tool under test breaks one.
//
// The entry points in cupti_api.cc use it through Cupti::Get(). The "tool" is
// the profiler that calls CUPTI.
#ifndef GPUPROF_TESTS_SIM_CUPTI_STATE_H_
#define GPUPROF_TESTS_SIM_CUPTI_STATE_H_

#include <cupti.h>

#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "sim/cupti_buffers.h"
#include "sim/machine.h"

namespace nvsim {

// Values of CUpti_ActivityAttribute, spelled out because CUDA 12.1's headers
// lack some of them.
inline constexpr uint32_t kZeroedBuffers = 5;
inline constexpr uint32_t kPerThreadBuffers = 9;
inline constexpr uint32_t kAllSyncRecords = 16;
inline constexpr uint32_t kThreadIdType = 21;

// The two sets of activity functions: V1, and the _v2 functions of CUDA 13.3. A
// process that has used one set cannot use the other.
enum class FunctionSet { kNeither, kV1, kV2 };

// The state of one tool. With V2 each subscriber has its own client. All V1
// functions act on the first client.
struct Client {
  Client();

  CUptiResult Enable(CUpti_ActivityKind kind);
  // Also adds a record for each existing device, context or stream of `kind`.
  CUptiResult EnableAndDump(CUpti_ActivityKind kind);
  CUptiResult Disable(CUpti_ActivityKind kind);
  // Turns the activity records of one runtime or driver function on or off.
  CUptiResult SetApiEnabled(Kind kind, CUpti_CallbackId id, bool wanted);
  // Whether this client has asked for such a record.
  bool Wants(const Record& record);
  [[nodiscard]] bool IsEnabled(Kind kind) const {
    return enabled.at(static_cast<size_t>(kind));
  }

  // Null unless subscribed.
  std::atomic<CUpti_CallbackFunc> callback = nullptr;
  std::array<std::atomic<bool>, 64> enabled = {};  // Indexed by Kind.
  std::array<std::atomic<uint32_t>, 32> attributes = {};
  Buffers buffers;
  std::mutex mutex;  // Guards the two sets below.
  // The (domain, id) of each enabled callback.
  std::set<std::pair<int, CUpti_CallbackId>> callbacks;
  std::set<std::pair<Kind, CUpti_CallbackId>> disabled_calls;
};

// The simulated CUPTI, a singleton that is never destroyed. The simulated
// driver reports to it through the Tracer interface.
class Cupti final : public Tracer {
 public:
  static Cupti& Get();

  bool IsEnabled(Kind kind) override;
  void Add(const Record& record) override;
  void OnApiCall(const Record& call, bool entering,
                 const char* kernel) override;
  bool OnKernel(const Record& kernel, bool captured) override;
  void OnGraphNode(uint64_t node, uint64_t original) override;
  void OnModuleLoaded(std::string_view cubin) override;
  void OnContextEnding(uint32_t context) override;
  void OnInitialised() override;
  void OnContextCreated() override;
  void OnDeviceReset() override;
  GraphQuirks Quirks() override;
  bool IsSubscribed() override;
  bool RecordsCall(const std::string& name) override;
  uint32_t Attribute(uint32_t attribute) override;
  void ReplayRawBuffers(const std::string& path) override;
  void FailFatally(const char* message) override;

  // Gives the tool a free client. A second subscription succeeds only if both
  // tools passed `allows_others`.
  CUptiResult Subscribe(CUpti_SubscriberHandle* handle,
                        CUpti_CallbackFunc callback, bool allows_others);
  CUptiResult Unsubscribe(Client& client);
  // Commits the process to `set`. Returns false if it has used the other set.
  bool Use(FunctionSet set);
  // Reports a violation if the function `name` is called in a forked child,
  // after CUDA's exit handler, after a fatal error or without a driver.
  void CheckAlive(const std::string& name) const;
  // Whether this process was forked after a subscription or after CUDA was
  // initialised. Merely loading CUPTI starts no thread, so a fork after that is
  // harmless.
  [[nodiscard]] bool Forked() const;

  // False inside the callbacks from which CUPTI forbids a flush.
  static inline thread_local bool may_flush = true;
  std::array<Client, 2> clients;
  // Set if the last cuptiSubscribe failed and no tool is subscribed. Most
  // further calls are then violations.
  std::atomic<bool> subscribe_failed = false;
  // The time from which calls count as made after a fatal error.
  std::atomic<uint64_t> dead_since = UINT64_MAX;
  std::atomic<bool> counters_configured = false;  // Unified-memory counters.
  // Quirks() reports these two members to the simulated driver; see GraphQuirks
  // in record.h.
  std::atomic<bool> has_traced_whole_graphs = false;
  std::atomic<int> times_calls_were_disabled = 0;
  // Set once a tool has registered buffer callbacks through V1 while
  // NVSIM_UNSUBSCRIBED_TOOL is non-zero. CUPTI may then be called without a
  // subscription.
  std::atomic<bool> has_unsubscribed_tool = false;

 private:
  // Invokes the callback of each client that has enabled (domain, id).
  void Notify(int domain, CUpti_CallbackId id, const void* data);

  std::atomic<pid_t> started_in_ = 0;  // The process that subscribed.
  std::atomic<int> sessions_ = 0;  // Subscriptions made while no tool had one.
  std::atomic<bool> allows_others_ = false;
  std::atomic<FunctionSet> function_set_ = FunctionSet::kNeither;
};

// Applies the faults that a test injects, and returns the error to report.
// NVSIM_FAIL_<what>=<code> makes a function fail, as in
// NVSIM_FAIL_cuptiSubscribe=39 or NVSIM_FAIL_cuptiActivityEnable_10=35, and
// NVSIM_SLOW_<what>=<ms> delays it. A V2 function uses the name of its V1
// counterpart.
CUptiResult InjectFault(const std::string& what);

// cuptiActivityGetNextRecord and cuptiGetTimestamp, for both V1 and V2.
CUptiResult NextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record);
CUptiResult Timestamp(uint64_t* timestamp);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_STATE_H_

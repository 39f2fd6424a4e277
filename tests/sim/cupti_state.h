// The state of the simulated libcupti, and the rules that it holds a tool to.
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

// Activity attributes by number, for CUDA 12.1's headers.
inline constexpr uint32_t kZeroedBuffers = 5;
inline constexpr uint32_t kPerThreadBuffers = 9;
inline constexpr uint32_t kAllSyncRecords = 16;
inline constexpr uint32_t kThreadIdType = 21;

// A process that has used one set of activity functions cannot use the other.
enum class FunctionSet { kNeither, kV1, kV2 };

// With V2 each subscriber has its own. All V1 functions act on the first.
struct Client {
  Client();

  CUptiResult Enable(CUpti_ActivityKind kind);
  CUptiResult EnableAndDump(CUpti_ActivityKind kind);
  CUptiResult Disable(CUpti_ActivityKind kind);
  CUptiResult ChooseCall(Kind kind, CUpti_CallbackId id, bool wanted);
  bool Wants(const Record& record);
  [[nodiscard]] bool IsEnabled(Kind kind) const {
    return enabled.at(static_cast<size_t>(kind));
  }

  std::atomic<CUpti_CallbackFunc> callback = nullptr;
  std::array<std::atomic<bool>, 64> enabled = {};
  std::array<std::atomic<uint32_t>, 32> attributes = {};
  Buffers buffers;
  std::mutex mutex;
  std::set<std::pair<int, CUpti_CallbackId>> callbacks;
  std::set<std::pair<Kind, CUpti_CallbackId>> muted;
};

class Cupti final : public Tracer {
 public:
  static Cupti& Get();

  bool IsEnabled(Kind kind) override;
  void Add(const Record& record) override;
  void OnApiCall(const Record& call, bool entering,
                 const char* kernel) override;
  void OnKernel(const Record& kernel, bool captured) override;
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

  CUptiResult Subscribe(CUpti_SubscriberHandle* handle,
                        CUpti_CallbackFunc callback, bool allows_others);
  CUptiResult Unsubscribe(Client& client);
  // Returns false if the process has used the other set.
  bool Use(FunctionSet set);
  void CheckAlive(const std::string& name) const;
  // Loading the library starts no thread, so only a fork after that matters.
  [[nodiscard]] bool Forked() const;

  static inline thread_local bool may_flush = true;
  std::array<Client, 2> clients;
  std::atomic<bool> refused = false;
  std::atomic<uint64_t> dead_since = UINT64_MAX;
  std::atomic<bool> counters_configured = false;
  std::atomic<bool> has_traced_whole_graphs = false;
  std::atomic<int> times_calls_were_disabled = 0;
  // Set once a second tool has registered buffer callbacks through V1.
  std::atomic<bool> has_unsubscribed_tool = false;

 private:
  void Notify(int domain, CUpti_CallbackId id, const void* data);

  std::atomic<pid_t> started_in_ = 0;
  std::atomic<int> sessions_ = 0;
  std::atomic<bool> allows_others_ = false;
  std::atomic<FunctionSet> function_set_ = FunctionSet::kNeither;
};

// NVSIM_FAIL_<what>=<code> makes a function fail, as in
// NVSIM_FAIL_cuptiSubscribe=39 or NVSIM_FAIL_cuptiActivityEnable_10=35, and
// NVSIM_SLOW_<what>=<ms> makes it take that long. A V2 function goes by the
// name of its V1 counterpart.
CUptiResult Injected(const std::string& what);

CUptiResult NextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record);
CUptiResult Timestamp(uint64_t* timestamp);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_STATE_H_

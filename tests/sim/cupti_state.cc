// The core of the simulated CUPTI. It tracks subscribers and enabled activity
// kinds, and delivers the simulated driver's records and callbacks to the tool
// (the profiler under test). When the tool breaks one of CUPTI's usage rules,
// Violation() ends the process.
//
// CUPTI_API_VERSION is 18 for CUDA 12.1, 23 for 12.5, 26 for 12.8 and 27 for
// 12.9. From CUDA 13 on it has the form 130300 for 13.3.
#include "sim/cupti_state.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>

#include "sim/cupti_counters.h"
#include "sim/cupti_layout.h"
#include "sim/raw_buffers.h"

namespace nvsim {
namespace {

// CUPTI_CB_DOMAIN_STATE and CUPTI_CBID_STATE_FATAL_ERROR, which CUDA 12.1's
// headers lack.
constexpr int kStateDomain = 6;
constexpr CUpti_CallbackId kFatalError = 1;

template <typename Pointer>
Pointer Handle(uintptr_t id) {
  return reinterpret_cast<Pointer>(id);  // NOLINT(performance-no-int-to-ptr)
}

bool IsCall(Kind kind) {
  return kind == Kind::kRuntime || kind == Kind::kDriver;
}

}  // namespace

CUptiResult InjectFault(const std::string& what) {
  std::this_thread::sleep_for(
      std::chrono::milliseconds(GetEnvInt(("NVSIM_SLOW_" + what).c_str(), 0)));
  return static_cast<CUptiResult>(GetEnvInt(("NVSIM_FAIL_" + what).c_str(), 0));
}

CUptiResult CheckCall(const std::string& name) {
  Cupti& cupti = Cupti::Get();
  cupti.CheckAlive(name);
  if (cupti.subscribe_failed) {
    Violation(name + " was called after cuptiSubscribe failed");
  }
  if (!cupti.IsSubscribed() && !cupti.has_unsubscribed_tool) {
    Violation(name + " was called without a subscription");
  }
  return InjectFault(name);
}

CUptiResult NextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  if (Cupti::Get().dead_since != UINT64_MAX) {
    Cupti::Get().CheckAlive("cuptiActivityGetNextRecord");
  }
  uint8_t* next = *record == nullptr ? buffer
                                     : reinterpret_cast<uint8_t*>(*record) +
                                           RecordSize((*record)->kind);
  if (next >= buffer + size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  const size_t bytes =
      RecordSize(reinterpret_cast<CUpti_Activity*>(next)->kind);
  if (bytes == 0) return CUPTI_ERROR_INVALID_KIND;
  if (next + bytes > buffer + size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult Timestamp(uint64_t* timestamp) {
  // CUDA 13's clock is suspected to be wrong until CUDA is initialised, so the
  // simulated clock is 37 s ahead until then.
  constexpr uint64_t kErrorBeforeInitNs = 37'000'000'000;
  const bool is_correct = CUPTI_API_VERSION < 130000 || IsInitialised();
  *timestamp = ToolTimestamp() + (is_correct ? 0 : kErrorBeforeInitNs);
  return CheckCall("cuptiGetTimestamp");
}

Client::Client() {
  attributes[kPerThreadBuffers] = CUPTI_API_VERSION >= 130000 ? 1 : 0;
  attributes[kAllSyncRecords] = 1;
}

CUptiResult Client::Enable(CUpti_ActivityKind kind) {
  Cupti& cupti = Cupti::Get();
  CheckCall("cuptiActivityEnable");
  if (!buffers.registered()) Violation("a kind was enabled before the buffers");
  if (kind == CUPTI_ACTIVITY_KIND_KERNEL) {
    Violation("KERNEL serialises the GPU");
  }
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER &&
      !cupti.counters_configured) {
    Violation("unified memory was enabled before it was configured");
  }
  // Before 12.9, CUDA_EVENT records come with SYNCHRONIZATION, and 12.8 refuses
  // to enable them on their own.
  if (CUPTI_API_VERSION == 26 && kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT) {
    return CUPTI_ERROR_NOT_COMPATIBLE;
  }
  const CUptiResult result =
      InjectFault("cuptiActivityEnable_" + std::to_string(kind));
  if (result != CUPTI_SUCCESS) return result;
  enabled.at(kind) = true;
  if (CUPTI_API_VERSION < 27 && kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION) {
    enabled.at(CUPTI_ACTIVITY_KIND_CUDA_EVENT) = true;
  }
  if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) {
    cupti.has_traced_whole_graphs = true;
  }
  // Enabling a kind turns all of its functions on again.
  const std::scoped_lock lock(mutex);
  std::erase_if(disabled_calls, [kind](const auto& call) {
    return call.first == static_cast<Kind>(kind);
  });
  return result;
}

CUptiResult Client::EnableAndDump(CUpti_ActivityKind kind) {
  const CUptiResult result = Enable(kind);
  for (const Record& record : Resources(static_cast<Kind>(kind))) {
    if (Wants(record)) buffers.Add(record, gettid(), 0);
  }
  return result;
}

CUptiResult Client::Disable(CUpti_ActivityKind kind) {
  InjectFault("cuptiActivityDisable_" + std::to_string(kind));
  if (enabled.at(kind).exchange(false) && IsCall(static_cast<Kind>(kind))) {
    ++Cupti::Get().times_calls_were_disabled;
  }
  if (CUPTI_API_VERSION < 27 && kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION) {
    enabled.at(CUPTI_ACTIVITY_KIND_CUDA_EVENT) = false;
  }
  return CheckCall("cuptiActivityDisable");
}

CUptiResult Client::SetApiEnabled(Kind kind, CUpti_CallbackId id, bool wanted) {
  const std::scoped_lock lock(mutex);
  if (wanted) {
    disabled_calls.erase({kind, id});
  } else {
    disabled_calls.insert({kind, id});
  }
  return CUPTI_SUCCESS;
}

bool Client::Wants(const Record& record) {
  if (!IsEnabled(record.kind)) return false;
  if (!IsCall(record.kind)) return true;
  const std::scoped_lock lock(mutex);
  return !disabled_calls.contains(
      {record.kind, CallId(record.name.value_or(""))});
}

Cupti& Cupti::Get() {
  static Cupti& cupti = *new Cupti;
  return cupti;
}

bool Cupti::Forked() const {
  return (started_in_ != 0 && started_in_ != getpid()) ||
         ParentWasInitialised();
}

void Cupti::CheckAlive(const std::string& name) const {
  if (Forked()) Violation(name + " was called in a forked child");
  if (IsTornDown()) Violation(name + " was called after CUDA's exit handler");
  if (Now() > dead_since) Violation(name + " was called after a fatal error");
  if (GetEnvInt("NVSIM_DRIVER_VERSION", 1) == 0) {
    Violation(name + " needs a driver");
  }
}

bool Cupti::Use(FunctionSet set) {
  FunctionSet used = FunctionSet::kNeither;
  return function_set_.compare_exchange_strong(used, set) || used == set;
}

CUptiResult Cupti::Subscribe(CUpti_SubscriberHandle* handle,
                             CUpti_CallbackFunc callback, bool allows_others) {
  CheckAlive("cuptiSubscribe");
  const bool first = !IsSubscribed();
  auto* const client =
      std::find_if(clients.begin(), clients.end(),
                   [](const Client& one) { return one.callback == nullptr; });
  const CUptiResult result =
      first || (allows_others && allows_others_ && client != clients.end())
          ? InjectFault("cuptiSubscribe")
          : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  // If another tool holds the subscription, that tool may go on calling CUPTI.
  subscribe_failed = result != CUPTI_SUCCESS && first;
  if (result != CUPTI_SUCCESS) return result;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(client);
  client->callback = callback;
  started_in_ = getpid();
  if (first) {
    allows_others_ = allows_others;
    ++sessions_;
    RestartCorrelationIds();
  }
  SetTracer(this);
  return CUPTI_SUCCESS;
}

CUptiResult Cupti::Unsubscribe(Client& client) {
  CheckCall("cuptiUnsubscribe");
  // A tool must disable its activity kinds before it unsubscribes. After a
  // graph capture, the kinds RUNTIME and DRIVER may stay enabled, because
  // disabling them makes CUPTI omit the records of the graph's nodes; see
  // GraphQuirks in record.h. With the _v2 functions, unsubscribing disables
  // them anyway. Kinds may also stay enabled for a tool that never subscribed.
  const bool v2 = function_set_ == FunctionSet::kV2;
  for (size_t kind = 0; kind < client.enabled.size(); ++kind) {
    if (!client.enabled.at(kind) || has_unsubscribed_tool) continue;
    if (!IsCall(static_cast<Kind>(kind)) || !HasCapturedGraph()) {
      Violation("a kind was left enabled at cuptiUnsubscribe");
    }
    if (v2) client.Disable(static_cast<CUpti_ActivityKind>(kind));
  }
  if (CountersAreEnabled(0)) {
    Violation("a counter was left enabled at cuptiUnsubscribe");
  }
  const std::scoped_lock lock(client.mutex);
  client.callback = nullptr;
  client.callbacks.clear();
  return CUPTI_SUCCESS;
}

bool Cupti::IsEnabled(Kind kind) {
  return !Forked() && std::any_of(clients.begin(), clients.end(),
                                  [kind](const Client& client) {
                                    return client.IsEnabled(kind);
                                  });
}

void Cupti::Add(const Record& record) {
  // A test can name a kind that may be enabled but is never delivered.
  if (static_cast<int64_t>(record.kind) == GetEnvInt("NVSIM_SILENT_KIND", 0)) {
    return;
  }
  const auto tid = static_cast<uint32_t>(gettid());
  for (Client& client : clients) {
    // A record can race with the disabling of its kind. If no client has the
    // kind enabled any more, the first client gets the record anyway.
    const bool raced = &client == clients.data() && !IsEnabled(record.kind);
    if (!raced && !client.Wants(record)) continue;
    const bool system_ids = client.attributes[kThreadIdType] ==
                            CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    client.buffers.Add(record,
                       system_ids ? tid : static_cast<uint32_t>(pthread_self()),
                       client.attributes[kPerThreadBuffers] != 0 ? tid : 0);
  }
}

void Cupti::Notify(int domain, CUpti_CallbackId id, const void* data) {
  if (Forked()) return;
  for (Client& client : clients) {
    std::unique_lock lock(client.mutex);
    const CUpti_CallbackFunc tool = client.callback;
    if (tool == nullptr || !client.callbacks.contains({domain, id})) continue;
    lock.unlock();
    InsideCallback() = true;
    may_flush = domain == CUPTI_CB_DOMAIN_RUNTIME_API ||
                domain == CUPTI_CB_DOMAIN_DRIVER_API;
    tool(nullptr, static_cast<CUpti_CallbackDomain>(domain), id, data);
    may_flush = true;
    InsideCallback() = false;
  }
}

void Cupti::OnApiCall(const Record& call, bool entering, const char* kernel) {
  if (Forked()) return;
  const std::string name = call.name.value_or("");
  const cuLaunchKernel_params launch = {.hStream =
                                            Handle<CUstream>(call.stream)};
  CUresult result = CUDA_SUCCESS;
  const CUpti_CallbackData data = {
      .callbackSite = entering ? CUPTI_API_ENTER : CUPTI_API_EXIT,
      .functionName = name.c_str(),
      .functionParams = kernel == nullptr ? nullptr : &launch,
      .functionReturnValue = entering ? nullptr : &result,
      .symbolName = kernel,
      .context = Handle<CUcontext>(call.context),
      .correlationId = call.correlation};
  Notify(name.starts_with("cuda") ? CUPTI_CB_DOMAIN_RUNTIME_API
                                  : CUPTI_CB_DOMAIN_DRIVER_API,
         CallId(name), &data);
}

bool Cupti::OnKernel(const Record& kernel, bool captured) {
  return !Forked() && CountKernel(kernel, captured);
}

void Cupti::OnGraphNode(uint64_t node, uint64_t original) {
  // A node's handle is its id.
  CUpti_GraphData graph = {
      .node = std::bit_cast<CUgraphNode>(node),
      .originalNode = std::bit_cast<CUgraphNode>(original)};
  const CUpti_ResourceData data = {.resourceDescriptor = &graph};
  Notify(CUPTI_CB_DOMAIN_RESOURCE,
         original == 0 ? CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED
                       : CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
         &data);
}

void Cupti::OnModuleLoaded(std::string_view cubin) {
  RegisterCubin(cubin);
  // The cubin is valid only during the callback, so the copy is overwritten
  // afterwards.
  std::string copy(cubin);
  CUpti_ModuleResourceData loaded = {1, copy.size(), copy.data()};
  const CUpti_ResourceData data = {.resourceDescriptor = &loaded};
  Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
  copy.assign(copy.size(), '!');
}

void Cupti::OnContextEnding(uint32_t context) {
  const CUpti_ResourceData data = {.context = Handle<CUcontext>(context)};
  Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
         &data);
  if (CountersAreEnabled(context)) Violation("counters outlived their context");
}

void Cupti::OnInitialised() {
  Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,
         nullptr);
}

void Cupti::OnContextCreated() {
  Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
         nullptr);
}

void Cupti::OnDeviceReset() {
  for (Client& client : clients) client.buffers.LoseRecords();
}

Tracer::GraphQuirks Cupti::Quirks() {
  // CUPTI before 13.1 update 1 gives graph nodes stale correlation ids from a
  // process's second subscription on.
  return {.traced_whole = has_traced_whole_graphs,
          .stale_ids = CUPTI_API_VERSION < 130101 && sessions_ > 1,
          .calls_enabled = IsEnabled(Kind::kRuntime),
          .times_calls_were_disabled = times_calls_were_disabled};
}

bool Cupti::IsSubscribed() {
  return std::any_of(clients.begin(), clients.end(), [](const Client& client) {
    return client.callback != nullptr;
  });
}

bool Cupti::RecordsCall(const std::string& name) {
  return clients[0].Wants(
      {.kind = name.starts_with("cuda") ? Kind::kRuntime : Kind::kDriver,
       .name = name});
}

uint32_t Cupti::Attribute(uint32_t attribute) {
  return clients[0].attributes.at(attribute);
}

void Cupti::ReplayRawBuffers(const std::string& path) {
  for (const std::vector<uint8_t>& buffer : LoadRawBuffers(path)) {
    clients[0].buffers.DeliverRaw(buffer);
  }
}

void Cupti::FailFatally(const char* message) {
  const struct {
    CUptiResult result;
    const char* message;
  } notice = {CUPTI_ERROR_UNKNOWN, message};
  Notify(kStateDomain, kFatalError, &notice);
  for (Client& client : clients) {
    for (auto& kind : client.enabled) kind = false;
    client.buffers.Abandon();
  }
  // Calls count as violations only 20 ms from now, because another thread of
  // the tool may have begun one before it could learn of the error.
  dead_since = Now() + 20'000'000;
}

}  // namespace nvsim

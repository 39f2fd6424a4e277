// The entry points of the simulated libcupti for the callback and activity
// APIs. Each one checks that the caller follows CUPTI's rules and then updates
// the state in cupti_state.h.
//
// cuptiFinalize and the timestamp callback are left out on purpose, because
// gpuprof must not use them.
//
// The "tool" is the profiler under test, and a Client holds the state of one
// tool. V1 is the original set of activity functions, and V2 the set with the
// suffix _v2. CheckCall checks that a call is allowed now, and returns the
// error that a test has injected for it. Violation prints the broken rule and
// ends the process.
//
// CUPTI_API_VERSION is 18 for CUDA 12.1, 23 for 12.5, 26 for 12.8 and 27 for
// 12.9. From CUDA 13 on it has the form 130300 for 13.3.
#include <cupti.h>

#include <cstring>
#include <thread>

#include "sim/cupti_counters.h"
#include "sim/cupti_layout.h"
#include "sim/cupti_state.h"

using nvsim::CheckCall;
using nvsim::Client;
using nvsim::FunctionSet;
using nvsim::Violation;

namespace {

nvsim::Cupti& cupti = nvsim::Cupti::Get();

Client& ClientOf(CUpti_SubscriberHandle handle) {
  if (handle == nullptr) Violation("a subscriber handle is null");
  return *reinterpret_cast<Client*>(handle);
}

// Runs `action` on the first client, unless the process has already used the V2
// functions.
template <typename Action>
CUptiResult WithV1Client(Action action) {
  return cupti.Use(FunctionSet::kV1) ? action(cupti.clients[0])
                                     : CUPTI_ERROR_NOT_COMPATIBLE;
}

// Stores a CUpti_ActivityAttribute. The thread id type and per-thread buffers
// must not change once the buffer callbacks are registered.
CUptiResult SetAttribute(Client& client, uint32_t attribute, const size_t* size,
                         const void* value) {
  const CUptiResult result = CheckCall("cuptiActivitySetAttribute");
  const bool is_id_type = attribute == nvsim::kThreadIdType;
  if (*size != (is_id_type ? sizeof(uint32_t) : sizeof(uint8_t))) {
    Violation("an attribute of the wrong size");
  }
  uint32_t number = 0;
  std::memcpy(&number, value, *size);
  const bool must_come_first =
      is_id_type || attribute == nvsim::kPerThreadBuffers;
  if (must_come_first && client.buffers.registered() &&
      number != client.attributes.at(attribute)) {
    Violation("an attribute was changed too late");
  }
  if (result == CUPTI_SUCCESS) client.attributes.at(attribute) = number;
  return result;
}

CUptiResult TakeDropped(Client& client, size_t* dropped) {
  *dropped = client.buffers.TakeDropped();
  return CheckCall("cuptiActivityGetNumDroppedRecords");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

// The functions that V1 and V2 tools share.

CUptiResult cuptiGetVersion(uint32_t* version) {
  cupti.CheckAlive(__func__);
  *version = nvsim::GetEnvInt("NVSIM_CUPTI_VERSION", CUPTI_API_VERSION);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id,
                                 const char** name) {
  *name = nvsim::CallName(domain, id);
  if (*name == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  cupti.CheckAlive(__func__);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  return cupti.Unsubscribe(ClientOf(subscriber));
}

CUptiResult cuptiEnableCallback(uint32_t enable,
                                CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (static_cast<int>(domain) >= CUPTI_CB_DOMAIN_SIZE) {
    Violation("a callback domain that this CUPTI does not have");
  }
  CheckCall(__func__);
  Client& client = ClientOf(subscriber);
  const std::scoped_lock lock(client.mutex);
  if (enable != 0) {
    client.callbacks.insert({domain, id});
  } else {
    client.callbacks.erase({domain, id});
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  *id = reinterpret_cast<uintptr_t>(node);
  return CheckCall(__func__);
}

CUptiResult cuptiGetStreamIdEx(CUcontext /*context*/, CUstream stream,
                               uint8_t /*per_thread*/, uint32_t* id) {
  *id = reinterpret_cast<uintptr_t>(stream);
  return CheckCall(__func__);
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* /*configs*/, uint32_t /*count*/) {
  if (!nvsim::IsInitialised()) {
    Violation("unified memory was configured before cuInit");
  }
  const CUptiResult result = CheckCall(__func__);
  cupti.counters_configured = result == CUPTI_SUCCESS;
  return result;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  using Flush = nvsim::Buffers::Flush;
  const CUptiResult result = CheckCall(__func__);
  if (nvsim::Buffers::InsideBufferCallback() || !nvsim::Cupti::may_flush) {
    Violation(
        "cuptiActivityFlushAll was called from a callback that forbids it");
  }
  if (result != CUPTI_SUCCESS) return result;
  // Completes the buffers on a thread other than the caller's.
  std::thread([flag] {
    for (Client& client : cupti.clients) {
      client.buffers.Deliver(flag == 0 ? Flush::kFinished : Flush::kForced);
    }
  }).join();
  return CUPTI_SUCCESS;
}

// The V1 functions, which support a single subscriber.

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber,
                           CUpti_CallbackFunc callback, void* /*user_data*/) {
  return cupti.Subscribe(subscriber, callback, /*allows_others=*/false);
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  return WithV1Client([&](Client&) { return nvsim::Timestamp(timestamp); });
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType* type) {
  *type = static_cast<CUpti_ActivityThreadIdType>(
      cupti.Attribute(nvsim::kThreadIdType));
  return CheckCall(__func__);
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  return WithV1Client([type](Client& client) {
    const size_t size = sizeof(type);
    // SetAttribute reports a violation if the type changes after buffer
    // callbacks were registered. That rule does not apply to callbacks that
    // torch.profiler left registered without a subscription, so in that case
    // the value is stored first, and SetAttribute sees no change.
    if (cupti.has_unsubscribed_tool) {
      client.attributes[nvsim::kThreadIdType] = type;
    }
    return SetAttribute(client, nvsim::kThreadIdType, &size, &type);
  });
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute,
                                      size_t* size, void* value) {
  if (static_cast<uint32_t>(attribute) != nvsim::kZeroedBuffers) {
    Violation("an attribute that is not simulated");
  }
  return WithV1Client([&](Client& client) {
    return SetAttribute(client, attribute, size, value);
  });
}

CUptiResult cuptiActivityRegisterCallbacks(
    CUpti_BuffersCallbackRequestFunc request,
    CUpti_BuffersCallbackCompleteFunc complete) {
  return WithV1Client([&](Client& client) {
    // PyTorch 2.16's torch.profiler registers its callbacks without
    // subscribing.
    if (nvsim::GetEnvInt("NVSIM_UNSUBSCRIBED_TOOL", 0) != 0) {
      cupti.has_unsubscribed_tool = true;
      nvsim::SetTracer(&cupti);
    }
    const CUptiResult result = CheckCall("cuptiActivityRegisterCallbacks");
    if (result != CUPTI_SUCCESS) return result;
    client.buffers.Register(
        request, [complete](uint8_t* data, size_t size, size_t filled) {
          complete(nullptr, 0, data, size, filled);
        });
    return result;
  });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return WithV1Client([kind](Client& client) { return client.Enable(kind); });
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  return WithV1Client(
      [kind](Client& client) { return client.EnableAndDump(kind); });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return WithV1Client([kind](Client& client) { return client.Disable(kind); });
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/,
                                              uint32_t /*stream*/,
                                              size_t* dropped) {
  return WithV1Client(
      [&](Client& client) { return TakeDropped(client, dropped); });
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size,
                                       CUpti_Activity** record) {
  return WithV1Client(
      [&](Client&) { return nvsim::NextRecord(buffer, size, record); });
}

#if CUPTI_API_VERSION >= 23
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
  return WithV1Client([&](Client& client) {
    return client.SetApiEnabled(nvsim::Kind::kRuntime, id, enable != 0);
  });
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
  return WithV1Client([&](Client& client) {
    return client.SetApiEnabled(nvsim::Kind::kDriver, id, enable != 0);
  });
}
#endif

#if CUPTI_API_VERSION >= 26
CUptiResult cuptiActivityEnableAllSyncRecords(uint8_t enable) {
  const size_t size = sizeof(enable);
  return WithV1Client([&](Client& client) {
    return SetAttribute(client, nvsim::kAllSyncRecords, &size, &enable);
  });
}
#endif

// The V2 functions of CUDA 13.3, which take a subscriber handle so that several
// tools can record at once.

#if CUPTI_API_VERSION >= 130300
namespace {

// Runs `action` on the subscriber's client, unless the process has already used
// the V1 functions.
template <typename Action>
CUptiResult WithV2Client(CUpti_SubscriberHandle subscriber, Action action) {
  Client& client = ClientOf(subscriber);
  if (client.callback == nullptr) Violation("a subscriber handle is stale");
  return cupti.Use(FunctionSet::kV2) ? action(client)
                                     : CUPTI_ERROR_NOT_COMPATIBLE;
}

}  // namespace

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* subscriber,
                              CUpti_CallbackFunc callback, void* /*user_data*/,
                              CUpti_SubscriberParams* params) {
  if (params->structSize != CUpti_SubscriberParams_STRUCT_SIZE) {
    Violation("CUpti_SubscriberParams has the wrong size");
  }
  return cupti.Subscribe(subscriber, callback,
                         params->allowMultipleSubscribers != 0);
}

CUptiResult cuptiGetTimestamp_v2(CUpti_SubscriberHandle subscriber,
                                 uint64_t* timestamp) {
  return WithV2Client(subscriber,
                      [&](Client&) { return nvsim::Timestamp(timestamp); });
}

CUptiResult cuptiActivitySetAttribute_v2(CUpti_SubscriberHandle subscriber,
                                         CUpti_ActivityAttribute attribute,
                                         size_t* size, void* value) {
  static_assert(CUPTI_ACTIVITY_ATTR_THREAD_ID_TYPE == nvsim::kThreadIdType);
  static_assert(CUPTI_ACTIVITY_ATTR_ENABLE_ALL_SYNC_RECORDS ==
                nvsim::kAllSyncRecords);
  return WithV2Client(subscriber, [&](Client& client) {
    return SetAttribute(client, attribute, size, value);
  });
}

CUptiResult cuptiActivityRegisterCallbacks_v2(
    CUpti_SubscriberHandle subscriber,
    CUpti_BuffersCallbackRequestFunc_v2 request,
    CUpti_BuffersCallbackCompleteFunc_v2 complete) {
  return WithV2Client(subscriber, [&](Client& client) {
    const CUptiResult result = CheckCall("cuptiActivityRegisterCallbacks");
    if (result != CUPTI_SUCCESS) return result;
    client.buffers.Register(
        [request](uint8_t** data, size_t* size, size_t* max_records) {
          request(data, size, max_records, nullptr);
        },
        [complete](uint8_t* data, size_t size, size_t filled) {
          complete(data, size, filled, nullptr);
        });
    return result;
  });
}

CUptiResult cuptiActivityEnable_v2(CUpti_SubscriberHandle subscriber,
                                   CUpti_ActivityKind kind,
                                   CUpti_ActivityConfig* /*config*/) {
  return WithV2Client(subscriber,
                      [kind](Client& client) { return client.Enable(kind); });
}

CUptiResult cuptiActivityEnableAndDump_v2(CUpti_SubscriberHandle subscriber,
                                          CUpti_ActivityKind kind,
                                          CUpti_ActivityConfig* /*config*/) {
  return WithV2Client(subscriber, [kind](Client& client) {
    return client.EnableAndDump(kind);
  });
}

CUptiResult cuptiActivityDisable_v2(CUpti_SubscriberHandle subscriber,
                                    CUpti_ActivityKind kind,
                                    CUpti_ActivityConfig* /*config*/) {
  return WithV2Client(subscriber,
                      [kind](Client& client) { return client.Disable(kind); });
}

CUptiResult cuptiActivityEnableRuntimeApi_v2(CUpti_SubscriberHandle subscriber,
                                             CUpti_CallbackId id,
                                             uint8_t enable) {
  return WithV2Client(subscriber, [&](Client& client) {
    return client.SetApiEnabled(nvsim::Kind::kRuntime, id, enable != 0);
  });
}

CUptiResult cuptiActivityEnableDriverApi_v2(CUpti_SubscriberHandle subscriber,
                                            CUpti_CallbackId id,
                                            uint8_t enable) {
  return WithV2Client(subscriber, [&](Client& client) {
    return client.SetApiEnabled(nvsim::Kind::kDriver, id, enable != 0);
  });
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(
    CUpti_SubscriberHandle subscriber, CUcontext /*context*/,
    uint32_t /*stream*/, size_t* dropped) {
  return WithV2Client(
      subscriber, [&](Client& client) { return TakeDropped(client, dropped); });
}

CUptiResult cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle subscriber,
                                          uint8_t* buffer, size_t size,
                                          CUpti_Activity** record) {
  return WithV2Client(subscriber, [&](Client&) {
    return nvsim::NextRecord(buffer, size, record);
  });
}
#endif
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

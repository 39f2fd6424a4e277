// The simulated libcupti's functions. It lacks cuptiFinalize and the timestamp
// callback, which gpuprof must not use.
#include <cupti.h>

#include <cstring>
#include <thread>

#include "sim/cupti_counters.h"
#include "sim/cupti_layout.h"
#include "sim/cupti_state.h"

using nvsim::Client;
using nvsim::Enter;
using nvsim::FunctionSet;
using nvsim::Violation;

namespace {

nvsim::Cupti& cupti = nvsim::Cupti::Get();

Client& ClientOf(CUpti_SubscriberHandle handle) {
  if (handle == nullptr) Violation("a subscriber handle is null");
  return *reinterpret_cast<Client*>(handle);
}

template <typename Action>
CUptiResult InV1(Action action) {
  return cupti.Use(FunctionSet::kV1) ? action(cupti.clients[0])
                                     : CUPTI_ERROR_NOT_COMPATIBLE;
}

CUptiResult SetAttribute(Client& client, uint32_t attribute, const size_t* size,
                         const void* value) {
  const CUptiResult result = Enter("cuptiActivitySetAttribute");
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
  return Enter("cuptiActivityGetNumDroppedRecords");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

// The functions that both sets share.

CUptiResult cuptiGetVersion(uint32_t* version) {
  cupti.CheckAlive(__func__);
  *version = nvsim::Setting("NVSIM_CUPTI_VERSION", CUPTI_API_VERSION);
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
  Enter(__func__);
  Client& client = ClientOf(subscriber);
  const std::scoped_lock lock(client.mutex);
  if (enable != 0) {
    client.callbacks.insert({domain, id});
  } else {
    client.callbacks.erase({domain, id});
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext /*context*/, CUstream stream,
                               uint8_t /*per_thread*/, uint32_t* id) {
  *id = reinterpret_cast<uintptr_t>(stream);
  return Enter(__func__);
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(
    CUpti_ActivityUnifiedMemoryCounterConfig* /*configs*/, uint32_t /*count*/) {
  if (!nvsim::IsInitialised()) {
    Violation("unified memory was configured before cuInit");
  }
  const CUptiResult result = Enter(__func__);
  cupti.counters_configured = result == CUPTI_SUCCESS;
  return result;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  using Flush = nvsim::Buffers::Flush;
  const CUptiResult result = Enter(__func__);
  if (nvsim::Buffers::InsideBufferCallback() || !nvsim::Cupti::may_flush) {
    Violation(
        "cuptiActivityFlushAll was called from a callback that forbids it");
  }
  if (result != CUPTI_SUCCESS) return result;
  std::thread([flag] {
    for (Client& client : cupti.clients) {
      client.buffers.Deliver(flag == 0 ? Flush::kFinished : Flush::kForced);
    }
  }).join();
  return CUPTI_SUCCESS;
}

// V1.

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber,
                           CUpti_CallbackFunc callback, void* /*user_data*/) {
  return cupti.Subscribe(subscriber, callback, /*allows_others=*/false);
}

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  return InV1([&](Client&) { return nvsim::Timestamp(timestamp); });
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType* type) {
  *type = static_cast<CUpti_ActivityThreadIdType>(
      cupti.Attribute(nvsim::kThreadIdType));
  return Enter(__func__);
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  return InV1([type](Client& client) {
    const size_t size = sizeof(type);
    // What torch.profiler has left behind does not count as too late.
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
  return InV1([&](Client& client) {
    return SetAttribute(client, attribute, size, value);
  });
}

CUptiResult cuptiActivityRegisterCallbacks(
    CUpti_BuffersCallbackRequestFunc request,
    CUpti_BuffersCallbackCompleteFunc complete) {
  return InV1([&](Client& client) {
    // The torch.profiler of PyTorch 2.16 does this without subscribing.
    if (nvsim::Setting("NVSIM_UNSUBSCRIBED_TOOL", 0) != 0) {
      cupti.has_unsubscribed_tool = true;
      nvsim::SetTracer(&cupti);
    }
    const CUptiResult result = Enter("cuptiActivityRegisterCallbacks");
    if (result != CUPTI_SUCCESS) return result;
    client.buffers.Register(
        request, [complete](uint8_t* data, size_t size, size_t filled) {
          complete(nullptr, 0, data, size, filled);
        });
    return result;
  });
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return InV1([kind](Client& client) { return client.Enable(kind); });
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
  return InV1([kind](Client& client) { return client.EnableAndDump(kind); });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  return InV1([kind](Client& client) { return client.Disable(kind); });
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/,
                                              uint32_t /*stream*/,
                                              size_t* dropped) {
  return InV1([&](Client& client) { return TakeDropped(client, dropped); });
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size,
                                       CUpti_Activity** record) {
  return InV1([&](Client&) { return nvsim::NextRecord(buffer, size, record); });
}

#if CUPTI_API_VERSION >= 23
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable) {
  return InV1([&](Client& client) {
    return client.ChooseCall(nvsim::Kind::kRuntime, id, enable != 0);
  });
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable) {
  return InV1([&](Client& client) {
    return client.ChooseCall(nvsim::Kind::kDriver, id, enable != 0);
  });
}
#endif

#if CUPTI_API_VERSION >= 26
CUptiResult cuptiActivityEnableAllSyncRecords(uint8_t enable) {
  const size_t size = sizeof(enable);
  return InV1([&](Client& client) {
    return SetAttribute(client, nvsim::kAllSyncRecords, &size, &enable);
  });
}
#endif

// V2.

#if CUPTI_API_VERSION >= 130300
namespace {

template <typename Action>
CUptiResult InV2(CUpti_SubscriberHandle subscriber, Action action) {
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
  return InV2(subscriber, [&](Client&) { return nvsim::Timestamp(timestamp); });
}

CUptiResult cuptiActivitySetAttribute_v2(CUpti_SubscriberHandle subscriber,
                                         CUpti_ActivityAttribute attribute,
                                         size_t* size, void* value) {
  static_assert(CUPTI_ACTIVITY_ATTR_THREAD_ID_TYPE == nvsim::kThreadIdType);
  static_assert(CUPTI_ACTIVITY_ATTR_ENABLE_ALL_SYNC_RECORDS ==
                nvsim::kAllSyncRecords);
  return InV2(subscriber, [&](Client& client) {
    return SetAttribute(client, attribute, size, value);
  });
}

CUptiResult cuptiActivityRegisterCallbacks_v2(
    CUpti_SubscriberHandle subscriber,
    CUpti_BuffersCallbackRequestFunc_v2 request,
    CUpti_BuffersCallbackCompleteFunc_v2 complete) {
  return InV2(subscriber, [&](Client& client) {
    const CUptiResult result = Enter("cuptiActivityRegisterCallbacks");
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
  return InV2(subscriber,
              [kind](Client& client) { return client.Enable(kind); });
}

CUptiResult cuptiActivityEnableAndDump_v2(CUpti_SubscriberHandle subscriber,
                                          CUpti_ActivityKind kind,
                                          CUpti_ActivityConfig* /*config*/) {
  return InV2(subscriber,
              [kind](Client& client) { return client.EnableAndDump(kind); });
}

CUptiResult cuptiActivityDisable_v2(CUpti_SubscriberHandle subscriber,
                                    CUpti_ActivityKind kind,
                                    CUpti_ActivityConfig* /*config*/) {
  return InV2(subscriber,
              [kind](Client& client) { return client.Disable(kind); });
}

CUptiResult cuptiActivityEnableRuntimeApi_v2(CUpti_SubscriberHandle subscriber,
                                             CUpti_CallbackId id,
                                             uint8_t enable) {
  return InV2(subscriber, [&](Client& client) {
    return client.ChooseCall(nvsim::Kind::kRuntime, id, enable != 0);
  });
}

CUptiResult cuptiActivityEnableDriverApi_v2(CUpti_SubscriberHandle subscriber,
                                            CUpti_CallbackId id,
                                            uint8_t enable) {
  return InV2(subscriber, [&](Client& client) {
    return client.ChooseCall(nvsim::Kind::kDriver, id, enable != 0);
  });
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(
    CUpti_SubscriberHandle subscriber, CUcontext /*context*/,
    uint32_t /*stream*/, size_t* dropped) {
  return InV2(subscriber,
              [&](Client& client) { return TakeDropped(client, dropped); });
}

CUptiResult cuptiActivityGetNextRecord_v2(CUpti_SubscriberHandle subscriber,
                                          uint8_t* buffer, size_t size,
                                          CUpti_Activity** record) {
  return InV2(subscriber,
              [&](Client&) { return nvsim::NextRecord(buffer, size, record); });
}
#endif
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

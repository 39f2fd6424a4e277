// The table of CUPTI and driver functions that gpuprof calls to record GPU
// activity. They are looked up at run time, so gpuprof does not link against
// CUDA. counters/counter_api.h has the functions for hardware counters.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_API_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_API_H_

#include <cupti_activity.h>

#include <array>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "record/sources/cupti/libraries.h"

namespace gpuprof::cupti {

// CUPTI's _v2 functions, which let several tools subscribe at once. They were
// added in CUDA 13.3, and are declared here so that gpuprof also builds with
// older headers.
struct V2Api {
  struct SubscriberParams {
    size_t struct_size = 0;
    const char* name = nullptr;
    char* old_name = nullptr;
    size_t old_name_size = 0;
    uint8_t allow_multiple_subscribers = 0;
    std::array<uint8_t, 7> padding = {};
  };
  using Handle = CUpti_SubscriberHandle;
  using OnRequest = void (*)(uint8_t** data, size_t* size, size_t* max_records,
                             void* info);
  using OnComplete = void (*)(uint8_t* data, size_t size, size_t filled,
                              void* info);
  using SetKind = CUptiResult (*)(Handle, CUpti_ActivityKind, void* config);
  using SetCall = CUptiResult (*)(Handle, CUpti_CallbackId, uint8_t);

  CUptiResult (*subscribe)(Handle*, CUpti_CallbackFunc, void*,
                           SubscriberParams*) = nullptr;
  CUptiResult (*register_buffers)(Handle, OnRequest, OnComplete) = nullptr;
  SetKind enable = nullptr;
  SetKind enable_and_dump = nullptr;
  SetKind disable = nullptr;
  SetCall enable_runtime_call = nullptr;
  SetCall enable_driver_call = nullptr;
  CUptiResult (*next_record)(Handle, uint8_t*, size_t,
                             CUpti_Activity**) = nullptr;
  CUptiResult (*dropped_records)(Handle, CUcontext, uint32_t,
                                 size_t*) = nullptr;
  CUptiResult (*set_attribute)(Handle, uint32_t, size_t*, void*) = nullptr;
  CUptiResult (*timestamp)(Handle, uint64_t*) = nullptr;
};

// Obtain this from LoadApi.
struct Api {
  // The loaded CUPTI. Its version, not that of the headers, determines the
  // layout of records.
  Library library;

  decltype(&cuCtxGetCurrent) current_context = nullptr;

  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
  decltype(&cuptiGetTimestamp) timestamp = nullptr;
  decltype(&cuptiSetThreadIdType) set_thread_id_type = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flush_all = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;
  decltype(&cuptiGetThreadIdType) get_thread_id_type = nullptr;
  decltype(&cuptiGetStreamIdEx) stream_id = nullptr;
  decltype(&cuptiActivitySetAttribute) set_attribute = nullptr;
  decltype(&cuptiActivityConfigureUnifiedMemoryCounter)
      configure_unified_memory = nullptr;

  // These five are null if the loaded CUPTI is too old to have them.
  decltype(&cuptiGetGraphNodeId) graph_node_id = nullptr;
  decltype(&cuptiActivityEnableAndDump) enable_and_dump = nullptr;
  CUptiResult (*enable_runtime_call)(CUpti_CallbackId, uint8_t) = nullptr;
  CUptiResult (*enable_driver_call)(CUpti_CallbackId, uint8_t) = nullptr;
  CUptiResult (*enable_all_sync_records)(uint8_t) = nullptr;
  bool has_v2 = false;  // Both the library and the driver must support it.
  V2Api v2;
};

// Loads the driver and CUPTI on the first successful call. `cupti_path` may be
// empty; see LoadCupti. The table is never freed. Not thread-safe.
absl::StatusOr<const Api*> LoadApi(const std::string& cupti_path);

// Returns `name`, or a placeholder if CUPTI reported the kernel without a name.
inline const char* KernelName(const char* name) {
  return name == nullptr ? "(unnamed kernel)" : name;
}

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_API_H_

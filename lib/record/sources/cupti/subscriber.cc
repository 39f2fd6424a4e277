// Subscribes to CUPTI, and forwards each call to one of its two sets of
// functions: the original ones (V1), or the _v2 ones (V2), which let several
// tools record at once. A process cannot mix the two, so the choice is final
// once the buffer callbacks are registered.
#include "record/sources/cupti/subscriber.h"

#include "absl/strings/match.h"
#include "common/os/loaded_objects.h"
#include "record/sources/cupti/callbacks.h"
#include "record/sources/cupti/counters.h"

namespace gpuprof::cupti {
namespace {

// Values of CUpti_ActivityAttribute that older headers do not all declare.
constexpr uint32_t kZeroedBuffersAttribute = 5;
constexpr uint32_t kAllSyncRecordsAttribute = 16;
constexpr uint32_t kThreadIdTypeAttribute = 21;

// torch.profiler uses the V1 functions. After any use of V2, it would get no
// GPU records for the rest of the process.
bool IsPyTorchLoaded() {
  return common::FindLoadedObject([](const common::LoadedObject& object) {
           return absl::StartsWith(object.FileName(), "libtorch");
         })
      .has_value();
}

// V2 is avoided for the option graphs=whole (one record per launch of a CUDA
// graph, instead of one per node), which would also apply to the other
// subscribers, and for hardware counters, which only one tool can use at a
// time.
bool PrefersV2(const Options& options) {
  return options.graphs == Graphs::kNodes &&
         CounterSourceName(options) == nullptr && !IsPyTorchLoaded();
}

}  // namespace

CUptiResult Subscriber::Subscribe(bool v2) {
  CUpti_SubscriberHandle handle = nullptr;
  V2Api::SubscriberParams params = {.struct_size = sizeof(params),
                                    .name = "gpuprof",
                                    .allow_multiple_subscribers = 1};
  const CUptiResult result =
      v2 ? api_.v2.subscribe(&handle, OnEvent, nullptr, &params)
         : api_.subscribe(&handle, OnEvent, nullptr);
  if (result != CUPTI_SUCCESS) return result;
  handle_ = handle;
  uses_v2_ = v2;
  return result;
}

CUptiResult Subscriber::Acquire(const Options& options) {
  if (users_ == 0) {
    // Until buffers have been registered, the choice of V1 or V2 is open. So
    // try the preferred set of functions and then the other, which another tool
    // may have forced on the process.
    const bool has_choice = api_.has_v2 && !has_registered_;
    const bool v2 = has_choice ? PrefersV2(options) : uses_v2();
    CUptiResult result = Subscribe(v2);
    if (result != CUPTI_SUCCESS && has_choice) result = Subscribe(!v2);
    if (result != CUPTI_SUCCESS) return result;
    ++subscribe_count_;
  }
  ++users_;
  return CUPTI_SUCCESS;
}

void Subscriber::Release() {
  if (--users_ > 0) return;
  if (auto* handle = handle_.exchange(nullptr)) api_.unsubscribe(handle);
}

template <typename Value>
CUptiResult Subscriber::SetAttribute(uint32_t attribute, Value value) const {
  size_t size = sizeof(value);
  return uses_v2_ ? api_.v2.set_attribute(handle_, attribute, &size, &value)
                  : api_.set_attribute(
                        static_cast<CUpti_ActivityAttribute>(attribute), &size,
                        &value);
}

CUptiResult Subscriber::ConfigureAndRegister() const {
  // API calls are matched to the program's scopes (named blocks of code) by the
  // Linux thread id (gettid).
  constexpr auto kSystemIds = CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  CUptiResult result = CUPTI_SUCCESS;
  if (uses_v2_) {
    result = SetAttribute(kThreadIdTypeAttribute, kSystemIds);
  } else {
    CUpti_ActivityThreadIdType type = CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT;
    api_.get_thread_id_type(&type);
    if (type != kSystemIds) result = api_.set_thread_id_type(kSystemIds);
  }
  if (result != CUPTI_SUCCESS) return result;
  if (!uses_v2_) {
    return api_.register_buffers(
        OnBufferRequested,
        [](CUcontext, uint32_t, uint8_t* data, size_t size, size_t filled) {
          OnBufferCompleted(data, size, filled);
        });
  }
  return api_.v2.register_buffers(
      handle_,
      [](uint8_t** data, size_t* size, size_t* max_records, void*) {
        OnBufferRequested(data, size, max_records);
      },
      [](uint8_t* data, size_t size, size_t filled, void*) {
        OnBufferCompleted(data, size, filled);
      });
}

CUptiResult Subscriber::RegisterBuffers() {
  CUptiResult result = ConfigureAndRegister();
  // This error means that an earlier tool chose the other set of functions, so
  // retry with that set.
  if (result == CUPTI_ERROR_NOT_COMPATIBLE && api_.has_v2 && !has_registered_ &&
      is_last_user()) {
    api_.unsubscribe(handle_.exchange(nullptr));
    result = Subscribe(!uses_v2_);
    if (result == CUPTI_SUCCESS) result = ConfigureAndRegister();
  }
  has_registered_ |= result == CUPTI_SUCCESS;
  return result;
}

void Subscriber::SetBuffersZeroed(bool zeroed) const {
  SetAttribute(kZeroedBuffersAttribute, static_cast<uint8_t>(zeroed));
}

CUptiResult Subscriber::EnableCallback(bool enable, CUpti_CallbackDomain domain,
                                       CUpti_CallbackId id) const {
  return api_.enable_callback(enable ? 1 : 0, handle_, domain, id);
}

CUptiResult Subscriber::Enable(CUpti_ActivityKind kind) const {
  return uses_v2_ ? api_.v2.enable(handle_, kind, nullptr) : api_.enable(kind);
}

CUptiResult Subscriber::EnableAndDump(CUpti_ActivityKind kind) const {
  CUptiResult result = CUPTI_ERROR_NOT_SUPPORTED;
  if (uses_v2_) {
    result = api_.v2.enable_and_dump(handle_, kind, nullptr);
  } else if (api_.enable_and_dump != nullptr) {
    result = api_.enable_and_dump(kind);
  }
  return result == CUPTI_SUCCESS ? result : Enable(kind);
}

CUptiResult Subscriber::Disable(CUpti_ActivityKind kind) const {
  return uses_v2_ ? api_.v2.disable(handle_, kind, nullptr)
                  : api_.disable(kind);
}

bool Subscriber::can_filter_calls() const {
  return api_.enable_runtime_call != nullptr &&
         api_.enable_driver_call != nullptr;
}

void Subscriber::SetCallEnabled(bool enabled, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) const {
  const bool driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
  const uint8_t enable = enabled ? 1 : 0;
  if (uses_v2_) {
    (driver ? api_.v2.enable_driver_call : api_.v2.enable_runtime_call)(
        handle_, id, enable);
  } else {
    (driver ? api_.enable_driver_call : api_.enable_runtime_call)(id, enable);
  }
}

void Subscriber::SkipFailedQueries() const {
  if (uses_v2_) {
    SetAttribute(kAllSyncRecordsAttribute, uint8_t{0});
  } else if (api_.enable_all_sync_records != nullptr) {
    api_.enable_all_sync_records(0);
  }
}

CUptiResult Subscriber::NextRecord(uint8_t* data, size_t size,
                                   CUpti_Activity** record) const {
  if (!uses_v2_) return api_.next_record(data, size, record);
  auto* const handle = handle_.load();
  return handle == nullptr ? CUPTI_ERROR_NOT_INITIALIZED
                           : api_.v2.next_record(handle, data, size, record);
}

size_t Subscriber::TakeDroppedRecords() const {
  size_t dropped = 0;
  const CUptiResult result =
      uses_v2_ ? api_.v2.dropped_records(handle_, nullptr, 0, &dropped)
               : api_.dropped_records(nullptr, 0, &dropped);
  return result == CUPTI_SUCCESS ? dropped : 0;
}

CUptiResult Subscriber::Timestamp(uint64_t* time) const {
  return uses_v2_ ? api_.v2.timestamp(handle_, time) : api_.timestamp(time);
}

}  // namespace gpuprof::cupti

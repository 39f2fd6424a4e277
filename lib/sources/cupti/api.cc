#include "sources/cupti/api.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "sources/cupti/libraries.h"

namespace gpuprof::cupti {
namespace {

constinit const Api* loaded_api = nullptr;
// The process that loaded this library, or CUPTI after it.
constinit pid_t owner = 0;

[[gnu::constructor]] void NoteOwner() { owner = getpid(); }

absl::StatusOr<Api> Resolve(const Library& driver, const Library& cupti) {
  Api api;
  api.version = cupti.version;
  api.library = cupti;
  absl::Status status;
  const auto need = [&](const char* name, auto*& function) {
    if (cupti.Find(name, function)) return;
    status.Update(
        absl::NotFoundError(absl::StrCat(cupti.path, " lacks ", name)));
  };
  need("cuptiSubscribe", api.subscribe);
  need("cuptiUnsubscribe", api.unsubscribe);
  need("cuptiEnableCallback", api.enable_callback);
  need("cuptiGetCallbackName", api.callback_name);
  need("cuptiGetTimestamp", api.timestamp);
  need("cuptiSetThreadIdType", api.set_thread_id_type);
  need("cuptiActivityRegisterCallbacks", api.register_buffers);
  need("cuptiActivityEnable", api.enable);
  need("cuptiActivityDisable", api.disable);
  need("cuptiActivityFlushAll", api.flush_all);
  need("cuptiActivityGetNextRecord", api.next_record);
  need("cuptiActivityGetNumDroppedRecords", api.dropped_records);
  if (!status.ok()) return status;
  driver.Find("cuCtxGetCurrent", api.current_context);
  cupti.Find("cuptiGetThreadIdType", api.get_thread_id_type);
  cupti.Find("cuptiGetStreamIdEx", api.stream_id);
  cupti.Find("cuptiActivityGetAttribute", api.get_attribute);
  cupti.Find("cuptiActivitySetAttribute", api.set_attribute);
  cupti.Find("cuptiActivityEnableAndDump", api.enable_and_dump);
  cupti.Find("cuptiActivityConfigureUnifiedMemoryCounter",
             api.configure_unified_memory);
  cupti.Find("cuptiActivityEnableRuntimeApi", api.enable_runtime_call);
  cupti.Find("cuptiActivityEnableDriverApi", api.enable_driver_call);
  return api;
}

absl::string_view Meaning(CUptiResult result) {
  switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return "another tool holds CUPTI, such as Nsight, cuda-gdb, "
             "compute-sanitizer or torch.profiler";
    case CUPTI_ERROR_NOT_INITIALIZED:
    case CUPTI_ERROR_UNKNOWN:
      return "CUPTI does not work with this driver, which may be too old for "
             "it or have no GPU";
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return "this user may not profile the GPU";
    case CUPTI_ERROR_HARDWARE_BUSY:
      return "another tool is profiling the GPU";
    case CUPTI_ERROR_OUT_OF_MEMORY:
      return "CUPTI is out of memory";
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED:
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_DEVICE:
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_ON_NON_P2P_DEVICES:
    case CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED_WITH_MPS:
    case CUPTI_ERROR_NOT_SUPPORTED:
      return "it is not supported on this system";
    default:
      return "CUPTI refused";
  }
}

}  // namespace

absl::StatusOr<const Api*> LoadApi(const std::string& cupti_path) {
  // CUPTI's threads do not survive a fork, and calls that wait for them hang.
  if (owner != getpid() && (loaded_api != nullptr || CuptiIsLoaded())) {
    return absl::FailedPreconditionError(
        "this process was forked from one that had loaded CUPTI");
  }
  if (loaded_api != nullptr) return loaded_api;
  // Some versions of CUPTI crash on their first call if there is no driver.
  const absl::StatusOr<Library> driver = LoadDriver();
  if (!driver.ok()) return driver.status();
  owner = getpid();
  const absl::StatusOr<Library> cupti = LoadCupti(*driver, cupti_path);
  if (!cupti.ok()) return cupti.status();
  const absl::StatusOr<Api> api = Resolve(*driver, *cupti);
  if (!api.ok()) return api.status();
  return loaded_api = new Api(*api);
}

std::string Explain(CUptiResult result) {
  return absl::StrCat(Meaning(result), " (CUPTI error ",
                      static_cast<int>(result), ")");
}

}  // namespace gpuprof::cupti

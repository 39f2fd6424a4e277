#include "record/sources/cupti/api.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/cupti/libraries.h"

namespace gpuprof::cupti {
namespace {

constinit const Api* loaded_api = nullptr;
constinit pid_t loaded_by = 0;
constinit pid_t program_pid = 0;  // Of the process that loaded gpuprof.

[[gnu::constructor]] void NoteProgramPid() { program_pid = getpid(); }

bool ResolveV2(const Library& driver, const Library& cupti, V2Api& api) {
  constexpr uint32_t kFirstCupti = 130300;
  constexpr uint32_t kFirstDriver = 13030;  // r610
  return cupti.version >= kFirstCupti && driver.version >= kFirstDriver &&
         cupti.Find("cuptiSubscribe_v2", api.subscribe) &&
         cupti.Find("cuptiActivityRegisterCallbacks_v2",
                    api.register_buffers) &&
         cupti.Find("cuptiActivityEnable_v2", api.enable) &&
         cupti.Find("cuptiActivityEnableAndDump_v2", api.enable_and_dump) &&
         cupti.Find("cuptiActivityDisable_v2", api.disable) &&
         cupti.Find("cuptiActivityEnableRuntimeApi_v2",
                    api.enable_runtime_call) &&
         cupti.Find("cuptiActivityEnableDriverApi_v2",
                    api.enable_driver_call) &&
         cupti.Find("cuptiActivityGetNextRecord_v2", api.next_record) &&
         cupti.Find("cuptiActivityGetNumDroppedRecords_v2",
                    api.dropped_records) &&
         cupti.Find("cuptiActivitySetAttribute_v2", api.set_attribute) &&
         cupti.Find("cuptiGetTimestamp_v2", api.timestamp);
}

absl::StatusOr<Api> Resolve(const Library& driver, const Library& cupti) {
  Api api;
  api.library = cupti;
  absl::Status status;
  const auto need_of = [&](const Library& library, const char* name,
                           auto*& function) {
    if (library.Find(name, function)) return;
    status.Update(
        absl::NotFoundError(absl::StrCat(library.path, " lacks ", name)));
  };
  const auto need = [&](const char* name, auto*& function) {
    need_of(cupti, name, function);
  };
  need_of(driver, "cuCtxGetCurrent", api.current_context);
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
  need("cuptiGetThreadIdType", api.get_thread_id_type);
  need("cuptiGetStreamIdEx", api.stream_id);
  need("cuptiActivitySetAttribute", api.set_attribute);
  need("cuptiActivityConfigureUnifiedMemoryCounter",
       api.configure_unified_memory);
  if (!status.ok()) return status;
  cupti.Find("cuptiActivityEnableAndDump", api.enable_and_dump);
  cupti.Find("cuptiActivityEnableRuntimeApi", api.enable_runtime_call);
  cupti.Find("cuptiActivityEnableDriverApi", api.enable_driver_call);
  cupti.Find("cuptiActivityEnableAllSyncRecords", api.enable_all_sync_records);
  api.has_v2 = ResolveV2(driver, cupti, api.v2);
  return api;
}

// Only cuInit opens this device. NVML, which PyTorch uses to count the GPUs
// before a fork, does not.
bool HasUnifiedMemoryDeviceOpen() {
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end;
       !error && file != end; file.increment(error)) {
    std::error_code closed;
    const std::string target = std::filesystem::read_symlink(*file, closed);
    if (absl::StrContains(target, "nvidia-uvm")) return true;
  }
  return false;
}

// The child of such a process has the driver's files, but no working CUDA.
bool ParentHadInitialisedCuda(const Library& driver) {
  decltype(&cuCtxGetCurrent) current_context = nullptr;
  CUcontext context = nullptr;
  return CalledFromCuda::current() == Caller::kProgram &&
         HasUnifiedMemoryDeviceOpen() &&
         driver.Find("cuCtxGetCurrent", current_context) &&
         current_context(&context) != CUDA_SUCCESS;
}

}  // namespace

absl::StatusOr<const Api*> LoadApi(const std::string& cupti_path) {
  // CUPTI's threads do not survive a fork, and calls that wait for them hang.
  // Loading it starts none, so the workers of a program that has only imported
  // PyTorch can record.
  if (loaded_api != nullptr && loaded_by != getpid()) {
    return absl::FailedPreconditionError(
        "this process was forked from one that had subscribed to CUPTI");
  }
  if (loaded_api != nullptr) return loaded_api;
  // Some versions of CUPTI crash on their first call if there is no driver.
  const absl::StatusOr<Library> driver = LoadDriver();
  if (!driver.ok()) return driver.status();
  if (program_pid != getpid() && ParentHadInitialisedCuda(*driver)) {
    return absl::FailedPreconditionError(
        "this process was forked from one that had initialised CUDA");
  }
  loaded_by = getpid();
  const absl::StatusOr<Library> cupti = LoadCupti(*driver, cupti_path);
  if (!cupti.ok()) return cupti.status();
  const absl::StatusOr<Api> api = Resolve(*driver, *cupti);
  if (!api.ok()) return api.status();
  return loaded_api = new Api(*api);
}

}  // namespace gpuprof::cupti

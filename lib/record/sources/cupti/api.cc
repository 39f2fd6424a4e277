// Loads the CUDA driver and CUPTI, and fills the table of their functions (Api)
// with dlsym. Loading fails in a forked child whose parent had used CUDA or
// CUPTI, because neither works after a fork.
#include "record/sources/cupti/api.h"

#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "record/sources/cupti/cupti_source.h"

namespace gpuprof::cupti {
namespace {

constinit const Api* loaded_api = nullptr;
// The process that loaded CUPTI. Like program_pid, it differs from getpid() in
// a forked child.
constinit pid_t loader_pid = 0;
// The process that loaded gpuprof. It is still zero if a shared library's
// constructor uses the program's static copy of gpuprof.
constinit pid_t program_pid = 0;

[[gnu::constructor]] void SaveProgramPid() { program_pid = getpid(); }

// Returns whether the multi-subscriber functions are all available.
bool ResolveV2(const Library& driver, const Library& cupti, V2Api& api) {
  constexpr uint32_t kMinCupti = 130300;
  constexpr uint32_t kMinDriver = 13030;  // r610
  return cupti.version >= kMinCupti && driver.version >= kMinDriver &&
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
  const auto require_from = [&](const Library& library, const char* name,
                                auto*& function) {
    if (library.Find(name, function)) return;
    status.Update(
        absl::NotFoundError(absl::StrCat(library.path, " lacks ", name)));
  };
  const auto require = [&](const char* name, auto*& function) {
    require_from(cupti, name, function);
  };
  require_from(driver, "cuCtxGetCurrent", api.current_context);
  require("cuptiSubscribe", api.subscribe);
  require("cuptiUnsubscribe", api.unsubscribe);
  require("cuptiEnableCallback", api.enable_callback);
  require("cuptiGetCallbackName", api.callback_name);
  require("cuptiGetTimestamp", api.timestamp);
  require("cuptiSetThreadIdType", api.set_thread_id_type);
  require("cuptiActivityRegisterCallbacks", api.register_buffers);
  require("cuptiActivityEnable", api.enable);
  require("cuptiActivityDisable", api.disable);
  require("cuptiActivityFlushAll", api.flush_all);
  require("cuptiActivityGetNextRecord", api.next_record);
  require("cuptiActivityGetNumDroppedRecords", api.dropped_records);
  require("cuptiGetThreadIdType", api.get_thread_id_type);
  require("cuptiGetStreamIdEx", api.stream_id);
  require("cuptiActivitySetAttribute", api.set_attribute);
  require("cuptiActivityConfigureUnifiedMemoryCounter",
          api.configure_unified_memory);
  if (!status.ok()) return status;
  cupti.Find("cuptiActivityEnableAndDump", api.enable_and_dump);
  cupti.Find("cuptiActivityEnableRuntimeApi", api.enable_runtime_call);
  cupti.Find("cuptiActivityEnableDriverApi", api.enable_driver_call);
  cupti.Find("cuptiGetGraphNodeId", api.graph_node_id);
  cupti.Find("cuptiActivityEnableAllSyncRecords", api.enable_all_sync_records);
  api.has_v2 = ResolveV2(driver, cupti, api.v2);
  return api;
}

// Whether /dev/nvidia-uvm is open. Only cuInit opens it. NVML, which PyTorch
// uses to count the GPUs before a fork, does not.
bool HasUnifiedMemoryDeviceOpen() {
  std::error_code error;
  for (std::filesystem::directory_iterator file("/proc/self/fd", error), end;
       !error && file != end; file.increment(error)) {
    std::error_code ignored;
    const std::string target = std::filesystem::read_symlink(*file, ignored);
    if (absl::StrContains(target, "nvidia-uvm")) return true;
  }
  return false;
}

// Call this in a forked child. If the parent had initialized CUDA, the child
// has the driver's file descriptors, but its CUDA calls fail. The test for that
// failure is itself a CUDA call, so the result is simply false if the thread is
// already inside CUDA.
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
  // Merely loading CUPTI starts no threads, so the forked workers of a program
  // that has only imported PyTorch can still record.
  if (loaded_api != nullptr && loader_pid != getpid()) {
    return absl::FailedPreconditionError(
        "this process was forked from one that had subscribed to CUPTI");
  }
  if (loaded_api != nullptr) return loaded_api;
  // Some versions of CUPTI crash on their first call if there is no driver.
  const absl::StatusOr<Library> driver = LoadDriver();
  if (!driver.ok()) return driver.status();
  if (program_pid != 0 && program_pid != getpid() &&
      ParentHadInitialisedCuda(*driver)) {
    return absl::FailedPreconditionError(
        "this process was forked from one that had initialised CUDA");
  }
  loader_pid = getpid();
  const absl::StatusOr<Library> cupti = LoadCupti(*driver, cupti_path);
  if (!cupti.ok()) return cupti.status();
  const absl::StatusOr<Api> api = Resolve(*driver, *cupti);
  if (!api.ok()) return api.status();
  return loaded_api = new Api(*api);
}

}  // namespace gpuprof::cupti

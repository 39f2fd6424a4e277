// The exported functions through which CUDA, NVTX, MPI, OpenMP, OpenACC and
// OpenCL attach gpuprof as a tool. Those libraries look the functions up by
// name, so the parameter types only need to be ABI-compatible.
#include <dlfcn.h>

#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include "common/identity/run_info.h"
#include "common/options/recording_options.h"
#include "record/session/library_copies.h"
#include "record/session/session.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/itt/hooks.h"
#include "record/sources/kokkos/hooks.h"
#include "record/sources/sources.h"

namespace gpuprof::session {
namespace {

// CL_OUT_OF_HOST_MEMORY. The default kFailure, zero, means success in OpenCL.
constexpr int kClOutOfHostMemory = -6;

// Calls `impl` or, if another copy of gpuprof was loaded first, that copy's
// function `name`. Preserves errno. If the call throws, returns kFailure or a
// null pointer.
template <int kFailure = 0, typename Result, typename... Arguments>
Result Forward(const char* name, Result (*impl)(Arguments...),
               Arguments... arguments) noexcept {
  const absl::Cleanup keep_errno = [error = errno] { errno = error; };
  try {
    if (void* entry = is_first_copy ? nullptr : FindInEarlierCopy(name)) {
      impl = reinterpret_cast<decltype(impl)>(entry);
    }
    return impl(arguments...);
  } catch (const std::exception&) {
    if constexpr (std::is_integral_v<Result>) return kFailure;
    return Result();
  }
}

// Runs inside cuInit. The guard `where` marks the thread as being inside CUDA,
// so that gpuprof's CUPTI code makes no CUDA call from it. Returning 1 reports
// success to the driver.
int OnCudaInitialising() {
  const cupti::CalledFromCuda where(cupti::Caller::kInitialisation);
  NotifySession(&Session::OnCudaInitialising);
  return 1;
}

// Whether the process is under `gpuprof run` and the source `what` is among
// those to record (the option `trace`).
bool RunTraces(common::Traced what) {
  return common::RunInfo::OfThisProcess().id != 0 &&
         common::IsTracedByEnvironment(what);
}

// Unlike the exported function that calls it, this cannot resolve to another
// copy.
GpuprofWrapMpi AttachToMpi(const char* path, GpuprofFindInMpi find) {
  return Forward("gpuprof_detail_attach_mpi", sources::AttachToMpi, path, find);
}

void* StartOpenMpToolIfTraced(unsigned version, const char* runtime) {
  return RunTraces(common::kOpenMp)
             ? Forward("ompt_start_tool", sources::StartOpenMpTool, version,
                       runtime)
             : nullptr;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): other libraries fix the names.
#pragma GCC visibility push(default)
extern "C" {

// Called by the CUDA driver, through CUDA_INJECTION64_PATH.
int InitializeInjection() { return Forward(__func__, OnCudaInitialising); }

// These two are called by NVTX, through NVTX_INJECTION64_PATH.
int InitializeInjectionNvtx2(void* get_table) {
  return Forward(__func__, sources::InjectIntoNvtx, get_table);
}

int InitializeInjectionNvtxExtension(void* module) {
  return Forward(__func__, sources::InjectIntoNvtxExtension, module);
}

// Called by libgpuprof_mpi.so at the program's first MPI call.
GpuprofWrapMpi gpuprof_detail_attach_mpi(const char* path,
                                         GpuprofFindInMpi find) {
  return AttachToMpi(path, find);
}

// The OpenMP and OpenACC runtimes also find the next two functions in a program
// that only links gpuprof, so both functions record only under `gpuprof run`.
// Another OMPT tool in the process takes precedence.
void* ompt_start_tool(unsigned version, const char* runtime) {
  using Start = void* (*)(unsigned, const char*);
  if (auto next = reinterpret_cast<Start>(dlsym(RTLD_NEXT, __func__))) {
    if (void* other_tool = next(version, runtime)) return other_tool;
  }
  return StartOpenMpToolIfTraced(version, runtime);
}

void acc_register_library(void* add, void* remove, void* look_up) {
  // GNU's libgomp calls this for OpenMP programs too. libgomp lacks OMPT, so
  // NoteGnuRuntime records why the trace has no OpenMP events.
  if (RunTraces(common::kOpenMp)) sources::NoteGnuRuntime();
  if (!RunTraces(common::kOpenAcc)) return;
  Forward(__func__, sources::RegisterWithOpenAcc, add, remove, look_up);
}

// The remaining functions make libgpuprof.so a layer of the OpenCL ICD loader.
// `below` is the next layer's dispatch table, and `own` receives gpuprof's.
int32_t clGetLayerInfo(uint32_t what, size_t size, void* value,
                       size_t* size_out) {
  return sources::DescribeOpenClLayer(what, size, value, size_out);
}

int32_t clInitLayer(uint32_t entries, const void* below, uint32_t* entries_out,
                    const void** own) {
  return Forward<kClOutOfHostMemory>(__func__, sources::StartOpenClLayer,
                                     entries, below, entries_out, own);
}

// Newer OpenCL ICD loaders accept a layer only if it has the next two
// functions.
int32_t clInitLayerWithProperties(uint32_t entries, const void* below,
                                  uint32_t* entries_out, const void** own,
                                  const void* /*properties*/) {
  return Forward<kClOutOfHostMemory>("clInitLayer", sources::StartOpenClLayer,
                                     entries, below, entries_out, own);
}

int32_t clDeinitLayer() {
  return Forward<kClOutOfHostMemory>(__func__, sources::EndOpenClLayer);
}

}  // extern "C"
#pragma GCC visibility pop

extern "C" void* gpuprof_detail_find_entry_point(const char* name) {
  InstallHooksOnce();
  const auto address = [](auto* function) {
    return reinterpret_cast<void*>(function);
  };
  const std::pair<absl::string_view, void*> entry_points[] = {
      {"InitializeInjection", address(InitializeInjection)},
      {"InitializeInjectionNvtx2", address(InitializeInjectionNvtx2)},
      {"InitializeInjectionNvtxExtension",
       address(InitializeInjectionNvtxExtension)},
      {"gpuprof_detail_attach_mpi", address(AttachToMpi)},
      // ompt_start_tool would ask the next tool, which may be the calling copy.
      {"ompt_start_tool", address(StartOpenMpToolIfTraced)},
      {"acc_register_library", address(acc_register_library)},
      {"gpuprof_detail_kokkos_hooks", address(kokkos::GetHooks)},
      {"gpuprof_detail_itt_hooks", address(itt::GetHooks)},
      {"clInitLayer", address(clInitLayer)},
      {"clDeinitLayer", address(clDeinitLayer)}};
  for (const auto& [known, function] : entry_points) {
    if (known == name) return function;
  }
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
}  // namespace gpuprof::session

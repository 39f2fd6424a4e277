// The functions by which other libraries find a tool. They look them up by
// name, so the types here only have to pass the arguments on.
#include <dlfcn.h>

#include <cstdint>
#include <exception>
#include <type_traits>

#include "common/options/recording_options.h"
#include "common/identity/run_info.h"
#include "record/session/library_copies.h"
#include "record/session/session.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/sources.h"

namespace gpuprof::session {
namespace {

// To OpenCL, zero is success.
constexpr int kClOutOfHostMemory = -6;

// Calls `own`, or the function `name` of an earlier copy of this library.
// After an exception it returns kFailure, or null.
template <int kFailure = 0, typename Result, typename... Arguments>
Result Enter(const char* name, Result (*own)(Arguments...),
             Arguments... arguments) noexcept {
  const absl::Cleanup keep_errno = [error = errno] { errno = error; };
  try {
    if (!is_first_copy) {
      void* copy = dlopen(PathOfEarlierCopy().c_str(), RTLD_LAZY | RTLD_NOLOAD);
      void* entry = copy == nullptr ? nullptr : dlsym(copy, name);
      if (entry != nullptr) own = reinterpret_cast<decltype(own)>(entry);
    }
    return own(arguments...);
  } catch (const std::exception&) {
    if constexpr (std::is_integral_v<Result>) return kFailure;
    return Result();
  }
}

int OnCudaInitialising() {
  const cupti::CalledFromCuda where(cupti::Caller::kInitialisation);
  TellSession(&Session::OnCudaInitialising);
  return 1;
}

bool RunAsksFor(common::Traced what) {
  return common::RunInfo::OfThisProcess().id != 0 && common::VariablesAskFor(what);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are given.
#pragma GCC visibility push(default)
extern "C" {

int InitializeInjection() { return Enter(__func__, OnCudaInitialising); }

int InitializeInjectionNvtx2(void* get_table) {
  return Enter(__func__, sources::InjectIntoNvtx, get_table);
}

int InitializeInjectionNvtxExtension(void* module) {
  return Enter(__func__, sources::InjectIntoNvtxExtension, module);
}

GpuprofWrapMpi gpuprof_detail_attach_mpi(const char* path,
                                         GpuprofFindInMpi find) {
  return Enter(__func__, sources::AttachToMpi, path, find);
}

// The runtime also finds these two in a program that merely links gpuprof.
void* ompt_start_tool(unsigned version, const char* runtime) {
  using Start = void* (*)(unsigned, const char*);
  if (auto next = reinterpret_cast<Start>(dlsym(RTLD_NEXT, __func__))) {
    if (void* other_tool = next(version, runtime)) return other_tool;
  }
  return RunAsksFor(common::kOpenMp)
             ? Enter(__func__, sources::StartOpenMpTool, version, runtime)
             : nullptr;
}

void acc_register_library(void* add, void* remove, void* look_up) {
  // GNU's runtime calls this for OpenMP programs too.
  if (RunAsksFor(common::kOpenMp)) sources::NoteGnuRuntime();
  if (!RunAsksFor(common::kOpenAcc)) return;
  Enter(__func__, sources::RegisterWithOpenAcc, add, remove, look_up);
}

int32_t clGetLayerInfo(uint32_t what, size_t size, void* value,
                       size_t* size_out) {
  return sources::DescribeOpenClLayer(what, size, value, size_out);
}

int32_t clInitLayer(uint32_t entries, const void* below, uint32_t* entries_out,
                    const void** own) {
  return Enter<kClOutOfHostMemory>(__func__, sources::StartOpenClLayer, entries,
                                   below, entries_out, own);
}

// Newer loaders take a layer only with these two.
int32_t clInitLayerWithProperties(uint32_t entries, const void* below,
                                  uint32_t* entries_out, const void** own,
                                  const void* /*properties*/) {
  return Enter<kClOutOfHostMemory>("clInitLayer", sources::StartOpenClLayer,
                                   entries, below, entries_out, own);
}

int32_t clDeinitLayer() {
  return Enter<kClOutOfHostMemory>(__func__, sources::EndOpenClLayer);
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
}  // namespace gpuprof::session

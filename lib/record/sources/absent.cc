// Stubs for the entry points in sources.h, for the sources (NVTX, OpenMP,
// OpenACC, OpenCL) whose headers were not found at build time. They warn if the
// program uses the API, and record nothing.
#include "absl/strings/str_cat.h"
#include "record/recorder/notice.h"
#include "record/sources/sources.h"

namespace gpuprof::sources {
namespace {

[[maybe_unused]] void WarnNotBuilt(absl::string_view what) {
  recorder::NoticeOnce(absl::StrCat(
      what, " is not recorded: gpuprof was built without its headers"));
}

}  // namespace

#ifndef GPUPROF_HAVE_NVTX
void SetUpNvtx() {}
int InjectIntoNvtx(void* /*get_table*/) {
  WarnNotBuilt("NVTX");
  return 0;
}
SourcePtr StartNvtx(const Options& /*options*/,
                    recorder::SourceOutput& /*out*/) {
  return nullptr;
}
// 1 means success to NVTX. InjectIntoNvtx gives the warning.
int InjectIntoNvtxExtension(void* /*module*/) { return 1; }
#endif

#ifndef GPUPROF_HAVE_OPENMP
void* StartOpenMpTool(unsigned /*version*/, const char* /*runtime*/) {
  WarnNotBuilt("OpenMP");
  return nullptr;
}
#endif

#ifndef GPUPROF_HAVE_OPENACC
void RegisterWithOpenAcc(void* /*add*/, void* /*remove*/, void* /*look_up*/) {
  WarnNotBuilt("OpenACC");
}
#endif

#ifndef GPUPROF_HAVE_OPENCL
constexpr int32_t kInvalidValue = -30;  // CL_INVALID_VALUE

int32_t DescribeOpenClLayer(uint32_t /*what*/, size_t /*size*/, void* /*value*/,
                            size_t* /*size_out*/) {
  WarnNotBuilt("OpenCL");
  return kInvalidValue;
}
int32_t StartOpenClLayer(uint32_t /*entries*/, const void* /*below*/,
                         uint32_t* /*entries_out*/, const void** /*own*/) {
  return kInvalidValue;
}
int32_t EndOpenClLayer() { return 0; }
SourcePtr StartOpenCl(const Options& /*options*/,
                      recorder::SourceOutput& /*out*/) {
  return nullptr;
}
#endif

}  // namespace gpuprof::sources

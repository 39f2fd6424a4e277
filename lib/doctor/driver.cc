#include "doctor/driver.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "recorder/ticks.h"

namespace gpuprof::doctor {
namespace {

constexpr int kNoDevice = 100;

// The driver compiles this for whatever GPU there is.
constexpr char kPtx[] = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry gpuprof_doctor(.param .u64 target)
{
  .reg .u64 %address;
  .reg .u32 %value;
  ld.param.u64 %address, [target];
  cvta.to.global.u64 %address, %address;
  mov.u32 %value, 1;
  st.global.u32 [%address], %value;
  ret;
}
)";

}  // namespace

// The arguments' types must be the function's own.
template <typename... Arguments>
absl::Status Driver::Call(const char* name, Arguments... arguments) const {
  int (*function)(Arguments...) = nullptr;
  if (!library_.Find(name, function)) {
    return absl::InternalError(absl::StrCat("the driver lacks ", name));
  }
  const int result = function(arguments...);
  if (result == 0) return absl::OkStatus();
  int (*describe)(int, const char**) = nullptr;
  const char* text = nullptr;
  if (library_.Find("cuGetErrorString", describe)) describe(result, &text);
  return {result == kNoDevice ? absl::StatusCode::kNotFound
                              : absl::StatusCode::kInternal,
          absl::StrCat(name, ": ", text == nullptr ? "failed" : text,
                       " (CUDA error ", result, ")")};
}

absl::StatusOr<std::vector<std::string>> Driver::DeviceNames() const {
  int count = 0;
  absl::Status status = Call("cuInit", 0U);
  if (status.ok()) status = Call("cuDeviceGetCount", &count);
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < count && status.ok(); ++ordinal) {
    int device = 0;
    std::array<char, 256> name = {};
    status = Call("cuDeviceGet", &device, ordinal);
    if (status.ok()) status = Call("cuDeviceGetName", name.data(), 255, device);
    names.emplace_back(name.data());
  }
  if (!status.ok()) return status;
  return names;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): step uses it
absl::Status Driver::RunTest(int ordinal) const {
  absl::Status status;
  const auto step = [&](const char* name, auto... arguments) {
    if (status.ok()) status = Call(name, arguments...);
  };
  int device = 0;
  void* context = nullptr;
  step("cuDeviceGet", &device, ordinal);
  step("cuDevicePrimaryCtxRetain", &context, device);
  if (!status.ok()) return status;

  void* module = nullptr;
  void* kernel = nullptr;
  uint64_t memory = 0;
  const std::array<char, kTestBytes> zeros = {};
  std::array<void*, 1> parameters = {&memory};
  step("cuCtxSetCurrent", context);
  step("cuModuleLoadData", &module, static_cast<const void*>(kPtx));
  step("cuModuleGetFunction", &kernel, module, +kTestKernel);
  step("cuMemAlloc_v2", &memory, zeros.size());
  step("cuMemcpyHtoD_v2", memory, static_cast<const void*>(zeros.data()),
       zeros.size());
  step("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U,
       static_cast<void*>(nullptr), parameters.data(),
       static_cast<void**>(nullptr));
  step("cuCtxSynchronize");
  // The context lives until exit, as it does in most programs.
  return status;
}

absl::StatusOr<Driver::Buffer> Driver::Allocate(int ordinal,
                                                size_t bytes) const {
  Buffer buffer = {.bytes = bytes};
  absl::Status status = Call("cuDeviceGet", &buffer.device, ordinal);
  if (status.ok()) {
    status = Call("cuDevicePrimaryCtxRetain", &buffer.context, buffer.device);
  }
  if (status.ok()) status = Call("cuCtxSetCurrent", buffer.context);
  if (status.ok()) status = Call("cuMemAlloc_v2", &buffer.address, bytes);
  if (!status.ok()) return status;
  return buffer;
}

absl::StatusOr<Driver::Rate> Driver::TimeCopy(const Buffer& from,
                                              const Buffer& to) const {
  // The first also wakes the link.
  constexpr int kTries = 4;
  int direct = 0;
  absl::Status status = Call("cuCtxSetCurrent", from.context);
  status.Update(Call("cuDeviceCanAccessPeer", &direct, from.device, to.device));
  Rate rate = {.direct = status.ok() && direct != 0 &&
                         Call("cuCtxEnablePeerAccess", to.context, 0U).ok()};
  for (int i = 0; i < kTries && status.ok(); ++i) {
    const int64_t start_ns = recorder::NowNs();
    status = Call("cuMemcpyPeer", to.address, to.context, from.address,
                  from.context, from.bytes);
    // The copy may be the work of either.
    for (void* context : {to.context, from.context}) {
      status.Update(Call("cuCtxSetCurrent", context));
      status.Update(Call("cuCtxSynchronize"));
    }
    const auto ns = static_cast<double>(recorder::NowNs() - start_ns);
    rate.bytes_per_s =
        std::max(rate.bytes_per_s, static_cast<double>(from.bytes) * 1e9 / ns);
  }
  if (!status.ok()) return status;
  return rate;
}

}  // namespace gpuprof::doctor

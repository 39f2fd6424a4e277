// The GPU workloads of `gpuprof doctor`: a tiny kernel, a host-to-device copy,
// and timed copies between GPUs. CUDA driver API functions are looked up by
// name in libcuda, so this file builds without CUDA's headers.
#include "tools/doctor/driver.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "common/clock/ticks.h"

namespace gpuprof::doctor {
namespace {

constexpr int kNoDevice = 100;  // CUDA_ERROR_NO_DEVICE.

// A kernel that stores 1 at an address. It is PTX, so that the driver can
// compile it for any GPU.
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

// Calls driver API functions by name. After the first failure, keeps its status
// and skips all further calls.
class CallChain {
 public:
  explicit CallChain(const cupti::Library& driver) : driver_(driver) {}

  // The function's signature is deduced from the arguments, so their types must
  // match its parameters exactly.
  template <typename... Arguments>
  bool operator()(const char* name, Arguments... arguments) {
    if (!ok()) return false;
    int (*function)(Arguments...) = nullptr;
    status_ =
        driver_.Find(name, function)
            ? ToStatus(name, function(arguments...))
            : absl::InternalError(absl::StrCat("the driver has no ", name));
    return ok();
  }

  [[nodiscard]] bool ok() const { return status_.ok(); }
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  absl::Status ToStatus(const char* name, int result) const {
    if (result == 0) return absl::OkStatus();
    int (*describe)(int, const char**) = nullptr;
    const char* text = nullptr;
    if (driver_.Find("cuGetErrorString", describe)) describe(result, &text);
    return {result == kNoDevice ? absl::StatusCode::kNotFound
                                : absl::StatusCode::kInternal,
            absl::StrCat(name, ": ", text == nullptr ? "failed" : text,
                         " (CUDA error ", result, ")")};
  }

  const cupti::Library& driver_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> Driver::DeviceNames() const {
  CallChain call(library_);
  int count = 0;
  call("cuInit", 0U);
  call("cuDeviceGetCount", &count);
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    std::array<char, 256> name = {};
    call("cuDeviceGet", &device, ordinal);
    call("cuDeviceGetName", name.data(), 255, device);
    names.emplace_back(name.data());
  }
  if (!call.ok()) return call.status();
  return names;
}

absl::Status Driver::RunTest(int ordinal) const {
  absl::StatusOr<Buffer> buffer = Allocate(ordinal, kTestBytes);
  if (!buffer.ok()) return buffer.status();
  CallChain call(library_);
  void* module = nullptr;
  void* kernel = nullptr;
  const std::array<char, kTestBytes> zeros = {};
  std::array<void*, 1> parameters = {&buffer->address};
  call("cuModuleLoadData", &module, static_cast<const void*>(kPtx));
  call("cuModuleGetFunction", &kernel, module, +kTestKernel);
  call("cuMemcpyHtoD_v2", buffer->address,
       static_cast<const void*>(zeros.data()), zeros.size());
  call("cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U,
       static_cast<void*>(nullptr), parameters.data(),
       static_cast<void**>(nullptr));
  call("cuCtxSynchronize");
  return call.status();
}

absl::StatusOr<Driver::Buffer> Driver::Allocate(int ordinal,
                                                size_t bytes) const {
  CallChain call(library_);
  Buffer buffer = {.bytes = bytes};
  call("cuDeviceGet", &buffer.device, ordinal);
  call("cuDevicePrimaryCtxRetain", &buffer.context, buffer.device);
  call("cuCtxSetCurrent", buffer.context);
  call("cuMemAlloc_v2", &buffer.address, bytes);
  if (!call.ok()) return call.status();
  return buffer;
}

absl::StatusOr<Driver::CopyRate> Driver::TimeCopy(const Buffer& from,
                                                  const Buffer& to) const {
  // The first copy can be slow, because it wakes the link from power saving.
  constexpr int kTries = 4;
  CallChain call(library_);
  int can_access = 0;
  call("cuCtxSetCurrent", from.context);
  call("cuDeviceCanAccessPeer", &can_access, from.device, to.device);
  // If peer access cannot be enabled, the copy goes through the host.
  CallChain optional_call(library_);
  CopyRate rate = {.is_peer_to_peer =
                       can_access != 0 &&
                       optional_call("cuCtxEnablePeerAccess", to.context, 0U)};
  for (int i = 0; i < kTries && call.ok(); ++i) {
    const int64_t start_ns = common::NowNs();
    call("cuMemcpyPeer", to.address, to.context, from.address, from.context,
         from.bytes);
    // Either context may perform the copy, so wait for both.
    for (void* context : {to.context, from.context}) {
      call("cuCtxSetCurrent", context);
      call("cuCtxSynchronize");
    }
    const auto ns = static_cast<double>(common::NowNs() - start_ns);
    rate.bytes_per_s =
        std::max(rate.bytes_per_s, static_cast<double>(from.bytes) * 1e9 / ns);
  }
  if (!call.ok()) return call.status();
  return rate;
}

}  // namespace gpuprof::doctor

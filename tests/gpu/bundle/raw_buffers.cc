// raw_buffers LIBCUPTI FILE: runs a small job under CUPTI, without gpuprof, and
// saves the activity buffers so that the simulator can replay them.
//
// Each line of the file is a keyword, a number and a quoted string:
//
//   cupti VERSION ""        The result of cuptiGetVersion.
//   buffer SIZE "HEX"       The bytes of a buffer.
//   shared OFFSET "TEXT"    A pointer in that buffer to a string of CUPTI's.
//   owned OFFSET "TEXT"     A pointer to a string that the tool must free.
//   kernel DURATION "NAME"  A kernel in that buffer, as an expected value.
//   copy BYTES ""           A copy in that buffer, as an expected value.
//   time NOW ""             CUPTI's clock at the end.
//
// "That buffer" is the one on the last "buffer" line, and OFFSET is where in it
// the pointer lies. The expected values are read through the structs of
// NVIDIA's headers. The "tool" is the profiler that receives the buffer.
#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <mutex>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "gpu/bundle/workloads.h"

#define CUPTI_FUNCTION(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(cupti, #name))
#define CALL_CUPTI(name, ...) Check(CUPTI_FUNCTION(name)(__VA_ARGS__), #name)

namespace {

// The size of gpuprof's smallest buffer, so that each saved buffer fits into
// one when it is replayed.
constexpr size_t kBufferBytes = size_t{8} << 10;

void* cupti = nullptr;
std::mutex mutex;
std::vector<std::vector<uint8_t>> filled;  // Guarded by mutex.

void Check(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  std::fprintf(stderr, "%s failed with CUPTI error %d\n", call, result);
  std::_Exit(1);
}

void CUPTIAPI OnBufferRequested(uint8_t** data, size_t* size,
                                size_t* max_records) {
  *data = static_cast<uint8_t*>(std::calloc(1, kBufferBytes));
  *size = kBufferBytes;
  *max_records = 0;
}

void CUPTIAPI OnBufferCompleted(CUcontext /*context*/, uint32_t /*stream*/,
                                uint8_t* data, size_t /*size*/, size_t used) {
  const std::scoped_lock lock(mutex);
  if (used > 0) filled.emplace_back(data, data + used);
  std::free(data);
}

void WriteLine(std::ostream& out, const char* word, uint64_t number,
               const std::string& text = "") {
  out << word << ' ' << number << ' ' << std::quoted(text) << '\n';
}

// Writes the "buffer" line, and then the lines for its records. From CUPTI
// `version` 13.0 on, the tool must free a device's name.
void WriteBuffer(std::vector<uint8_t>& buffer, uint32_t version,
                 std::ostream& out) {
  std::ostringstream hex;
  for (const int byte : buffer) {
    hex << std::hex << std::setw(2) << std::setfill('0') << byte;
  }
  WriteLine(out, "buffer", buffer.size(), hex.str());
  CUpti_Activity* record = nullptr;
  while (CUPTI_FUNCTION(cuptiActivityGetNextRecord)(
             buffer.data(), buffer.size(), &record) == CUPTI_SUCCESS) {
    const size_t offset = reinterpret_cast<uint8_t*>(record) - buffer.data();
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      const auto& kernel = *reinterpret_cast<CUpti_ActivityKernel9*>(record);
      WriteLine(out, "shared", offset + offsetof(CUpti_ActivityKernel9, name),
                kernel.name);
      WriteLine(out, "kernel", kernel.end - kernel.start, kernel.name);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      WriteLine(out, "copy",
                reinterpret_cast<CUpti_ActivityMemcpy5*>(record)->bytes);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_DEVICE) {
      WriteLine(out, version >= 130000 ? "owned" : "shared",
                offset + offsetof(CUpti_ActivityDevice4, name),
                reinterpret_cast<CUpti_ActivityDevice4*>(record)->name);
    }
  }
}

void RunJob() {
  SetUpGpu();
  CopyToGpu(1 << 20);
  for (int i = 0; i < 20; ++i) LaunchWork(100'000);
  LaunchEmpty(/*threads=*/2, /*launches_per_thread=*/25, /*blocks=*/1);
  CaptureGraph(/*kernels=*/5);
  ReplayGraph(/*times=*/4);
  Synchronize();
}

}  // namespace

int main(int argc, char** argv) {
  cupti = argc == 3 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  if (cupti == nullptr) {
    std::fprintf(stderr, "Usage: raw_buffers LIBCUPTI FILE\n");
    return 2;
  }
  uint32_t version = 0;
  CUpti_SubscriberHandle subscriber = nullptr;
  CALL_CUPTI(cuptiGetVersion, &version);
  CALL_CUPTI(
      cuptiSubscribe, &subscriber,
      [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {},
      nullptr);
  CALL_CUPTI(cuptiSetThreadIdType, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  CALL_CUPTI(cuptiActivityRegisterCallbacks, OnBufferRequested,
             OnBufferCompleted);
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT,
        CUPTI_ACTIVITY_KIND_STREAM, CUPTI_ACTIVITY_KIND_DRIVER,
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION}) {
    CALL_CUPTI(cuptiActivityEnable, kind);
  }
  RunJob();
  CALL_CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  uint64_t now = 0;
  CALL_CUPTI(cuptiGetTimestamp, &now);

  std::unique_lock lock(mutex);
  std::vector<std::vector<uint8_t>> buffers = std::exchange(filled, {});
  lock.unlock();
  std::ofstream out(argv[2]);
  WriteLine(out, "cupti", version);
  for (std::vector<uint8_t>& buffer : buffers) {
    WriteBuffer(buffer, version, out);
  }
  WriteLine(out, "time", now);
  out.close();
  // CUPTI's thread could still call back while the statics are destroyed.
  std::_Exit(out ? 0 : 1);
}

// The table through which NVTX's extension for payloads calls a tool. It is
// declared here because older NVTX headers lack it.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_PAYLOAD_MODULE_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_PAYLOAD_MODULE_H_

#include <cstddef>
#include <cstdint>

namespace gpuprof::nvtx {

struct PayloadSlots {
  enum Slot : uint8_t {
    kRegisterSchema = 0,
    kMark = 2,
    kPush = 3,
    kPop = 4,
    kStart = 5,
    kEnd = 6
  };

  void Fill(Slot slot, auto* function) const {
    if (slot < count) functions[slot] = reinterpret_cast<intptr_t>(function);
  }

  size_t id;
  size_t count;
  intptr_t* functions;
};

struct PayloadModule {
  static constexpr uint16_t kId = 2;

  // The structs of these two are the same, and NCCL has the earlier. With any
  // other they may not be. cmake/Sources.cmake has them too.
  static constexpr bool Knows(uint16_t layout_id) {
    return layout_id == 0x0103 || layout_id == 0x0104;
  }

  uint16_t nvtx_version;
  uint16_t size;
  uint16_t id;
  uint16_t layout;
  size_t segment_count;
  const PayloadSlots* segments;
};

// Only with GPUPROF_HAVE_NVTX_PAYLOADS.
void InjectReadersOfPayloads(const PayloadSlots& slots);

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_PAYLOAD_MODULE_H_

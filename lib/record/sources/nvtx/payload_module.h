// The function table through which NVTX's payload extension calls a tool. The
// structs are declared here because older NVTX headers lack them. payloads.cc
// checks them against the real ones.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_PAYLOAD_MODULE_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_PAYLOAD_MODULE_H_

#include <cstddef>
#include <cstdint>

namespace gpuprof::nvtx {

// Matches nvtxExtModuleSegment_t.
struct PayloadSlots {
  enum Slot : uint8_t {
    kRegisterSchema = 0,
    kMark = 2,
    kPush = 3,
    kPop = 4,
    kStart = 5,
    kEnd = 6
  };

  // Installs `function`, unless the binary's table is too short for the slot.
  void Fill(Slot slot, auto* function) const {
    if (slot < count) functions[slot] = reinterpret_cast<intptr_t>(function);
  }

  size_t id;
  size_t count;
  intptr_t* functions;
};

// Matches the leading fields of nvtxExtModuleInfo_t.
struct PayloadModule {
  // NVTX_EXT_PAYLOAD_MODULEID, which tells this extension from others.
  static constexpr uint16_t kId = 2;

  // These two compatibility ids have the same structs, and NCCL uses the older
  // one. Other ids may differ. Keep this list in step with cmake/Sources.cmake.
  static constexpr bool IsSupported(uint16_t compat) {
    return compat == 0x0103 || compat == 0x0104;
  }

  uint16_t nvtx_version;
  uint16_t size;
  uint16_t id;
  uint16_t compat_id;
  size_t segment_count;
  const PayloadSlots* segments;
};

// Installs the functions that decode payloads. Defined only if
// GPUPROF_HAVE_NVTX_PAYLOADS is.
void InjectPayloadDecoders(const PayloadSlots& slots);

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_PAYLOAD_MODULE_H_

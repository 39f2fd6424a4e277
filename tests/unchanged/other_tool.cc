// A second NVTX injection library, to test that gpuprof forwards NVTX events to
// another tool. It prints each event with its domain.
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <deque>
#include <string>

namespace {

// Returns a permanent copy of `text`, which serves as a domain or string
// handle.
const char* CopyString(const char* text) {
  static auto& texts = *new std::deque<std::string>;
  return texts.emplace_back(text).c_str();
}

const char* Register(const char* /*domain*/, const char* text) {
  return CopyString(text);
}

int Print(const char* domain, const char* what,
          const nvtxEventAttributes_t* event) {
  std::printf("%s: %s%s\n", domain, what,
              event == nullptr ? "" : event->message.ascii);
  return 1;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  NvtxFunctionTable table = nullptr;
  static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, nullptr);
  const auto set = [table](int slot, auto* function) {
    *table[slot] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
  using Event = const nvtxEventAttributes_t*;
  set(NVTX_CBID_CORE2_DomainCreateA, CopyString);
  set(NVTX_CBID_CORE2_DomainRegisterStringA, Register);
  set(
      NVTX_CBID_CORE2_DomainMarkEx,
      +[](const char* in, Event event) { Print(in, "mark ", event); });
  set(
      NVTX_CBID_CORE2_DomainRangePushEx,
      +[](const char* in, Event event) { return Print(in, "push ", event); });
  set(
      NVTX_CBID_CORE2_DomainRangePop,
      +[](const char* in) { return Print(in, "pop", nullptr); });
  // Print returns 1, so each started range gets the id 42. The callback for a
  // range's end checks that it receives this id back.
  set(
      NVTX_CBID_CORE2_DomainRangeStartEx,
      +[](const char* in, Event event) -> nvtxRangeId_t {
        return Print(in, "start ", event) + 41;
      });
  set(
      NVTX_CBID_CORE2_DomainRangeEnd, +[](const char* in, nvtxRangeId_t id) {
        Print(in, id == 42 ? "end" : "end of no range", nullptr);
      });
  return 1;
}

// Records what a program says through NVTX. A domain's handle is the id of its
// style, and a registered string's that of its name, so all libraries in the
// process share them and nothing is allocated.
#ifndef GPUPROF_LIB_RECORD_SOURCES_NVTX_EVENTS_H_
#define GPUPROF_LIB_RECORD_SOURCES_NVTX_EVENTS_H_

#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdint>
#include <cwchar>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "record/preload/own_stack.h"
#include "record/recorder/producer.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"

namespace gpuprof::nvtx {

// Set by the option trace.
inline constinit std::atomic<bool> switched_off = false;

template <typename Handle>
Handle HandleOf(uintptr_t id) {
  return reinterpret_cast<Handle>(id);  // NOLINT(performance-no-int-to-ptr)
}

// Zero for a handle that is not ours.
inline uint32_t IdOf(const void* handle) {
  const auto id = reinterpret_cast<uintptr_t>(handle);
  return id <= recorder::kOverflowName ? id : 0;
}

nvtxDomainHandle_t CreateDomain(absl::string_view name);
uint32_t StyleOfDefaultDomain();
// Also the number of the domain's stack.
inline uint32_t StyleOf(nvtxDomainHandle_t domain) {
  return IdOf(domain) != 0 ? IdOf(domain) : StyleOfDefaultDomain();
}

// Writes as much of a wide string as fits, in UTF-8.
absl::string_view Narrow(const wchar_t* wide, absl::Span<char> bytes);

template <size_t kBytes, typename Use>
[[gnu::noinline]] auto WithNarrowed(const wchar_t* text, Use use) {
  char bytes[kBytes];
  return use(Narrow(text, absl::MakeSpan(bytes)));
}

template <typename Use>
auto WithText(const char* text, Use use) {
  return use(absl::NullSafeStringView(text));
}
// It is cut at 4 KiB, which only a stack of gpuprof's own has room for.
template <typename Use>
auto WithText(const wchar_t* text, Use use) {
  constexpr size_t kShortLength = 63;
  if (text == nullptr || wcsnlen(text, kShortLength + 1) <= kShortLength) {
    return WithNarrowed<4 * (kShortLength + 1)>(text, use);
  }
  decltype(use("")) result = {};
  CallOnOwnStack([&] { result = WithNarrowed<4096>(text, use); });
  return result;
}
template <typename Use>
auto WithText(int32_t type, const nvtxMessageValue_t& message, Use use) {
  switch (type) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return WithText(message.ascii, use);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return WithText(message.unicode, use);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return use(recorder::NameText(IdOf(message.registered)));
    default:
      return use("");
  }
}

// An event with the name zero is not recorded.
struct Event {
  static bool AnyWanted() {
    return recorder::WantsEvents() &&
           !switched_off.load(std::memory_order_relaxed);
  }
  static Event Of(uint32_t style, absl::string_view text);
  static Event Of(uint32_t style, const nvtxEventAttributes_t* attributes);
  template <typename Char>
  static Event Of(uint32_t style, const Char* text) {
    if (!AnyWanted()) return {};
    return WithText(text,
                    [=](absl::string_view all) { return Of(style, all); });
  }

  void Mark() const {
    if (name != 0) recorder::Mark(name, {kind, bits});
  }
  [[nodiscard]] int Push(uint32_t stack) const {
    return recorder::PushScope(stack, name, {kind, bits});
  }
  [[nodiscard]] nvtxRangeId_t Start() const {
    return name == 0 ? 0 : recorder::BeginRange(name, {kind, bits});
  }

  // With its number taken apart, it is returned in registers.
  uint32_t name = 0;
  recorder::Number::Kind kind = recorder::Number::kNone;
  uint64_t bits = 0;
};

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_EVENTS_H_

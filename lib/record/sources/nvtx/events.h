// Converts the arguments of NVTX calls into the recorder's names and events. A
// domain handle is the id of an interned recorder::Style, and a registered
// string handle is the id of an interned name. So all libraries in the process
// share the handles, and nothing is allocated.
//
// To intern is to store in the process's name table (record/recorder/names.h),
// which returns an id. A style holds what a name has besides its text: domain,
// category and color. injection.cc and payloads.cc create an Event for each
// NVTX call, and then call its Mark, Push or Start.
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

// True if the `trace` option leaves out NVTX.
inline constinit std::atomic<bool> is_disabled = false;

template <typename Handle>
Handle HandleOf(uintptr_t id) {
  return reinterpret_cast<Handle>(id);  // NOLINT(performance-no-int-to-ptr)
}

// Returns zero for a handle that gpuprof did not create.
inline uint32_t IdOf(const void* handle) {
  const auto id = reinterpret_cast<uintptr_t>(handle);
  return id <= recorder::kOverflowName ? id : 0;
}

nvtxDomainHandle_t CreateDomain(absl::string_view name);
uint32_t DefaultDomainStyle();
// Returns the style id of a domain, which also identifies its push/pop stack.
inline uint32_t StyleOf(nvtxDomainHandle_t domain) {
  return IdOf(domain) != 0 ? IdOf(domain) : DefaultDomainStyle();
}

// Encodes as much of `wide` as fits into `bytes` as UTF-8.
absl::string_view ToUtf8(const wchar_t* wide, absl::Span<char> bytes);

// Not inlined, so that only calls with wide strings have the buffer on the
// stack.
template <size_t kBytes, typename Visitor>
[[gnu::noinline]] auto WithUtf8Buffer(const wchar_t* text, Visitor visit) {
  char bytes[kBytes];
  return visit(ToUtf8(text, absl::MakeSpan(bytes)));
}

// Each overload calls `visit` with the text as a UTF-8 string_view, which is
// valid only during that call, and returns the result.
template <typename Visitor>
auto WithText(const char* text, Visitor visit) {
  return visit(absl::NullSafeStringView(text));
}
// Wide strings are truncated to 4 KiB. The caller's stack may not have room for
// that buffer, so long strings are converted on gpuprof's own stack.
template <typename Visitor>
auto WithText(const wchar_t* text, Visitor visit) {
  constexpr size_t kShortLength = 63;
  if (text == nullptr || wcsnlen(text, kShortLength + 1) <= kShortLength) {
    return WithUtf8Buffer<4 * (kShortLength + 1)>(text, visit);
  }
  decltype(visit("")) result = {};
  CallOnOwnStack([&] { result = WithUtf8Buffer<4096>(text, visit); });
  return result;
}
template <typename Visitor>
auto WithText(int32_t type, const nvtxMessageValue_t& message, Visitor visit) {
  switch (type) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return WithText(message.ascii, visit);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return WithText(message.unicode, visit);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return visit(recorder::NameText(IdOf(message.registered)));
    default:
      return visit("");
  }
}

// The interned name and numeric payload of an NVTX mark or range.
struct Event {
  static bool ShouldRecord() {
    return recorder::WantsEvents() &&
           !is_disabled.load(std::memory_order_relaxed);
  }
  // These return an empty event if it is not to be recorded. `style` is that of
  // the domain.
  static Event Create(uint32_t style, absl::string_view text);
  static Event Create(uint32_t style, const nvtxEventAttributes_t* attributes);
  template <typename Char>
  static Event Create(uint32_t style, const Char* text) {
    if (!ShouldRecord()) return {};
    return WithText(
        text, [=](absl::string_view utf8) { return Create(style, utf8); });
  }

  void Mark() const {
    if (name != 0) recorder::Mark(name, {kind, bits});
  }
  // `stack` is the domain's style. Even an empty event is pushed, so that its
  // pop finds a match. Returns the zero-based depth, or -1.
  [[nodiscard]] int Push(uint32_t stack) const {
    return recorder::PushScope(stack, name, {kind, bits});
  }
  [[nodiscard]] nvtxRangeId_t Start() const {
    return name == 0 ? 0 : recorder::BeginRange(name, {kind, bits});
  }

  // Zero if the event is not recorded.
  uint32_t name = 0;
  // The fields of a recorder::Number, stored separately so that an Event fits
  // in the return registers.
  recorder::Number::Kind kind = recorder::Number::kNone;
  uint64_t bits = 0;
};

}  // namespace gpuprof::nvtx

#endif  // GPUPROF_LIB_RECORD_SOURCES_NVTX_EVENTS_H_

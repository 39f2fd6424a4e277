// Interns the names of call sites and of events that are described at run time,
// and defines the C functions that take a gpuprof_event.
#include "record/recorder/call_sites.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "record/recorder/domains.h"
#include "record/recorder/function_name.h"
#include "record/recorder/producer.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"

namespace gpuprof::recorder {
namespace {

// Returns zero for a null or empty string.
uint32_t InternIfAny(const char* text) {
  return text == nullptr || *text == '\0'
             ? 0
             : InternName(text, NameOrigin::kSource);
}

const uint32_t* LevelOfNamedDomain(uint32_t domain) {
  // Under `gpuprof run`, the first event makes the process read its options.
  NoteActivity();
  return LevelOfDomain(domain);
}

bool IsAtLeast(const uint32_t* level, uint32_t wanted) {
  return __atomic_load_n(level, __ATOMIC_RELAXED) >= wanted;
}

// Not inlined, so that only these sites have the buffer on the stack.
[[gnu::noinline]] uint32_t InternFunction(const gpuprof_detail_site& site,
                                          uint32_t style) {
  std::array<char, 512> buffer = {};
  return InternName(
      QualifiedName(site.signature, site.name, absl::MakeSpan(buffer)),
      NameOrigin::kSource, style);
}

Args ArgsOf(const gpuprof_event& event) {
  return {event.args, event.args == nullptr ? 0 : event.arg_count};
}

}  // namespace

uint32_t StyleOfSource(const char* domain, const char* file, uint32_t line) {
  const Style style = {.origin = format::LabelOrigin::kGpuprof,
                       .domain = InternIfAny(domain),
                       .file = InternIfAny(file),
                       .line = line};
  if (style.domain == 0 && style.file == 0) return 0;
  const uint32_t id = InternStyle(style);
  return id == kOverflowName ? 0 : id;
}

uint32_t RegisterSite(gpuprof_detail_site& site) {
  if (const uint32_t domain = InternIfAny(site.domain)) {
    const uint32_t* level = LevelOfNamedDomain(domain);
    std::atomic_ref(site.domain_level).store(level);
    if (!IsAtLeast(level, site.level)) return 0;
  }
  const uint32_t style =
      StyleOfSource(site.domain, site.file, static_cast<uint32_t>(site.line));
  return site.signature != nullptr
             ? InternFunction(site, style)
             : InternName(absl::NullSafeStringView(site.name),
                          NameOrigin::kSource, style);
}

uint32_t NameOfEvent(const gpuprof_event& event) {
  const absl::string_view name =
      event.name == nullptr ? "" : absl::string_view(event.name, event.length);
  if (!WantsName(name)) return 0;
  if (const uint32_t domain = InternIfAny(event.domain);
      domain != 0 &&
      !IsAtLeast(LevelOfNamedDomain(domain), std::max(event.level, 1U))) {
    return 0;
  }
  return InternName(name, NameOrigin::kComputed,
                    StyleOfSource(event.domain, event.file, event.line));
}

#pragma GCC visibility push(default)
extern "C" {

[[gnu::nothrow]] uint32_t gpuprof_detail_name(const gpuprof_event* event) {
  return event == nullptr ? 0 : NameOfEvent(*event);
}

[[gnu::nothrow]] gpuprof_scope gpuprof_scope_begin_event(
    const gpuprof_event* event) {
  const uint32_t name = event == nullptr ? 0 : NameOfEvent(*event);
  return name == 0 ? 0 : BeginScope(name, ArgsOf(*event));
}

[[gnu::nothrow]] gpuprof_span gpuprof_span_begin_event(
    const gpuprof_event* event) {
  const uint32_t name = event == nullptr ? 0 : NameOfEvent(*event);
  return name == 0 ? 0 : BeginSpan(name, ArgsOf(*event));
}

[[gnu::nothrow]] gpuprof_range gpuprof_range_begin_event(
    const gpuprof_event* event) {
  const uint32_t name = event == nullptr ? 0 : NameOfEvent(*event);
  return name == 0 ? 0 : BeginRange(name, ArgsOf(*event));
}

[[gnu::nothrow]] void gpuprof_mark_event(const gpuprof_event* event) {
  const uint32_t name = event == nullptr ? 0 : NameOfEvent(*event);
  if (name != 0) Mark(name, ArgsOf(*event));
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::recorder

// ITT's handles are indexed by the id of their interned text, so equal texts
// get the same handle, as ITT requires, and none is ever freed.
#include "record/sources/itt/hooks.h"

#include <array>
#include <atomic>
#include <cstring>

#include "record/recorder/producer.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"

namespace gpuprof::itt {
namespace {

using recorder::InternName;
using recorder::NameOrigin;

// Returns the one handle for `text`, which make(copy of the text)
// creates.
template <typename Handle>
Handle* HandleFor(const char* text, auto make) {
  static constinit std::array<std::atomic<Handle*>, recorder::kMaxNames + 1>
      handles = {};
  const uint32_t id =
      InternName(absl::NullSafeStringView(text), NameOrigin::kComputed);
  Handle* handle = handles[id];
  if (handle != nullptr) return handle;
  auto* const created = new Handle(make(strdup(text == nullptr ? "" : text)));
  // The loser of a race is leaked.
  return handles[id].compare_exchange_strong(handle, created) ? created
                                                              : handle;
}

Domain* CreateDomain(const char* name) {
  return HandleFor<Domain>(name, [](const char* copy) {
    return Domain{1, copy};
  });
}

String* CreateString(const char* text) {
  return HandleFor<String>(text, [](const char* copy) { return String{copy}; });
}

// The style is set at first use, because ITT's static part creates a domain by
// itself until it has loaded the collector.
uint32_t StyleOf(const Domain& domain) {
  const std::atomic_ref style(domain.style);
  if (style == 0) {
    style =
        recorder::InternStyle({format::LabelOrigin::kNvtx,
                               InternName(absl::NullSafeStringView(domain.name),
                                          NameOrigin::kSource)});
  }
  return style;
}

// Returns zero if the name is not needed.
uint32_t NameOf(const Domain& domain, const String* name) {
  recorder::NoteActivity();
  const absl::string_view text =
      name == nullptr ? "(unnamed task)" : absl::NullSafeStringView(name->text);
  return recorder::WantsEvents() && recorder::WantsName(text)
             ? InternName(text, NameOrigin::kComputed, StyleOf(domain))
             : 0;
}

void BeginTask(const Domain* domain, const String* name) {
  if (domain != nullptr) {
    recorder::PushScope(StyleOf(*domain), NameOf(*domain, name));
  }
}

void EndTask(const Domain* domain) {
  if (domain != nullptr) recorder::PopScope(StyleOf(*domain));
}

void Mark(const Domain* domain, const String* text) {
  if (const uint32_t name = domain == nullptr ? 0 : NameOf(*domain, text)) {
    recorder::Mark(name);
  }
}

}  // namespace

const Hooks* GetHooks() {
  static constexpr Hooks kHooks = {CreateDomain, CreateString, BeginTask,
                                   EndTask, Mark};
  return &kHooks;
}

}  // namespace gpuprof::itt

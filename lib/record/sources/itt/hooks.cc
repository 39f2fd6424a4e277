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

// Returns the one handle for `text`, which make(copy of the text, its id)
// creates.
template <typename Handle>
Handle* HandleFor(const char* text, auto make) {
  static constinit std::array<std::atomic<Handle*>, recorder::kMaxNames + 1>
      handles = {};
  const uint32_t id =
      InternName(absl::NullSafeStringView(text), NameOrigin::kComputed);
  Handle* handle = handles[id];
  if (handle != nullptr) return handle;
  auto* const created =
      new Handle(make(strdup(text == nullptr ? "" : text), id));
  // The loser of a race is leaked.
  return handles[id].compare_exchange_strong(handle, created) ? created
                                                              : handle;
}

Domain* CreateDomain(const char* name) {
  return HandleFor<Domain>(name, [](const char* copy, uint32_t id) {
    return Domain{1, copy, nullptr,
                  recorder::InternStyle({format::LabelOrigin::kNvtx, id})};
  });
}

String* CreateString(const char* text) {
  return HandleFor<String>(text, [](const char* copy, uint32_t id) {
    return String{copy, nullptr, id};
  });
}

// Returns zero if the name is not needed.
uint32_t NameOf(const Domain& domain, const String* name) {
  recorder::NoteActivity();
  const absl::string_view text =
      name == nullptr ? "(unnamed task)" : recorder::NameText(name->id);
  return recorder::WantsEvents() && recorder::WantsName(text)
             ? InternName(text, NameOrigin::kComputed, domain.id)
             : 0;
}

// A domain that ITT's static part created has no id.
bool IsOwn(const Domain* domain) {
  return domain != nullptr && domain->id != 0;
}

void BeginTask(const Domain* domain, const String* name) {
  if (IsOwn(domain)) recorder::PushScope(domain->id, NameOf(*domain, name));
}

void EndTask(const Domain* domain) {
  if (IsOwn(domain)) recorder::PopScope(domain->id);
}

void Mark(const Domain* domain, const String* text) {
  if (const uint32_t name = IsOwn(domain) ? NameOf(*domain, text) : 0)
    recorder::Mark(name);
}

}  // namespace

const Hooks* GetHooks() {
  static constexpr Hooks kHooks = {CreateDomain, CreateString, BeginTask,
                                   EndTask, Mark};
  return &kHooks;
}

}  // namespace gpuprof::itt

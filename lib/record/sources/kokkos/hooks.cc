// Records Kokkos's regions, kernels, copies and fences as scopes in the domain
// "kokkos", its sections as ranges, and its allocations as marks and counters.
// Kokkos is told not to fence around each kernel, so a kernel's scope covers
// only its launch, and CUPTI attributes the GPU's time to it.
#include "record/sources/kokkos/hooks.h"

#include <array>
#include <atomic>
#include <cstring>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/identity/run_metadata.h"
#include "record/recorder/producer.h"
#include "record/recorder/pushed_scopes.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"

namespace gpuprof::kokkos {
namespace {

using recorder::InternName;
using recorder::NameOrigin;

constexpr std::array<const char*, 8> kKindNames = {
    "",      "region",    "parallel_for", "parallel_reduce", "parallel_scan",
    "fence", "deep_copy", "section"};

// The style of each Kind. That of 0, which has no category, also identifies the
// threads' stacks of open Kokkos scopes.
constinit std::array<std::atomic<uint32_t>, kKindNames.size()> styles = {};

// The bytes that are allocated in a memory space, by the name id of its
// counter.
struct SpaceUse {
  std::atomic<uint32_t> counter = 0;
  std::atomic<int64_t> bytes = 0;
};
constinit std::array<SpaceUse, 32> spaces = {};

// A section may be started and stopped many times. Its handle is the id of its
// name, which indexes the ids of the open ranges.
constinit std::array<std::atomic<uint64_t>, recorder::kMaxNames + 1> sections =
    {};

// Returns zero if the name is not needed.
uint32_t NameOf(absl::string_view text, Kind kind = Kind::kNone) {
  return recorder::WantsEvents() && recorder::WantsName(text)
             ? InternName(text, NameOrigin::kComputed,
                          styles[static_cast<size_t>(kind)])
             : 0;
}

absl::string_view NameOf(const Space& space) {
  return {space.name, strnlen(space.name, sizeof(space.name))};
}

void Start(uint64_t interface_version) {
  const uint32_t domain = InternName("kokkos", NameOrigin::kSource);
  for (uint32_t kind = 0; kind < styles.size(); ++kind) {
    styles[kind] =
        recorder::InternStyle({format::LabelOrigin::kGpuprof, domain, kind});
    recorder::SetAlias({recorder::AliasKey::kCategory, domain, kind},
                       InternName(kKindNames[kind], NameOrigin::kSource));
  }
  common::SetMetadata(format::Metadata::Kind::kVersion,
                      "Kokkos Tools interface", absl::StrCat(interface_version))
      .IgnoreError();
  recorder::NoteActivity();
}

void Push(Kind kind, const char* name) {
  recorder::PushScope(styles[0], NameOf(absl::NullSafeStringView(name), kind));
}

void Pop() { recorder::PopScope(styles[0]); }

void BeginCopy(const Space& to, const char* to_label, const Space& from,
               const char* from_label, uint64_t bytes) {
  const gpuprof_arg args[] = {arg("bytes", bytes),
                              arg("from", absl::NullSafeStringView(from_label)),
                              arg("to", absl::NullSafeStringView(to_label))};
  const std::string name =
      absl::StrCat("deep_copy ", NameOf(from), " to ", NameOf(to));
  recorder::PushScope(styles[0], NameOf(name, Kind::kCopy), args);
}

void Allocate(const Space& space, const char* label, uint64_t bytes,
              bool is_free) {
  const gpuprof_arg args[] = {arg("label", absl::NullSafeStringView(label)),
                              arg("space", NameOf(space)), arg("bytes", bytes)};
  if (const uint32_t name = NameOf(is_free ? "deallocate" : "allocate")) {
    recorder::Mark(name, args);
  }
  // The sums are kept while not recording, so that a later window has them.
  const uint32_t counter =
      InternName(absl::StrCat("Kokkos bytes in ", NameOf(space)),
                 NameOrigin::kSource, styles[0]);
  for (SpaceUse& use : spaces) {
    uint32_t owner = 0;
    if (!use.counter.compare_exchange_strong(owner, counter) &&
        owner != counter) {
      continue;
    }
    const auto change = static_cast<int64_t>(bytes);
    return recorder::Count(
        counter, static_cast<double>(use.bytes += is_free ? -change : change));
  }
}

uint32_t CreateSection(const char* name) {
  return InternName(absl::NullSafeStringView(name), NameOrigin::kComputed,
                    styles[static_cast<size_t>(Kind::kSection)]);
}

void SwitchSection(uint32_t section, bool on) {
  if (section == 0 || section >= sections.size()) return;
  recorder::EndRange(sections[section].exchange(0));
  if (on) sections[section] = recorder::BeginRange(section);
}

void Mark(const char* text) {
  if (const uint32_t name = NameOf(absl::NullSafeStringView(text))) {
    recorder::Mark(name);
  }
}

// Kokkos declares dozens of its own build settings this way. Only a few are
// kept.
void SetMetadata(const char* key, const char* value) {
  constexpr absl::string_view kOfKokkos[] = {
      "Kokkos Version",   "Default Device", "CPU architecture",
      "GPU architecture", "platform",       "compiler_family"};
  const absl::string_view name = absl::NullSafeStringView(key);
  if (absl::StartsWith(name, "KOKKOS_") || absl::StartsWith(name, "tools_")) {
    return;
  }
  const bool is_of_kokkos = absl::c_linear_search(kOfKokkos, name);
  common::SetMetadata(
      is_of_kokkos ? format::Metadata::Kind::kVersion
                   : format::Metadata::Kind::kUser,
      is_of_kokkos ? absl::StrCat("Kokkos ", absl::StripPrefix(name, "Kokkos "))
                   : std::string(name),
      absl::NullSafeStringView(value))
      .IgnoreError();
}

}  // namespace

const Hooks* GetHooks() {
  static constexpr Hooks kHooks = {Start,         Push,     Pop,
                                   BeginCopy,     Allocate, CreateSection,
                                   SwitchSection, Mark,     SetMetadata};
  return &kHooks;
}

}  // namespace gpuprof::kokkos

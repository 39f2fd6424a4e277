// Each thread has a cache, by a hash of the operator's name and inputs, of a
// call site and the name ids of the two texts that describe the inputs.
#include "torch_scopes.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <string_view>

#include "gpuprof/gpuprof.hpp"

namespace gpuprof::python {
namespace {

constexpr char kDomain[] = "cpu_op";

struct Entry {
  uint64_t hash;
  gpuprof_detail_site site;
  uint32_t shapes;  // Zero if shapes are not recorded.
  uint32_t dtypes;
};

// An entry is in one of the two places of its set, the newer one first.
using Set = std::array<Entry, 2>;
constexpr size_t kSets = 2048;

// Returns null if there is no memory. The cache is freed through a pthread key,
// because the destructors of thread_local objects may still run operators.
Set* ThreadCache() {
  thread_local Set* cache = nullptr;
  if (cache != nullptr) return cache;
  static const pthread_key_t kKey = [] {
    pthread_key_t key = 0;
    pthread_key_create(&key, [](void* sets) {
      cache = nullptr;
      std::free(sets);
    });
    return key;
  }();
  cache = static_cast<Set*>(std::calloc(kSets, sizeof(Set)));
  pthread_setspecific(kKey, cache);
  return cache;
}

// Names stay in memory for the life of the process. So once this many have been
// made, the texts of new shapes are copied with each operator instead. Returns
// zero then.
uint32_t InternText(const std::string& text) {
  constexpr uint32_t kMaxNames = 50'000;
  static std::atomic<bool> is_full = false;
  if (is_full) return 0;
  gpuprof_event event = {};
  event.name = text.data();
  event.length = text.size();
  const uint32_t id = gpuprof_detail_name(&event);
  if (id <= kMaxNames) return id;
  is_full = true;
  return 0;
}

gpuprof_scope Begin(Entry& entry) {
  if (__atomic_load_n(entry.site.domain_level, __ATOMIC_RELAXED) == 0) return 0;
  if (entry.shapes == 0) return gpuprof_detail_scope(&entry.site);
  std::array args = {arg("shapes", entry.shapes), arg("dtypes", entry.dtypes)};
  args[0].type = args[1].type = GPUPROF_DETAIL_NAME;
  return gpuprof_detail_scope_args(&entry.site, args.data(), args.size());
}

gpuprof_scope BeginNew(const char* name, const TensorLayout* layout,
                       std::span<const TorchValue> inputs, uint64_t hash,
                       Set* set) {
  static constexpr uint32_t kLevel = 1;
  Entry entry = {
      hash, {0, kLevel, &kLevel, 0, name, nullptr, kDomain, nullptr, 0}, 0, 0};
  if (layout != nullptr) {
    InputText text = {layout->dtype_names};
    InputWalker(*layout, text).Walk(inputs);
    // Every operator needs both arguments, or it would inherit those of the
    // operator around it.
    if (text.dtypes.empty()) text.dtypes = "none";
    constexpr size_t kMaxArgumentBytes = 512;
    if (text.shapes.size() > kMaxArgumentBytes) text.shapes = "too long";
    if (text.dtypes.size() > kMaxArgumentBytes) text.dtypes = "too long";
    entry.shapes = InternText(text.shapes);
    entry.dtypes = InternText(text.dtypes);
    if (entry.shapes == 0 || entry.dtypes == 0) {
      const std::array args = {arg("shapes", text.shapes),
                               arg("dtypes", text.dtypes)};
      return gpuprof_detail_scope_args(&entry.site, args.data(), args.size());
    }
  }
  const gpuprof_scope scope = Begin(entry);
  // Once the site has its id, it no longer needs `name`.
  if (set != nullptr && entry.site.id != 0) *set = {entry, set->front()};
  return scope;
}

}  // namespace

gpuprof_scope BeginOperatorScope(const char* name, const TensorLayout* layout,
                                 std::span<const TorchValue> inputs) {
  InputHash hash = {std::hash<std::string_view>()(name)};
  if (layout != nullptr) InputWalker(*layout, hash).Walk(inputs);
  Set* set = ThreadCache();
  if (set != nullptr) {
    set += hash.value % kSets;
    for (Entry& entry : *set) {
      if (entry.hash == hash.value && entry.site.id != 0) return Begin(entry);
    }
  }
  try {
    return BeginNew(name, layout, inputs, hash.value, set);
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

}  // namespace gpuprof::python

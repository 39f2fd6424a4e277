// Each thread has a cache, by a hash of the operator's name and inputs, of the
// ids of its name and of the texts that describe the inputs. PyTorch evicts
// most of it from the processor's cache between steps, so it is kept small.
#include "torch_scopes.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <new>
#include <string_view>

#include "gpuprof/gpuprof.hpp"

namespace gpuprof::python {
namespace {

constexpr char kDomain[] = "cpu_op";

struct Entry {
  // The hash without its low bits, most of which choose the entry's set.
  uint64_t tag : 48;
  uint64_t scalars : 16;  // Zero unless HasScalars().
  uint32_t site_id;       // Zero if the entry is free.
  uint16_t shapes;        // Zero if shapes are not recorded.
  uint16_t dtypes;
};

constexpr uint64_t TagOf(uint64_t hash) { return hash >> 16; }

struct Cache {
  // An entry is in one of the places of its set, the newest one first. A set is
  // one cache line.
  using Set = std::array<Entry, 4>;
  alignas(sizeof(Set)) std::array<Set, 1024> sets;
  // The operators' call sites differ only in their ids, so one serves all.
  gpuprof_detail_site site;
};

// Returns null if there is no memory. The cache is freed through a pthread key,
// because the destructors of thread_local objects may still run operators.
Cache* ThreadCache() {
  thread_local Cache* cache = nullptr;
  if (cache != nullptr) return cache;
  static const pthread_key_t kKey = [] {
    pthread_key_t key = 0;
    pthread_key_create(&key, [](void* old) {
      cache = nullptr;
      delete static_cast<Cache*>(old);
    });
    return key;
  }();
  cache = new (std::nothrow) Cache();
  pthread_setspecific(kKey, cache);
  return cache;
}

// Names stay in memory for the life of the process. So once this many have been
// made, the texts of new shapes are copied with each operator instead. Returns
// zero then.
uint16_t InternText(const std::string& text) {
  constexpr uint16_t kMaxNames = 50'000;
  static std::atomic<bool> is_full = false;
  if (is_full) return 0;
  gpuprof_event event = {};
  event.name = text.data();
  event.length = text.size();
  const uint32_t id = gpuprof_detail_name(&event);
  if (id <= kMaxNames) return static_cast<uint16_t>(id);
  is_full = true;
  return 0;
}

InputHash HashOfName(std::string_view name) {
  constexpr size_t kWord = sizeof(uint64_t);
  if (name.size() < kWord) return {std::hash<std::string_view>()(name)};
  InputHash hash = {0};
  hash.Add(name.size());
  for (size_t i = 0; i + kWord < name.size(); i += kWord) {
    hash.Add(ReadField<uint64_t>(name.data(), i));
  }
  hash.Add(ReadField<uint64_t>(name.data(), name.size() - kWord));
  return hash;
}

gpuprof_scope Begin(gpuprof_detail_site& site, const Entry& entry) {
  if (__atomic_load_n(site.domain_level, __ATOMIC_RELAXED) == 0) return 0;
  site.id = entry.site_id;
  if (entry.shapes == 0) return gpuprof_detail_scope(&site);
  std::array args = {arg("shapes", entry.shapes), arg("dtypes", entry.dtypes),
                     arg("scalars", static_cast<uint16_t>(entry.scalars))};
  args[0].type = args[1].type = args[2].type = GPUPROF_DETAIL_NAME;
  return gpuprof_detail_scope_args(&site, args.data(),
                                   entry.scalars == 0 ? 2 : 3);
}

[[gnu::noinline]] gpuprof_scope BeginNew(const char* name,
                                         const TensorLayout* layout,
                                         std::span<const TorchValue> inputs,
                                         uint64_t hash, Cache* cache) {
  static constexpr uint32_t kLevel = 1;
  gpuprof_detail_site site = {0,       kLevel,  &kLevel, 0, name,
                              nullptr, kDomain, nullptr, 0};
  Entry entry = {TagOf(hash), 0, 0, 0, 0};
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
    InputText scalars = {layout->dtype_names};
    const bool has_scalars = HasScalars(name);
    if (has_scalars) {
      InputWalker(*layout, scalars).WalkScalars(inputs);
      entry.scalars = InternText(scalars.shapes);
    }
    if (entry.shapes == 0 || entry.dtypes == 0 ||
        (has_scalars && entry.scalars == 0)) {
      const std::array args = {arg("shapes", text.shapes),
                               arg("dtypes", text.dtypes),
                               arg("scalars", scalars.shapes)};
      return gpuprof_detail_scope_args(&site, args.data(), has_scalars ? 3 : 2);
    }
  }
  const gpuprof_scope scope = Begin(site, entry);
  // Once the site has its id, it no longer needs `name`.
  if (cache != nullptr && site.id != 0) {
    cache->site = site;
    entry.site_id = site.id;
    Cache::Set& set = cache->sets[hash % cache->sets.size()];
    set = {entry, set[0], set[1], set[2]};
  }
  return scope;
}

}  // namespace

gpuprof_scope BeginOperatorScope(const char* name, const TensorLayout* layout,
                                 std::span<const TorchValue> inputs) {
  const std::string_view name_text = name;
  InputHash hash = HashOfName(name_text);
  if (layout != nullptr) {
    InputWalker(*layout, hash).Walk(inputs);
    if (HasScalars(name_text)) InputWalker(*layout, hash).WalkScalars(inputs);
  }
  Cache* const cache = ThreadCache();
  if (cache != nullptr) {
    for (const Entry& entry : cache->sets[hash.value % cache->sets.size()]) {
      if (entry.tag == TagOf(hash.value) && entry.site_id != 0) {
        return Begin(cache->site, entry);
      }
    }
  }
  try {
    return BeginNew(name, layout, inputs, hash.value, cache);
  } catch (const std::bad_alloc&) {
    return 0;
  }
}

}  // namespace gpuprof::python

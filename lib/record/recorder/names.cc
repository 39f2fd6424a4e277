// The process-wide table that interns the names of scopes, counters and threads
// as 32-bit ids. It is an insert-only, lock-free hash table in fixed-size
// static arrays, so it never calls malloc.
#include "record/recorder/names.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <optional>

#include "common/format/chunk.h"
#include "record/journal/journal.h"

namespace gpuprof::recorder {
namespace {

constexpr uint32_t kMaxTextBytes = 32U << 20;
constexpr uint32_t kHashSlots = 2 * kMaxNames;

// An AliasKey is stored in the table as if its bytes were a name. This reserved
// style keeps such keys apart from real names.
constexpr uint32_t kAliasKeyStyle = UINT32_MAX;

// A name's position in all_text, and its style.
struct Entry {
  uint32_t offset;
  uint32_t size;
  uint32_t style;
  uint32_t is_complete;  // Set last, for CopyNamesToJournal.
};

// The tables are zero-initialized, so a page uses memory only once it is
// written. entries and aliases are indexed by name id. hash_table holds name
// ids and uses linear probing.
constinit std::array<char, kMaxTextBytes> all_text = {};
constinit std::array<Entry, kMaxNames> entries = {};
constinit std::array<std::atomic<uint32_t>, kHashSlots> hash_table = {};
constinit std::array<std::atomic<uint32_t>, kMaxNames + 1> aliases = {};
constinit std::atomic<uint32_t> text_used = 0;
constinit std::atomic<uint32_t> names_used = 0;

// Atomically adds `amount` to `used` and returns the old value, or returns
// nullopt if that would exceed the limit for `origin`.
std::optional<uint32_t> Reserve(std::atomic<uint32_t>& used, uint32_t amount,
                                uint32_t limit, NameOrigin origin) {
  if (origin == NameOrigin::kComputed) limit = limit / 4 * 3;
  uint32_t before = used.load(std::memory_order_relaxed);
  do {
    if (before + amount > limit) return std::nullopt;
  } while (!used.compare_exchange_weak(before, before + amount));
  return before;
}

// Adds a name to the journal. Of the aliases, it gets only the names of NVTX
// categories, which the encoder looks up.
void AddToJournal(Journal& journal, uint32_t id) {
  if (entries[id].style != kAliasKeyStyle) {
    return journal.AddName(id, entries[id].style, NameText(id));
  }
  const auto key = StructOf<AliasKey>(id);
  if (key.kind != AliasKey::kCategory || aliases[id] == 0) return;
  const NameEntry::CategoryKey category = {key.first,
                                           static_cast<uint32_t>(key.second)};
  journal.AddName(aliases[id], NameEntry::kCategoryStyle, BytesOf(category));
}

// Copies `name` into a new entry, and returns its id or kOverflowName. The
// caller publishes the id in hash_table.
[[gnu::noinline]] uint32_t Store(absl::string_view name, NameOrigin origin,
                                 uint32_t style) {
  const auto size = static_cast<uint32_t>(name.size());
  const std::optional<uint32_t> index =
      Reserve(names_used, 1, kMaxNames - 1, origin);
  if (!index) return kOverflowName;
  const std::optional<uint32_t> offset =
      Reserve(text_used, size, kMaxTextBytes, origin);
  if (!offset) return kOverflowName;
  std::copy(name.begin(), name.end(), all_text.begin() + *offset);
  const uint32_t id = *index + 1;
  Entry& entry = entries[id];
  entry.offset = *offset;
  entry.size = size;
  entry.style = style;
  // If the journal is being opened now, either this thread sees the journal, or
  // CopyNamesToJournal sees the entry.
  std::atomic_ref(entry.is_complete).store(1);
  if (Journal* journal = Journal::Current()) AddToJournal(*journal, id);
  return id;
}

template <typename Word>
uint64_t Load(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

// Every scope with a computed name hashes its name, and absl::Hash takes twice
// as many instructions as this function. The seed is the table's randomized
// address, so that colliding names cannot be prepared in advance.
uint64_t Hash(absl::string_view name, uint64_t style) {
  uint64_t hash =
      reinterpret_cast<uintptr_t>(&hash_table) + name.size() + (style << 32);
  // Multiplies by 2^64 / golden ratio, and XORs the halves of the product.
  const auto mix = [&hash](uint64_t word) {
    const __uint128_t product =
        static_cast<__uint128_t>(hash + word) * 0x9E3779B97F4A7C15;
    hash = static_cast<uint64_t>(product ^ product >> 64);
  };
  const char* const end = name.data() + name.size();
  if (name.size() >= 8) {
    for (const char* at = name.data(); at < end - 8; at += 8) {
      mix(Load<uint64_t>(at));
    }
    mix(Load<uint64_t>(end - 8));
  } else if (name.size() >= 4) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): reads 4 bytes.
    mix(Load<uint32_t>(name.data()) << 32 | Load<uint32_t>(end - 4));
  } else {
    for (const char byte : name) mix(static_cast<uint8_t>(byte));
  }
  mix(0);  // Spreads a difference in the last bytes over the low bits.
  return hash;
}

// Like a == b. For a typical name, the call of memcmp would cost more than
// this.
[[gnu::always_inline]] inline bool AreEqual(absl::string_view a,
                                            absl::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto differ = [&](size_t at) {
    return Load<uint64_t>(&a[at]) != Load<uint64_t>(&b[at]);
  };
  if (size < 8) {
    return std::equal(a.begin(), a.end(), b.begin(), std::equal_to<>());
  }
  for (size_t at = 0; at < size - 8; at += 8) {
    if (differ(at)) return false;
  }
  return !differ(size - 8);
}

// Returns the id of `name`. If the name is new, inserts it if `origin` is
// given, and otherwise returns zero.
[[gnu::always_inline]] inline uint32_t LookUp(
    absl::string_view name, uint32_t style, std::optional<NameOrigin> origin) {
  name = name.substr(0, format::kMaxNameBytes);
  uint32_t stored = 0;
  // At most half of the slots are ever taken, so the probe ends.
  for (size_t probe = Hash(name, style);; ++probe) {
    std::atomic<uint32_t>& slot = hash_table[probe % kHashSlots];
    uint32_t id = slot.load(std::memory_order_acquire);
    if (id == 0) {
      if (!origin) return 0;
      // If another thread takes the slot first, `id` becomes its name. The
      // probe then goes on, and reuses `stored` for the next free slot.
      if (stored == 0) stored = Store(name, *origin, style);
      if (stored == kOverflowName || slot.compare_exchange_strong(id, stored)) {
        return stored;
      }
    }
    if (entries[id].style == style &&
        AreEqual({&all_text[entries[id].offset], entries[id].size}, name)) {
      return id;
    }
  }
}

}  // namespace

uint32_t InternName(absl::string_view name, NameOrigin origin, uint32_t style) {
  return LookUp(name, style, origin);
}

uint32_t FindName(absl::string_view name) {
  return LookUp(name, 0, std::nullopt);
}

uint32_t FindName(absl::string_view name, uint32_t style) {
  return LookUp(name, style, std::nullopt);
}

bool IsKnownName(absl::string_view name) {
  return FindName(name) != 0 ||
         std::ranges::any_of(hash_table, [name](const auto& slot) {
           const uint32_t id = slot.load(std::memory_order_acquire);
           return id != 0 && NameText(id) == name;
         });
}

uint32_t LastNameId() { return names_used; }

uint32_t StyleOf(uint32_t id) {
  return id >= kOverflowName ? 0 : entries[id].style;
}

// The key is interned like a name, and its id indexes `aliases`.
void SetAlias(const AliasKey& key, uint32_t id) {
  const uint32_t key_id =
      InternName(BytesOf(key), NameOrigin::kComputed, kAliasKeyStyle);
  if (aliases[key_id].exchange(id) == id || key_id == kOverflowName) return;
  if (Journal* journal = Journal::Current()) AddToJournal(*journal, key_id);
}

void CopyNamesToJournal() {
  Journal& journal = *Journal::Current();
  for (uint32_t id = 1, last = names_used; id <= last; ++id) {
    if (std::atomic_ref(entries[id].is_complete).load() != 0) {
      AddToJournal(journal, id);
    }
  }
}

uint32_t AliasOf(const AliasKey& key) {
  return aliases[LookUp(BytesOf(key), kAliasKeyStyle, std::nullopt)];
}

absl::string_view NameText(uint32_t id) {
  if (id >= kOverflowName) return "(too many names)";
  return {all_text.data() + entries[id].offset, entries[id].size};
}

}  // namespace gpuprof::recorder

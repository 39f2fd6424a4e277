// Adds event types, ranges and named arguments to a host chunk.
#include "record/encoder/host_chunk_builder.h"

#include <bit>
#include <type_traits>

namespace gpuprof::recorder {
namespace {

using format::ArgumentType;

// See HostChunkBuilder::NumberLayoutOf.
uint32_t NumberLayout(const Signature& signature) {
  if (signature.size() > 16) return 0;
  uint32_t layout = 1U << signature.size();
  for (size_t i = 0; i < signature.size(); ++i) {
    if (signature[i].type > ArgumentType::kReal) return 0;
    if (signature[i].type == ArgumentType::kReal) layout |= 1U << i;
  }
  return layout;
}

}  // namespace

uint32_t HostChunkBuilder::LookUpType(uint32_t tag) {
  const auto [entry, added] = types_.try_emplace(tag);
  if (!added) return entry->second;
  history.tags.push_back(tag);
  const uint32_t name = NameOf(tag);
  if (KindOf(tag) != kArguments) {
    // The encoder's fast loop relies on the name having an entry.
    static_cast<void>(name_totals[name]);
    return entry->second = chunk.AddType(
               static_cast<format::EventKind>(KindOf(tag)), NameInChunk(name));
  }
  const uint32_t type = chunk.AddArgumentsType(SignatureInChunk(name));
  number_layouts_.resize(type + 1);
  const Signature& keys = SignatureOf(name).keys;
  number_layouts_[type] = keys.size() == 2 && keys[0].is_name && keys[1].is_name
                              ? kTwoNames
                              : NumberLayout(keys);
  return entry->second = type;
}

HostChunkBuilder::ChunkSignature& HostChunkBuilder::SignatureOf(uint32_t id) {
  const auto [entry, added] = signatures_.try_emplace(id);
  if (added) entry->second.keys = ParseSignature(lookup_.Text(id));
  return entry->second;
}

uint32_t HostChunkBuilder::SignatureInChunk(uint32_t id) {
  ChunkSignature& signature = SignatureOf(id);
  if (signature.number != format::kNoId) return signature.number;
  std::vector<std::pair<format::NameId, ArgumentType>> keys;
  for (const auto& [key, type, is_name] : signature.keys) {
    keys.emplace_back(chunk.names().Intern(key), type);
  }
  return signature.number = chunk.AddSignature(keys);
}

void HostChunkBuilder::AddValues(ArgumentSlots arguments,
                                 format::ArgumentColumns& columns) {
  const auto add_integer = [&columns](int64_t value) {
    format::AppendVarint(format::ZigZag(value), columns.integers);
  };
  const auto add = [&]<typename T>(absl::string_view /*key*/, T value) {
    if constexpr (std::is_same_v<T, int64_t>) {
      add_integer(value);
    } else if constexpr (std::is_same_v<T, double>) {
      format::AppendFixed(std::bit_cast<uint64_t>(value), columns.reals);
    } else if constexpr (std::is_same_v<T, uint32_t>) {
      add_integer(NameInChunk(value).index());
    } else if constexpr (std::is_same_v<T, absl::string_view>) {
      add_integer(chunk.names().Intern(value).index());
    } else {
      add_integer(std::ssize(value));
      for (const Slot item : value) add_integer(std::bit_cast<int64_t>(item));
    }
  };
  ForEachArgument(SignatureOf(NameOf(arguments[0].tag)).keys, arguments, add);
}

void HostChunkBuilder::AddWork(uint32_t name, int64_t duration_ns,
                               ArgumentSlots arguments) {
  if (arguments.empty()) return;
  const auto add = [&]<typename T>(absl::string_view key, T value) {
    if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, double>) {
      const std::optional<format::DeclaredWork> kind = format::WorkOfKey(key);
      if (!kind || !format::IsValidWork(static_cast<double>(value))) return;
      const uint32_t row =
          totals.RowOf(format::Total::Kind::kWork, name, format::kNoId, *kind);
      totals.Add(row, duration_ns);
      totals[row].work += static_cast<double>(value);
    }
  };
  ForEachArgument(SignatureOf(NameOf(arguments[0].tag)).keys, arguments, add);
}

void HostChunkBuilder::AddRange(const format::Range& range,
                                ArgumentSlots arguments) {
  const bool is_summary = totals_from_ns != INT64_MAX;
  const uint32_t name = range.name.index();
  if (is_summary && range.end_tid != 0) {
    AddWork(name, range.duration_ns, arguments);
  }
  // A summary sums a range only if it began and ended within this chunk. If an
  // earlier chunk lists it as open, whoever reads the trace needs its end.
  if (range.end_tid != 0 && range.begin_ns > totals_from_ns) {
    totals.Add(totals.RowOf(format::Total::Kind::kRange, name),
               range.duration_ns);
    return;
  }
  if (is_summary && range.end_tid != 0) {
    listed_ranges.emplace_back(name, range.duration_ns);
  }
  if (is_summary || arguments.empty()) {
    chunk.AddRange(range, NameInChunk(name));
  } else {
    chunk.AddRange(range, NameInChunk(name),
                   SignatureInChunk(NameOf(arguments[0].tag)));
    AddValues(arguments, chunk.range_arguments());
  }
  if (range.end_tid != 0 && interval != nullptr) interval->AddRange(range, {});
}

}  // namespace gpuprof::recorder

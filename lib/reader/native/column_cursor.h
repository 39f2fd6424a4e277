// Bounds-checked access to a chunk's tables. A table is a protobuf message with
// one repeated field for each column (see proto/trace.proto).
//
// A chunk is a self-contained block of a trace, with its own list of names. A
// decoder creates one cursor for the chunk, and uses it for all tables. A
// column called *_plus_one stores index + 1, so that zero can mean none. A
// label holds the attributes of a name from NVTX, OpenMP, OpenACC or MPI.
#ifndef GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_
#define GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/model/name_table.h"
#include "reader/native/chunk_loader.h"
#include "reader/native/decode.h"

namespace gpuprof::reader::native {

// Iterates over the rows of one table at a time:
//
//   for (cursor.BeginTable(); cursor.Next(table.kind());) {
//     Use(cursor.Get(table.kind()), cursor.Get(table.bytes()));
//   }
//
// After a failed check, Next() returns false and invalid reads return harmless
// defaults, so callers need to test ok() only once, at the end.
class ColumnCursor {
 public:
  ColumnCursor(const proto::Chunk& chunk, NameTable& names)
      : chunk_(chunk), names_(names) {
    for (const proto::Label& label : chunk.labels()) {
      labels_[label.name()] = &label;
    }
  }

  [[nodiscard]] bool ok() const { return ok_; }

  void BeginTable() { row_ = -1; }
  // Moves to the next row. Returns false past the end of `column`.
  bool Next(const auto& column) { return Next(column.size()); }
  bool Next(int rows) { return ++row_ < rows && ok_; }

  // Returns the current row's value. A column that is too short is an error.
  template <typename Column>
  auto Get(const Column& column) {
    return Require(row_ < column.size()) ? column.Get(row_)
                                         : typename Column::value_type();
  }

  // Like Get, for an optional column: an absent column reads as zeros.
  template <typename Column>
  auto GetOrZero(const Column& column) {
    return column.empty() ? typename Column::value_type() : Get(column);
  }

  // Like Get. A value added by a later format version becomes kUnknown.
  template <typename Enum>
  Enum GetEnum(const auto& column) {
    return DecodeNumber<Enum>(Get(column));
  }

  // Returns base + delta, which must be a valid time, duration or id: in the
  // range [0, kMaxTimeNs].
  int64_t CheckedAdd(int64_t base, uint64_t delta) {
    const uint64_t sum = static_cast<uint64_t>(base) + delta;
    return Require(sum <= kMaxTimeNs) ? static_cast<int64_t>(sum) : 0;
  }

  // Translates an index into the chunk's names to an id in the job's NameTable.
  // Kernel names are demangled, and API calls lose their version suffix.
  enum NameKind : uint8_t { kPlain, kKernel, kApiCall, kNumNameKinds };
  format::NameId Name(uint32_t index, NameKind kind = kPlain) {
    if (!Require(std::cmp_less(index, chunk_.names_size()))) return 0;
    ids_[kind].resize(chunk_.names_size(), format::kNoId);
    format::NameId& id = ids_[kind][index];
    if (id != format::kNoId) return id;
    const std::string& text = chunk_.names(static_cast<int>(index));
    if (const proto::Label* label = FindLabel(index)) {
      return id = names_.InternLabelled(text,
                                        DecodeMessage<format::Label>(*label));
    }
    return id = kind == kKernel    ? names_.InternKernel(text)
                : kind == kApiCall ? names_.InternCall(text)
                                   : names_.Intern(text);
  }

  // Like Name, for a *_plus_one column. Returns kNoId for zero.
  format::NameId OptionalName(uint32_t index_plus_one) {
    return index_plus_one == 0 ? format::kNoId : Name(index_plus_one - 1);
  }
  // Returns the raw text of a name in a *_plus_one column, or "" for zero.
  absl::string_view OptionalText(uint32_t index_plus_one) {
    if (index_plus_one == 0 ||
        !Require(std::cmp_less_equal(index_plus_one, chunk_.names_size()))) {
      return "";
    }
    return chunk_.names(static_cast<int>(index_plus_one - 1));
  }

  // Whether the name at `index` is that of an OpenMP construct.
  [[nodiscard]] bool IsOpenMp(uint32_t index) const {
    const proto::Label* label = FindLabel(index);
    return label != nullptr && label->origin() == proto::Label::OPENMP;
  }

  // Marks the chunk as invalid unless `condition` holds. Returns `condition`.
  bool Require(bool condition) {
    ok_ = ok_ && condition;
    return condition;
  }

 private:
  // Returns the label of the name at `index`, or null if it has none.
  [[nodiscard]] const proto::Label* FindLabel(uint32_t index) const {
    const auto found = labels_.find(index);
    return found == labels_.end() ? nullptr : found->second;
  }

  const proto::Chunk& chunk_;
  NameTable& names_;
  absl::flat_hash_map<uint32_t, const proto::Label*> labels_;
  // The results of Name(), by kind and index, or kNoId if not yet computed.
  std::array<std::vector<format::NameId>, kNumNameKinds> ids_;
  int row_ = -1;
  bool ok_ = true;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_

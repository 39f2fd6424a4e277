// Walks the rows of a chunk's tables, and notices when they make no sense.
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

// After a fault it returns harmless values, so callers check ok() only once.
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
  // Steps to the next row, if `column` has one.
  bool Next(const auto& column) { return Next(column.size()); }
  bool Next(int rows) { return ++row_ < rows && ok_; }

  template <typename Column>
  auto Get(const Column& column) {
    return Require(row_ < column.size()) ? column.Get(row_)
                                         : typename Column::value_type();
  }

  // For a column that may be left out.
  template <typename Column>
  auto GetOrZero(const Column& column) {
    return column.empty() ? typename Column::value_type() : Get(column);
  }

  // A value from a later version becomes kUnknown.
  template <typename Enum>
  Enum GetEnum(const auto& column) {
    return DecodeNumber<Enum>(Get(column));
  }

  // Returns `base + step`, which must be a time, a duration or an id.
  int64_t Advance(int64_t base, uint64_t step) {
    const uint64_t sum = static_cast<uint64_t>(base) + step;
    return Require(sum <= kMaxTimeNs) ? static_cast<int64_t>(sum) : 0;
  }

  // Translates an index into the chunk's names to an id of the job's NameTable.
  enum NameKind : uint8_t { kPlain, kKernel, kApiCall, kNameKinds };
  format::NameId Name(uint32_t index, NameKind kind = kPlain) {
    if (!Require(std::cmp_less(index, chunk_.names_size()))) return 0;
    ids_[kind].resize(chunk_.names_size(), format::kNoId);
    format::NameId& id = ids_[kind][index];
    if (id != format::kNoId) return id;
    const std::string& text = chunk_.names(static_cast<int>(index));
    if (const proto::Label* label = LabelOf(index)) {
      return id = names_.InternLabelled(text,
                                        DecodeMessage<format::Label>(*label));
    }
    return id = kind == kKernel    ? names_.InternKernel(text)
                : kind == kApiCall ? names_.InternCall(text)
                                   : names_.Intern(text);
  }

  format::NameId NameIfAny(uint32_t index_plus_one) {
    return index_plus_one == 0 ? format::kNoId : Name(index_plus_one - 1);
  }
  // As it stands in the chunk. Empty for none.
  absl::string_view TextIfAny(uint32_t index_plus_one) {
    if (index_plus_one == 0 ||
        !Require(std::cmp_less_equal(index_plus_one, chunk_.names_size()))) {
      return "";
    }
    return chunk_.names(static_cast<int>(index_plus_one - 1));
  }

  [[nodiscard]] bool IsOfOpenMp(uint32_t index) const {
    const proto::Label* label = LabelOf(index);
    return label != nullptr && label->origin() == proto::Label::OPENMP;
  }

  bool Require(bool condition) {
    ok_ = ok_ && condition;
    return condition;
  }

 private:
  // Null for a plain name.
  [[nodiscard]] const proto::Label* LabelOf(uint32_t index) const {
    const auto found = labels_.find(index);
    return found == labels_.end() ? nullptr : found->second;
  }

  const proto::Chunk& chunk_;
  NameTable& names_;
  absl::flat_hash_map<uint32_t, const proto::Label*> labels_;
  std::array<std::vector<format::NameId>, kNameKinds> ids_;  // A cache.
  int row_ = -1;
  bool ok_ = true;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_

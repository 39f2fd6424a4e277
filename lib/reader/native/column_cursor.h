// Walks the rows of a chunk's tables, and notices when they make no sense.
#ifndef GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_
#define GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/import/text/spellings.h"
#include "reader/model/name_table.h"
#include "reader/native/chunk_loader.h"

namespace gpuprof::reader::native {

// After a fault it returns harmless values, so callers check ok() only once.
class ColumnCursor {
 public:
  using Intern = format::NameId (NameTable::*)(absl::string_view);

  ColumnCursor(const proto::Chunk& chunk, NameTable& names)
      : chunk_(chunk), names_(names) {
    for (const proto::Label& label : chunk.labels()) {
      labels_[label.name()] = &label;
    }
  }

  [[nodiscard]] bool ok() const { return ok_; }

  // `intern` says what kind of names the table has.
  void BeginTable(Intern intern = &NameTable::Intern) {
    row_ = -1;
    intern_ = intern;
    ids_.clear();
  }
  // Steps to the next row, if `column` has one.
  template <typename Column>
  bool Next(const Column& column) {
    return ++row_ < column.size() && ok_;
  }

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
  template <typename Enum, typename Column>
  Enum GetEnum(const Column& column, Enum last) {
    return EnumNumbered(Get(column), last);
  }

  // Returns `base + step`, which must be a time, a duration or an id.
  int64_t Advance(int64_t base, uint64_t step) {
    const uint64_t sum = static_cast<uint64_t>(base) + step;
    return Require(sum <= kMaxTimeNs) ? static_cast<int64_t>(sum) : 0;
  }

  format::NameId Name(uint32_t index) {
    if (!Require(std::cmp_less(index, chunk_.names_size()))) return 0;
    ids_.resize(chunk_.names_size());
    std::optional<format::NameId>& id = ids_[index];
    if (id) return *id;
    const std::string& text = chunk_.names(static_cast<int>(index));
    const proto::Label* label = LabelOf(index);
    id = label != nullptr ? names_.InternLabelled(text, Decode(*label))
                          : (names_.*intern_)(text);
    return *id;
  }

  // For a table with names of several kinds.
  format::NameId NameAs(Intern intern, uint32_t index) {
    return Require(std::cmp_less(index, chunk_.names_size()))
               ? (names_.*intern)(chunk_.names(static_cast<int>(index)))
               : 0;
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

  static format::Label Decode(const proto::Label& in) {
    return {static_cast<format::LabelOrigin>(in.origin()),
            in.domain(),
            in.category(),
            in.has_color() ? std::optional(in.color()) : std::nullopt,
            in.file(),
            in.line(),
            in.address(),
            in.build_id()};
  }

  const proto::Chunk& chunk_;
  NameTable& names_;
  absl::flat_hash_map<uint32_t, const proto::Label*> labels_;
  Intern intern_ = &NameTable::Intern;
  std::vector<std::optional<format::NameId>> ids_;
  int row_ = -1;
  bool ok_ = true;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_

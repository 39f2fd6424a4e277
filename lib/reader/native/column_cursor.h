// Walks the rows of a chunk's tables, and notices when they make no sense.
#ifndef GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_
#define GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "reader/name_table.h"
#include "reader/native/chunk_loader.h"

namespace gpuprof::reader::native {

// After a fault it returns harmless values, so callers check ok() only once.
class ColumnCursor {
 public:
  using Intern = format::NameId (NameTable::*)(absl::string_view);

  ColumnCursor(const proto::Chunk& chunk, NameTable& names)
      : chunk_(chunk), names_(names) {}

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

  // An enum that the trace numbers as the struct does. A value from a later
  // version becomes kUnknown.
  template <typename Enum, typename Column>
  Enum GetEnum(const Column& column, Enum last) {
    const auto value = static_cast<uint32_t>(Get(column));
    return value <= static_cast<uint32_t>(last) ? static_cast<Enum>(value)
                                                : Enum::kUnknown;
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
    if (!id) id = (names_.*intern_)(chunk_.names(static_cast<int>(index)));
    return *id;
  }

  bool Require(bool condition) {
    ok_ = ok_ && condition;
    return condition;
  }

 private:
  const proto::Chunk& chunk_;
  NameTable& names_;
  Intern intern_ = &NameTable::Intern;
  std::vector<std::optional<format::NameId>> ids_;
  int row_ = -1;
  bool ok_ = true;
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_COLUMN_CURSOR_H_

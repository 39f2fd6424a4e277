// Cuts the lines of a table that nvprof printed, aligned or as CSV, into cells.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_TABLE_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_TABLE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace gpuprof::reader::nvprof {

class TextTable {
 public:
  // Nothing unless the line heads a trace.
  static std::optional<TextTable> FromHeader(absl::string_view line);

  enum class Line : uint8_t { kRow, kBrokenRow, kOther };
  // A row replaces the cells.
  Line Take(absl::string_view line);

  [[nodiscard]] bool is_csv() const { return separator_ != ' '; }
  [[nodiscard]] bool Has(absl::string_view column) const {
    return Find(column).has_value();
  }
  // Whether a time had no unit, in its cell or under the header.
  [[nodiscard]] bool lacks_units() const { return lacks_units_; }

  // Empty or nothing for an absent column, and for a dash.
  [[nodiscard]] absl::string_view Text(absl::string_view column) const;
  [[nodiscard]] std::optional<int64_t> Integer(absl::string_view column) const;
  // In nanoseconds or bytes. A row's throughput tells which megabyte is meant.
  std::optional<int64_t> Quantity(absl::string_view column);

 private:
  [[nodiscard]] std::vector<std::string> Split(absl::string_view line) const;

  [[nodiscard]] std::optional<size_t> Find(absl::string_view column) const;
  // The number and the unit.
  [[nodiscard]] std::pair<std::string, absl::string_view> Parts(
      absl::string_view column) const;
  void NoteIfDecimal();

  char separator_ = ' ';
  size_t width_ = SIZE_MAX;
  absl::flat_hash_map<std::string, size_t> columns_;  // In lower case.
  std::vector<std::string> units_;
  std::vector<std::string> cells_;
  bool lacks_units_ = false;
  bool decimal_ = false;
};

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_TABLE_H_

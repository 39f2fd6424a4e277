// What the columns of a log mean.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_COLUMNS_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_COLUMNS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/telemetry.h"
#include "reader/import/text/cells.h"

namespace gpuprof::reader::smi {

struct Column {
  enum Role : uint8_t {
    kOther,
    kValue,
    kEnergyCount,  // Grows.
    kReasons,      // NVML's bits.
    kFlag,         // Of one reason.
    kDate,
    kTime,
    kIndex,
    kEntity,  // As in "GPU 0".
    kUuid,
    kBusId,
    kName,
    kDriver,
  };

  // Nothing if the cell holds no such number.
  [[nodiscard]] std::optional<double> NumberIn(absl::string_view cell) const;

  Role role = kOther;
  format::Metric metric = format::Metric::kUnknown;
  absl::string_view unit = {};  // If its cells name none.
  bool whole = true;
  std::string heading = {};
};

struct Layout {
  // Nothing unless the line is a header.
  static std::optional<Layout> OfHeader(absl::string_view line);
  // Of the option --columns. It does not know the separator.
  static absl::StatusOr<Layout> OfNames(absl::string_view names);

  [[nodiscard]] bool Has(Column::Role role) const;

  char separator = 0;
  std::vector<Column> columns;
  // The tool printed it with spaces, so empty cells are no columns.
  bool aligned = false;
};

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_COLUMNS_H_

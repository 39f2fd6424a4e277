// Maps the column headings of an nvidia-smi or dcgmi log to gpuprof's metrics,
// and converts the cells to those metrics' units.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_COLUMNS_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_COLUMNS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/format/telemetry.h"
#include "reader/import/text/cells.h"

namespace gpuprof::reader::smi {

// One column of a log, and what its cells mean.
struct Column {
  // log_parser.cc relies on the order: numeric roles come before kDate, and the
  // GPU's text attributes after kEntity.
  enum Role : uint8_t {
    kOther,          // Ignored.
    kValue,          // A sample of `metric`.
    kEnergyCounter,  // A cumulative energy counter, in millijoules.
    kThrottleMask,   // NVML's bit mask of clock throttle reasons.
    kFlag,           // Whether, or how much, one throttle reason was active.
    kDate,
    kTime,
    kIndex,
    kEntity,  // DCGM's entity, such as "GPU 0".
    kUuid,
    kBusId,
    kName,
    kDriver,
  };

  // Returns the cell's value in the metric's unit, or nullopt if the cell is
  // not a plausible value for this column.
  [[nodiscard]] std::optional<double> ParseValue(absl::string_view cell) const;

  Role role = kOther;
  format::Metric metric = format::Metric::kUnknown;
  absl::string_view unit = {};  // Assumed for a cell without a unit.
  bool is_integer = true;       // The tool prints no decimals in this column.
  std::string heading = {};
};

// The columns of a log, and how they are separated.
struct Layout {
  // Returns nullopt unless `line` is the header of a known kind of log.
  static std::optional<Layout> FromHeader(absl::string_view line);
  // Parses the comma-separated names of the option --columns, for a log without
  // a header. The result's `separator` is 0.
  static absl::StatusOr<Layout> FromNames(absl::string_view names);

  [[nodiscard]] bool Has(Column::Role role) const;

  char separator = 0;  // If 0, it is detected on each line.
  std::vector<Column> columns;
  // The tool aligned the columns with spaces. Empty cells are then padding that
  // a spreadsheet split up, and not columns.
  bool is_aligned = false;
};

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_COLUMNS_H_

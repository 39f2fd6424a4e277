// Gathers a log's rows, and gives each its GPU.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_ROWS_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_ROWS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/format/telemetry.h"
#include "reader/import/smi/columns.h"
#include "reader/import/smi/stamps.h"

namespace gpuprof::reader::smi {

struct Row {
  format::Sample sample;  // Without its span.
  std::optional<Stamp> stamp;
  std::optional<double> millijoules;
};

class Rows {
 public:
  // For a log without a header.
  explicit Rows(std::optional<Layout> given) : layout_(std::move(given)) {}

  void Take(absl::string_view line);

  [[nodiscard]] bool has_layout() const { return layout_.has_value(); }
  [[nodiscard]] bool names_gpus() const { return names_gpus_; }

  std::vector<Row> rows;
  std::map<uint32_t, format::PhysicalGpu> boards;
  uint64_t invalid = 0;
  uint64_t of_instances = 0;
  std::string first_fault;
  bool has_unnamed_loss = false;  // Of a GPU that matches none of the rows.

 private:
  [[nodiscard]] Cells CellsOf(absl::string_view line) const;
  absl::Status Add(const Cells& cells);
  // Returns whether the line is nvidia-smi's error about a lost GPU.
  bool TakeLossOfGpu(absl::string_view line);
  // `board` has the index kNoId if the row has none.
  absl::Status Place(format::PhysicalGpu board, Row& row);

  std::optional<Layout> layout_;
  bool names_gpus_ = false;
  bool last_had_unit_ = false;
  std::map<std::string, uint32_t> indices_;
};

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_ROWS_H_

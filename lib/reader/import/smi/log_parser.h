// Parses the lines of an nvidia-smi or dcgmi log into telemetry samples, and
// works out which GPU each row belongs to. log.cc then assigns the times.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_LOG_PARSER_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_LOG_PARSER_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/format/telemetry.h"
#include "reader/import/smi/columns.h"
#include "reader/import/smi/timestamps.h"

namespace gpuprof::reader::smi {

// One row of the log: one GPU at one time.
struct Row {
  format::Sample sample;  // Its span is not set yet.
  std::optional<Timestamp> timestamp;
  std::optional<double> millijoules;  // The cumulative energy counter.
};

class LogParser {
 public:
  // `layout` comes from --columns, for a log without a header. A header in the
  // log replaces it.
  explicit LogParser(std::optional<Layout> layout)
      : layout_(std::move(layout)) {}

  // Call it for each line, and then read the public fields.
  void ParseLine(absl::string_view line);

  [[nodiscard]] bool has_layout() const { return layout_.has_value(); }
  // Whether any row identified its GPU by index, UUID or PCI bus id.
  [[nodiscard]] bool has_gpu_ids() const { return has_gpu_ids_; }

  std::vector<Row> rows;
  std::map<uint32_t, format::PhysicalGpu> gpus;  // By index.
  uint64_t invalid_lines = 0;
  uint64_t mig_rows = 0;    // Rows of MIG instances, which are skipped.
  std::string first_error;  // Describes the first invalid line.
  // Whether the log reports a lost GPU that cannot be identified.
  bool has_unknown_lost_gpu = false;

 private:
  [[nodiscard]] Cells SplitRow(absl::string_view line) const;
  // Appends a Row to `rows`. An error's message, such as "is truncated", is
  // worded to follow a quotation of the line in `first_error`.
  absl::Status AddRow(const Cells& cells);
  // If `line` is nvidia-smi's error about a lost GPU, records the loss and
  // returns true.
  bool ParseLostGpu(absl::string_view line);
  // Registers `gpu` and assigns `row` to it. If its index is kNoId, because the
  // log has none, an index is made up.
  absl::Status AssignGpu(format::PhysicalGpu gpu, Row& row);

  std::optional<Layout> layout_;
  bool has_gpu_ids_ = false;
  // Whether the last cell of the previous row had a unit.
  bool last_had_unit_ = false;
  // The made-up indices, by UUID, bus id and name.
  std::map<std::string, uint32_t> indices_;
};

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_LOG_PARSER_H_

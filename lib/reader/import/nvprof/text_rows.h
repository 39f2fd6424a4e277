// Turns the rows of one printed GPU trace into records.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_ROWS_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_ROWS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "reader/import/in_memory/trace.h"
#include "reader/import/nvprof/text_table.h"

namespace gpuprof::reader::nvprof {

class TextRows {
 public:
  TextRows(TextTable table, NameTable& names)
      : table_(std::move(table)), names_(names) {}

  void Take(absl::string_view line);
  absl::StatusOr<std::unique_ptr<loaded::Trace>> Finish();

  loaded::Trace& trace() { return *trace_; }

 private:
  // Until Finish, a GPU whose number is cut off stands under a provisional one.
  uint32_t DeviceIn(absl::string_view cell, absl::string_view context);
  void NumberDevices();

  void AddKernel(const format::Span& span, const format::StreamId& place,
                 absl::string_view name);
  void AddCopy(const format::Span& span, const format::StreamId& place,
               format::CopyKind kind);
  void AddPaging(const format::Span& span, const format::StreamId& place,
                 absl::string_view what);

  TextTable table_;
  NameTable& names_;
  std::unique_ptr<loaded::Trace> trace_ = std::make_unique<loaded::Trace>();
  std::map<uint32_t, uint32_t> unnumbered_;  // By context.
};

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_TEXT_ROWS_H_

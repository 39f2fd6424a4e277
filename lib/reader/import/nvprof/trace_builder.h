// Converts the rows of one table that `nvprof --print-gpu-trace` printed into
// the records of an in-memory trace.
#ifndef GPUPROF_LIB_READER_IMPORT_NVPROF_TRACE_BUILDER_H_
#define GPUPROF_LIB_READER_IMPORT_NVPROF_TRACE_BUILDER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "reader/import/in_memory/trace.h"
#include "reader/import/nvprof/text_table.h"

namespace gpuprof::reader::nvprof {

// gpu_trace.cc creates one builder for each table, from the table's header.
class TraceBuilder {
 public:
  TraceBuilder(TextTable table, NameTable& names)
      : table_(std::move(table)), names_(names) {}

  // Call it for each line after the table's header.
  void ParseLine(absl::string_view line);
  // Returns the trace, or an error if a required column or unit is missing.
  // Call it once.
  absl::StatusOr<std::unique_ptr<in_memory::Trace>> Finish();

  in_memory::Trace& trace() { return *trace_; }

 private:
  // Returns the device id in a cell such as "Tesla V100 (0)", or kNoId for an
  // empty cell. nvprof truncates long names, which drops the id. Such a device
  // gets a provisional id, one for each CUDA context. `context` is the cell
  // with the context's id, or "".
  uint32_t ParseDevice(absl::string_view cell, absl::string_view context);
  // Replaces the provisional device ids in all records.
  void AssignDeviceIds();

  void AddKernel(const format::Span& span, const format::StreamId& stream,
                 absl::string_view name);
  void AddCopy(const format::Span& span, const format::StreamId& stream,
               format::CopyKind kind);
  void AddUvmEvent(const format::Span& span, const format::StreamId& stream,
                   absl::string_view name);

  TextTable table_;
  NameTable& names_;
  std::unique_ptr<in_memory::Trace> trace_ =
      std::make_unique<in_memory::Trace>();
  // Provisional device ids, by context id.
  std::map<uint32_t, uint32_t> provisional_ids_;
};

}  // namespace gpuprof::reader::nvprof

#endif  // GPUPROF_LIB_READER_IMPORT_NVPROF_TRACE_BUILDER_H_

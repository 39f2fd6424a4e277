// Converts the records of rocprofv3, AMD's profiler, to an in_memory::Trace.
// Its three formats (JSON, CSV and rocpd) hold the same records.
#ifndef GPUPROF_LIB_READER_IMPORT_ROCPROF_TRACE_BUILDER_H_
#define GPUPROF_LIB_READER_IMPORT_ROCPROF_TRACE_BUILDER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::rocprof {

// A time that is missing or is not a number is nullopt.
struct Times {
  std::optional<int64_t> start_ns;
  std::optional<int64_t> end_ns;
  int64_t correlation = 0;
};

// An agent is a CPU or a GPU.
struct Agent {
  uint64_t id = 0;  // By which the records refer to it.
  bool is_gpu = false;
  std::string name;
  uint32_t compute_units = 0;
  uint32_t wavefront_size = 64;
};

struct Dispatch {
  Times times;
  uint64_t agent = 0;
  uint32_t queue = 0;
  uint32_t stream = 0;
  std::array<uint32_t, 3> grid = {};  // In work-items, not in workgroups.
  std::array<uint32_t, 3> workgroup = {};
  uint32_t lds_bytes = 0;
  uint32_t scratch_bytes = 0;  // Per work-item.
  uint32_t vector_registers = 0;
};

struct MemoryCopy {
  Times times;
  uint64_t source_agent = 0;
  uint64_t destination_agent = 0;
  uint32_t stream = 0;
  std::optional<uint64_t> bytes;
};

// Builds the trace of one process. Add the agents first, in their order.
class TraceBuilder {
 public:
  explicit TraceBuilder(NameTable& names) : names_(names) {}

  ProcessSummary& summary() { return trace_->summary; }
  [[nodiscard]] bool empty() const { return trace_->empty(); }

  void AddAgent(const Agent& agent);
  void AddDispatch(const Dispatch& dispatch, absl::string_view kernel);
  // `direction` is like MEMORY_COPY_HOST_TO_DEVICE.
  void AddCopy(const MemoryCopy& copy, absl::string_view direction);
  // Adds a HIP call, an RCCL call or a ROCTx range, as `domain` says. For
  // ROCTx, `name` is the message.
  void AddRegion(const Times& times, absl::string_view domain,
                 absl::string_view name, uint32_t tid);

  ProcessSource Finish(const OpenContext& context) &&;

 private:
  std::optional<format::Span> Include(const Times& times);
  // Returns the index among the GPUs, or the agent's own number if the file
  // does not list its agents.
  [[nodiscard]] uint32_t GpuOf(uint64_t agent) const;

  NameTable& names_;
  std::unique_ptr<in_memory::Trace> trace_ =
      std::make_unique<in_memory::Trace>();
  absl::flat_hash_map<uint64_t, uint32_t> gpus_;  // By agent.
  std::vector<uint32_t> queues_;                  // Of each kernel.
  bool has_streams_ = false;
};

}  // namespace gpuprof::reader::rocprof

#endif  // GPUPROF_LIB_READER_IMPORT_ROCPROF_TRACE_BUILDER_H_

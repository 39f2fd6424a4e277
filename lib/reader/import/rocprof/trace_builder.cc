// Translates AMD's terms: a workgroup is a block, LDS is shared memory, scratch
// is local memory, and a compute unit is a multiprocessor.
#include "reader/import/rocprof/trace_builder.h"

#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::rocprof {
namespace {

using format::CopyKind;
using format::kNoId;
using HostEvent = in_memory::Trace::HostEvent;

CopyKind KindOfCopy(absl::string_view direction) {
  constexpr std::pair<absl::string_view, CopyKind> kKinds[] = {
      {"HOST_TO_DEVICE", CopyKind::kHtoD},
      {"DEVICE_TO_HOST", CopyKind::kDtoH},
      {"DEVICE_TO_DEVICE", CopyKind::kDtoD},
      {"HOST_TO_HOST", CopyKind::kHtoH}};
  for (const auto& [ending, kind] : kKinds) {
    if (absl::EndsWith(direction, ending)) return kind;
  }
  return CopyKind::kUnknown;
}

}  // namespace

std::optional<format::Span> TraceBuilder::Include(const Times& times) {
  if (!times.start_ns || !times.end_ns || *times.start_ns <= 0 ||
      *times.end_ns < *times.start_ns) {
    return std::nullopt;
  }
  return trace_->Include(*times.start_ns, *times.end_ns - *times.start_ns,
                         times.correlation);
}

uint32_t TraceBuilder::GpuOf(uint64_t agent) const {
  if (gpus_.empty()) return static_cast<uint32_t>(agent);
  const auto found = gpus_.find(agent);
  return found == gpus_.end() ? kNoId : found->second;
}

void TraceBuilder::AddAgent(const Agent& agent) {
  const auto index = static_cast<uint32_t>(gpus_.size());
  if (!agent.is_gpu || !gpus_.try_emplace(agent.id, index).second) return;
  trace_->devices.push_back(
      {.id = index,
       .name = agent.name,
       .cuda_visible = true,
       .multiprocessors = agent.compute_units,
       .vendor = format::Vendor::kAmd,
       .warp_size = agent.wavefront_size == 32 ? 32U : 64U});
}

void TraceBuilder::AddDispatch(const Dispatch& dispatch,
                               absl::string_view kernel) {
  const std::optional<format::Span> span = Include(dispatch.times);
  if (!span) {
    ++summary().losses.invalid_gpu_records;
    return;
  }
  std::array<uint32_t, 3> blocks = {};
  for (size_t axis = 0; axis < blocks.size(); ++axis) {
    const uint64_t size = dispatch.workgroup[axis];
    if (size != 0) blocks[axis] = (dispatch.grid[axis] + size - 1) / size;
  }
  // A mangled name ends in ".kd", for "kernel descriptor".
  absl::ConsumeSuffix(&kernel, ".kd");
  trace_->kernels.push_back(
      {.span = *span,
       .stream_id = {GpuOf(dispatch.agent), kNoId, dispatch.stream},
       .name =
           names_.InternKernel(kernel.empty() ? "(unnamed kernel)" : kernel),
       .grid = blocks,
       .block = dispatch.workgroup,
       .registers_per_thread = dispatch.vector_registers,
       .static_shared_bytes = dispatch.lds_bytes,
       .local_bytes_per_thread = dispatch.scratch_bytes});
  queues_.push_back(dispatch.queue);
  has_streams_ |= dispatch.stream != 0;
}

void TraceBuilder::AddCopy(const MemoryCopy& copy,
                           absl::string_view direction) {
  const std::optional<format::Span> span = Include(copy.times);
  if (!span) {
    ++summary().losses.invalid_gpu_records;
    return;
  }
  format::Copy record = {.span = *span,
                         .kind = KindOfCopy(direction),
                         .bytes = copy.bytes.value_or(0),
                         .doubts = format::Copy::MissingInfoFor(copy.bytes)};
  if (!format::StartsOnHost(record.kind)) {
    record.source_device = GpuOf(copy.source_agent);
  }
  if (!format::EndsOnHost(record.kind)) {
    record.destination_device = GpuOf(copy.destination_agent);
  }
  if (record.kind == CopyKind::kDtoD &&
      record.source_device != record.destination_device) {
    record.kind = CopyKind::kPtoP;
  }
  record.stream_id = {record.source_device != kNoId ? record.source_device
                                                    : record.destination_device,
                      kNoId, copy.stream};
  trace_->copies.push_back(record);
}

void TraceBuilder::AddRegion(const Times& times, absl::string_view domain,
                             absl::string_view name, uint32_t tid) {
  const bool is_marker = absl::StartsWith(domain, "MARKER_CORE");
  const bool is_hip = absl::StartsWith(domain, "HIP_");
  // The others are the calls that HIP makes to HSA, and those that only control
  // the profiler.
  if (!is_marker && !is_hip && !absl::StartsWith(domain, "RCCL_")) return;
  const std::optional<format::Span> span = Include(times);
  if (!span) {
    ++summary().invalid_host_records;
    return;
  }
  trace_->thread_names.try_emplace(tid);
  if (is_hip) {
    trace_->calls.push_back({*span, names_.InternCall(name), tid});
  } else if (span->duration_ns == 0) {
    trace_->host.push_back({span->start_ns, span->start_ns, names_.Intern(name),
                            tid, kNoId, HostEvent::kMark});
  } else {
    trace_->host.push_back(
        {span->start_ns, span->end_ns(),
         names_.InternNvtx(is_marker ? "ROCTx" : "RCCL", name), tid, kNoId,
         HostEvent::kScope});
  }
}

ProcessSource TraceBuilder::Finish(const OpenContext& context) && {
  // Streams are known only if HIP was traced. Otherwise a kernel's hardware
  // queue takes the place of its stream.
  for (size_t i = 0; !has_streams_ && i < queues_.size(); ++i) {
    trace_->kernels[i].stream_id.stream = queues_[i];
  }
  // Without a list of agents, all that is known of a GPU is its vendor.
  std::set<uint32_t> unlisted;
  for (const format::Kernel& kernel : trace_->kernels) {
    if (gpus_.empty() && unlisted.insert(kernel.stream_id.device).second) {
      trace_->devices.push_back({.id = kernel.stream_id.device,
                                 .cuda_visible = true,
                                 .vendor = format::Vendor::kAmd});
    }
  }
  return in_memory::MakeSource(std::move(trace_), context);
}

}  // namespace gpuprof::reader::rocprof

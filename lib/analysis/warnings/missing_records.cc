// Derives which kinds of GPU record a job lacks from the source states and loss
// counters of its traces, and holds the note that each affected report shows.
#include "analysis/warnings/missing_records.h"

#include <initializer_list>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {

MissingRecords MissingRecords::Of(const reader::JobSummary& job) {
  using format::SourceState;
  MissingRecords missing;
  for (const reader::ProcessSummary& process : job.processes) {
    // A source is one producer of records, such as CUDA calls. The summary
    // lists every state that each source was in.
    const auto has_state = [&](const char* name, SourceState state) {
      return absl::c_any_of(process.sources, [&](const auto& source) {
        return source.name == name && source.state == state;
      });
    };
    missing.calls |= has_state(format::kCudaCallSource, SourceState::kOff);
    missing.details |= has_state(format::kCudaDetailSource, SourceState::kOff);
    // If a source is off and its status gives a reason, warnings.cc already
    // prints that reason, so match only a status without one. If the source was
    // on at another time, its records exist.
    missing.unified_memory |=
        absl::c_linear_search(process.sources,
                              format::SourceStatus{format::kUnifiedMemorySource,
                                                   SourceState::kOff, ""}) &&
        !has_state(format::kUnifiedMemorySource, SourceState::kRecording);
    const format::Losses& lost = process.losses;
    missing.gpu_work |= lost.launches_without_work > 0 ||
                        lost.wrong_clock_records > 0 ||
                        has_state(format::kCuptiSource, SourceState::kFailed);
  }
  return missing;
}

std::string MissingRecords::NoteFor(absl::string_view report) const {
  const auto is_one_of =
      [report](std::initializer_list<absl::string_view> names) {
        return absl::c_linear_search(names, report);
      };
  if (details && is_one_of({"memory", "memory-timeline", "memory-scopes"})) {
    return "Allocations are recorded only with GPUPROF_GPU_DETAIL=full.";
  }
  if (unified_memory && is_one_of({"unified-memory", "page-faults"})) {
    return "No managed memory was detected. For variables that are declared "
           "__managed__, or small allocations from before start(), record with "
           "GPUPROF_GPU_DETAIL=full.";
  }
  if (calls && is_one_of({"api", "launches", "scopes", "tree", "operators",
                          "idle", "idle-scopes", "samples-idle",
                          "critical-path", "nccl", "work", "requests", "flops",
                          "flops-scopes", "flops-steps", "serving"})) {
    return "GPUPROF_GPU_DETAIL=kernels records no CUDA calls, so GPU work is "
           "not linked to its launch or scope. Record with "
           "GPUPROF_GPU_DETAIL=standard.";
  }
  if (Invalidates(report)) {
    return "Some GPU work is missing from the trace, so the critical path "
           "cannot be computed.";
  }
  if (details && report == "api") {
    return "Only the calls that launch, copy, wait, allocate, load or "
           "capture are recorded. GPUPROF_GPU_DETAIL=full records all calls.";
  }
  if (details && report == "critical-path") {
    return "The stream or event of each wait is inferred from timestamps. "
           "GPUPROF_GPU_DETAIL=full records it.";
  }
  return "";
}

}  // namespace gpuprof::analysis

#include "analysis/warnings/missing_records.h"

#include <initializer_list>

#include "absl/algorithm/container.h"

namespace gpuprof::analysis {

MissingRecords MissingRecords::Of(const reader::JobSummary& job) {
  using format::SourceState;
  MissingRecords lacking;
  for (const reader::ProcessSummary& process : job.processes) {
    const auto was = [&](const char* name, SourceState state) {
      return absl::c_any_of(process.sources, [&](const auto& source) {
        return source.name == name && source.state == state;
      });
    };
    lacking.calls |= was(format::kCudaCallSource, SourceState::kOff);
    lacking.details |= was(format::kCudaDetailSource, SourceState::kOff);
    lacking.unified_memory |=
        absl::c_linear_search(process.sources,
                              format::SourceStatus{format::kUnifiedMemorySource,
                                                   SourceState::kOff, ""}) &&
        !was(format::kUnifiedMemorySource, SourceState::kRecording);
    const format::Losses& lost = process.losses;
    lacking.gpu_work |= lost.launches_without_work > 0 ||
                        lost.wrong_clock_records > 0 ||
                        was(format::kCuptiSource, SourceState::kFailed);
  }
  return lacking;
}

std::string MissingRecords::NoteOn(absl::string_view report) const {
  const auto is = [report](std::initializer_list<absl::string_view> names) {
    return absl::c_linear_search(names, report);
  };
  if (details && is({"memory", "memory-timeline", "memory-scopes"})) {
    return "Allocations are recorded only with GPUPROF_GPU_DETAIL=full.";
  }
  if (unified_memory && is({"unified-memory", "page-faults"})) {
    return "No managed memory was noticed. For variables that are declared "
           "__managed__, or small allocations from before start(), record with "
           "GPUPROF_GPU_DETAIL=full.";
  }
  if (calls && is({"api", "launches", "scopes", "tree", "operators", "idle",
                   "idle-scopes", "samples-idle", "critical-path", "nccl"})) {
    return "GPUPROF_GPU_DETAIL=kernels records no CUDA calls, so GPU work is "
           "not joined to its launch or scope. Record with "
           "GPUPROF_GPU_DETAIL=standard.";
  }
  if (Spoils(report)) {
    return "Some GPU work is missing from the trace, so the path cannot be "
           "followed.";
  }
  if (details && report == "api") {
    return "These are the calls that launch, copy, wait, allocate or load. "
           "GPUPROF_GPU_DETAIL=full records all.";
  }
  if (details && report == "critical-path") {
    return "Which stream or event a wait was for is inferred from the times. "
           "GPUPROF_GPU_DETAIL=full records it.";
  }
  return "";
}

}  // namespace gpuprof::analysis

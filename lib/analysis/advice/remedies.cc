// Adapts the remedies of `gpuprof advise` to the profiled program. Detects from
// the trace whether the program uses CUDA graphs, torch.compile, pinned memory
// or OpenCL, and replaces a rule's default remedy where it would not apply.
#include "analysis/advice/remedies.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "analysis/names/call_kind.h"

namespace gpuprof::analysis {
namespace {

absl::string_view RemedyForOpenCl(const Finding& finding) {
  constexpr std::pair<absl::string_view, absl::string_view> kRemedies[] = {
      {"launch-overhead",
       "Launch fewer kernels: fuse them, or give each more work."},
      {"tiny-kernels", "Fuse the kernels, or give each a larger NDRange."},
      {"blocking-copy",
       "Pass CL_FALSE as the blocking flag, and wait for the copy's event only "
       "where the result is needed."},
      {"explicit-sync",
       "Order the work with queues and events, and call clFinish only to read "
       "a result."},
      {"copy-not-overlapped",
       "Copy the next chunk of data on a separate command queue while kernels "
       "process the current one."},
      {"kernel-loading",
       "Launch each kernel once as a warm-up, since the driver may compile it "
       "at its first launch. Or exclude that time with --from."},
      {"allocation-in-loop", "Create the buffers once, before the loop."}};
  for (const auto& [rule, remedy] : kRemedies) {
    if (rule == finding.rule) return remedy;
  }
  return finding.remedy;
}

// The kernels that torch.compile generates are named triton_poi_...,
// triton_red_... and so on.
bool IsInductorKernel(absl::string_view kernel) {
  return absl::StartsWith(kernel, "triton_");
}

bool IsHipCall(absl::string_view call) { return absl::StartsWith(call, "hip"); }

bool IsGraphLaunch(absl::string_view call) {
  return KindOfCall(call) == CallKind::kGraphLaunch;
}

}  // namespace

Remedies::Remedies(ProcessContext& context)
    : Analyzer(context),
      is_hip_call_(context.names(), IsHipCall),
      is_inductor_kernel_(context.names(), IsInductorKernel),
      is_graph_launch_(context.names(), IsGraphLaunch) {}

void Remedies::OnGpuWork(const reader::GpuWork& work) {
  uses_amd_ |= work.launch != nullptr && is_hip_call_[work.launch->name];
  if (work.copy != nullptr && work.copy->kind == format::CopyKind::kHtoD) {
    const bool pinned = work.copy->source_memory == format::MemoryKind::kPinned;
    (pinned ? pinned_bytes_ : unpinned_bytes_) += work.copy->bytes;
  }
  if (work.kernel == nullptr) return;
  has_inductor_kernels_ |= is_inductor_kernel_[work.kernel->name];
  ++kernels_;
  if (work.launch != nullptr && is_graph_launch_[work.launch->name]) {
    ++kernels_in_graphs_;
  }
}

void Remedies::EndProcess(const reader::ProcessSummary& summary) {
  uses_opencl_ = absl::c_any_of(summary.sources, [](const auto& source) {
    return source.name == format::kOpenClSource;
  });
  for (const auto& [id, device] : context().devices()) {
    uses_amd_ |= device.vendor == format::Vendor::kAmd;
  }
}

void Remedies::Merge(Remedies& later) {
  uses_opencl_ |= later.uses_opencl_;
  uses_amd_ |= later.uses_amd_;
  has_inductor_kernels_ |= later.has_inductor_kernels_;
  kernels_ += later.kernels_;
  kernels_in_graphs_ += later.kernels_in_graphs_;
  pinned_bytes_ += later.pinned_bytes_;
  unpinned_bytes_ += later.unpinned_bytes_;
}

std::string Remedies::Translate(absl::string_view text) const {
  if (!uses_amd_) return std::string(text);
  return absl::StrReplaceAll(
      text, {{"CUDA graph", "HIP graph"},
             {"NCCL ran", "RCCL ran"},
             {" warps ", " wavefronts "},
             {"without tensor cores", "where 16-bit types are much faster"}});
}

std::string Remedies::For(const Finding& finding) const {
  if (uses_opencl_) return std::string(RemedyForOpenCl(finding));
  if (!uses_amd_) return std::string(ForNvidia(finding));
  return absl::StrReplaceAll(
      Translate(ForNvidia(finding)),
      {{"cudaMallocHost", "hipHostMalloc"},
       {"cuda", "hip"},
       {"CUDA_MODULE_LOADING=EAGER", "HIP_ENABLE_DEFERRED_LOADING=0"},
       {"raise --maxrregcount, or ", ""},
       {"nvcc -Xptxas -v", "hipcc -Rpass-analysis=kernel-resource-usage"},
       {"nvidia-smi -pl", "amd-smi set --power-cap"},
       {"nvidia-smi", "amd-smi"}});
}

absl::string_view Remedies::ForNvidia(const Finding& finding) const {
  // Whether most kernels ran in CUDA graphs, and whether torch.compile was
  // used.
  const bool uses_graphs = 2 * kernels_in_graphs_ > kernels_;
  const bool compiled = has_inductor_kernels_ || names().has_compiled_regions();
  // Whether over 90% of the host-to-device bytes came from pinned memory.
  const bool pinned = pinned_bytes_ / 9 > unpinned_bytes_;
  if (finding.rule == "launch-overhead" && uses_graphs) {
    return "Most kernels are already in CUDA graphs. Capture the work between "
           "the graphs too, or use a larger batch size.";
  }
  if ((finding.rule == "launch-overhead" || finding.rule == "tiny-kernels") &&
      compiled && !uses_graphs) {
    return "The model is already compiled. Remove its graph breaks "
           "(TORCH_LOGS=graph_breaks lists them), replay it as CUDA graphs "
           "with mode=\"reduce-overhead\", or use a larger batch size.";
  }
  if (finding.rule == "unfused-kernels" && compiled) {
    return "The model is already compiled, but these kernels are not. Remove "
           "its "
           "graph breaks (TORCH_LOGS=graph_breaks lists them), and check that "
           "the backend is \"inductor\".";
  }
  if (finding.rule == "data-loader" && pinned) {
    return "Prefetch batches while the GPU computes. In PyTorch, increase the "
           "DataLoader's num_workers. Or preprocess ahead of time, or on the "
           "GPU.";
  }
  if (finding.rule == "copy-not-overlapped" && pinned) {
    return "The memory is already pinned. Copy the next chunk of data on a "
           "separate stream while kernels process the current one.";
  }
  return finding.remedy;
}

}  // namespace gpuprof::analysis

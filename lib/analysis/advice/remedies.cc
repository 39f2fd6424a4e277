#include "analysis/advice/remedies.h"

#include <utility>

#include "absl/strings/match.h"
#include "analysis/names/call_kind.h"

namespace gpuprof::analysis {
namespace {

absl::string_view RemedyForOpenCl(const Finding& finding) {
  constexpr std::pair<absl::string_view, absl::string_view> kRemedies[] = {
      {"launch-overhead",
       "Launch less often: fuse kernels, or give each more to do."},
      {"tiny-kernels", "Fuse them, or give each a larger range."},
      {"blocking-copy",
       "Pass CL_FALSE for blocking, and wait for the copy's event only where "
       "the result is needed."},
      {"explicit-sync",
       "Order the work with queues and events, and call clFinish only to read "
       "a result."},
      {"copy-not-overlapped",
       "Copy the next piece of data on a queue of its own, while kernels work "
       "on this one."},
      {"kernel-loading",
       "Launch each kernel once before the part that matters, since the driver "
       "may compile it at its first launch. --from leaves that time out."},
      {"allocation-in-loop", "Create the buffers once, before the loop."}};
  for (const auto& [rule, remedy] : kRemedies) {
    if (rule == finding.rule) return remedy;
  }
  return finding.remedy;
}

// TorchInductor's kernels begin triton_poi_, triton_red_ and so on.
bool IsOfTorchCompile(absl::string_view kernel) {
  return absl::StartsWith(kernel, "triton_");
}

bool IsGraphLaunch(absl::string_view call) {
  return KindOfCall(call) == CallKind::kGraphLaunch;
}

}  // namespace

Remedies::Remedies(ProcessContext& context)
    : Analyzer(context),
      is_compiled_(context.names(), IsOfTorchCompile),
      launches_graph_(context.names(), IsGraphLaunch) {}

void Remedies::OnGpuWork(const reader::GpuWork& work) {
  if (work.copy != nullptr && work.copy->kind == format::CopyKind::kHtoD) {
    (work.copy->source_memory == format::MemoryKind::kPinned ? pinned_bytes_
                                                             : other_bytes_) +=
        work.copy->bytes;
  }
  if (work.kernel == nullptr) return;
  torch_compile_ |= is_compiled_[work.kernel->name];
  ++kernels_;
  if (work.launch != nullptr && launches_graph_[work.launch->name]) {
    ++kernels_in_graphs_;
  }
}

void Remedies::EndProcess(const reader::ProcessSummary& summary) {
  opencl_ = absl::c_any_of(summary.sources, [](const auto& source) {
    return source.name == format::kOpenClSource;
  });
}

void Remedies::Merge(Remedies& later) {
  opencl_ |= later.opencl_;
  torch_compile_ |= later.torch_compile_;
  kernels_ += later.kernels_;
  kernels_in_graphs_ += later.kernels_in_graphs_;
  pinned_bytes_ += later.pinned_bytes_;
  other_bytes_ += later.other_bytes_;
}

absl::string_view Remedies::For(const Finding& finding) const {
  if (opencl_) return RemedyForOpenCl(finding);
  const bool graphs = 2 * kernels_in_graphs_ > kernels_;
  const bool compiled = torch_compile_ || names().has_compiled_regions();
  const bool pinned = pinned_bytes_ / 9 > other_bytes_;
  if (finding.rule == "launch-overhead" && graphs) {
    return "Most kernels are in CUDA graphs already. Capture the work between "
           "the graphs too, or give each launch more to do with a larger "
           "batch.";
  }
  if ((finding.rule == "launch-overhead" || finding.rule == "tiny-kernels") &&
      compiled && !graphs) {
    return "The model is compiled already. Remove its graph breaks "
           "(TORCH_LOGS=graph_breaks lists them), replay it as CUDA graphs "
           "with "
           "mode=\"reduce-overhead\", or use a larger batch.";
  }
  if (finding.rule == "data-loader" && pinned) {
    return "Load the next batches while the GPU works. In PyTorch, raise the "
           "DataLoader's num_workers. Or preprocess ahead of time, or on the "
           "GPU.";
  }
  if (finding.rule == "copy-not-overlapped" && pinned) {
    return "The memory is pinned already. Copy the next piece of data on a "
           "stream of its own, while kernels work on this one.";
  }
  return finding.remedy;
}

}  // namespace gpuprof::analysis

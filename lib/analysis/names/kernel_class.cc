// Names are matched as format::WordsOf() writes them, so "_bn_" is a whole word
// and "gemm" any part of one. In each table the first match counts.
#include "analysis/names/kernel_class.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/format/gpu_work_kinds.h"

namespace gpuprof::analysis {
namespace {

using enum KernelClass;

struct Family {
  KernelClass kernel_class;
  absl::string_view words;  // Separated by spaces.
};

// Families whose words are unmistakable even in a template argument, which is
// where CUTLASS, Composable Kernel and PyTorch say what a kernel does.
constexpr Family kDistinctFamilies[] = {
    {kDataMovement,
     "_reshape_and_cache _direct_copy_kernel float16_copy_kernel "
     "_index_kernel_impl _index_put_kernel"},
    {kOptimizer,
     "_adam_ _adamw_ _sgd_ _lamb_ _adagrad_ _rmsprop_ _novograd_ _adafactor_"},
    {kAttention, "attention _attn_ fmha _flash_fwd _flash_bwd _sdpa_"},
    {kNormalization,
     "layer_norm layernorm rms_norm rmsnorm batch_norm batchnorm group_norm "
     "groupnorm instance_norm _bn_fw_ _bn_bw_"},
    {kConvolution,
     "convolution convolve fprop dgrad wgrad winograd scudnn hcudnn s884cudnn "
     "s1688cudnn implicit_gemm _igemm_fwd _igemm_bwd _igemm_wrw "
     "_grouped_conv_"},
    {kGemm, "gemm gemv"}};

// These words count only in a function's own name and namespace.
constexpr Family kKernelFamilies[] = {
    {kConvolution,
     "_conv_ _conv1d _conv2d _conv3d im2col col2im im3d2_col im2d2_col "
     "_fft2d_"},
    {kGemm,
     "matmul _mul_mat _cijk_ _nvjet_ _bmm_ _marlin _machete _split_kreduce "
     "_wv_split_k"},
    {kAttention, "_mha_ _mla_ _flashinfer_batch_ _merge_states"},
    {kNormalization,
     "_l2_norm_ _norm_kernel _rowwise_moments _gamma_beta_backward"},
    {kDataMovement,
     "transpose _copy _memcpy _memset _cat_array _concat _gather _scatter "
     "_index_select _index_elementwise _get_rows _set_rows _permute _cpy_ "
     "_nchw_to_nhwc _nhwc_to_nchw _embedding_codegen_forward _embedding_bag"},
    {kReduction,
     "_reduce _reduction softmax _soft_max _pool _topk _top_k _argmax _argsort "
     "_radix_sort _sort_ _scan_ _sum_ _dot_ _nll_loss _cross_entropy"},
    {kElementwise,
     "elementwise _pointwise _eigen_meta_kernel _multi_tensor_apply _rotary "
     "_rope_ quant_ _quantize _dequantize _act_and_mul _silu _gelu _relu_ "
     "_unary_ _binary_ _bin_bcast _scale_ _fill_ _dropout axpy_"}};

// TorchInductor and XLA name a kernel after its kind, and then after operators
// that may be only nearby.
constexpr Family kCompilerFamilies[] = {
    {kElementwise, "_triton_poi_"},
    {kReduction, "_triton_red_ _triton_per_"},
    {kGemm, "_triton_tem_"}};

constexpr Family kOperatorFamilies[] = {
    {kConvolution,
     "convolution _conv1d _conv2d _conv3d _conv_depthwise _conv_transpose"},
    {kAttention, "attention _attn_ _mha_ _mla_"},
    {kNormalization,
     "layer_norm layernorm rms_norm rmsnorm batch_norm group_norm "
     "instance_norm"},
    {kOptimizer, "_fused_adam _fused_sgd _fused_adagrad"},
    {kGemm,
     "_aten_mm_ _aten_addmm_ _aten_bmm_ _aten_baddbmm_ _aten_addbmm_ _aten_mv_ "
     "_aten_addmv_ _scaled_mm_ _grouped_mm_ _int_mm_ gemm"},
    {kDataMovement,
     "_aten_copy_ _aten_cat_ _aten_index_select_ _aten_gather_ _aten_roll_ "
     "_aten_flip_"}};

KernelClass FindFamily(absl::Span<const Family> families,
                       absl::string_view words) {
  for (const Family& family : families) {
    for (const absl::string_view word : absl::StrSplit(family.words, ' ')) {
      if (absl::StrContains(words, word)) return family.kernel_class;
    }
  }
  return kOther;
}

// Makes template arguments part of the name, but not function parameters.
std::string WithTemplateArguments(absl::string_view name) {
  std::string text(name);
  absl::c_replace_if(
      text, [](char c) { return c == '<' || c == '>'; }, ' ');
  return text;
}

}  // namespace

KernelClass ClassOfKernelName(absl::string_view name) {
  const std::string own = format::WordsOf(name);
  const KernelClass distinct = FindFamily(
      kDistinctFamilies, format::WordsOf(WithTemplateArguments(name)));
  const KernelClass compiled = FindFamily(kCompilerFamilies, own);
  if ((compiled == kReduction && distinct == kNormalization) ||
      (compiled == kGemm && distinct != kOther && distinct != kNormalization)) {
    return distinct;
  }
  if (compiled != kOther) return compiled;
  return distinct != kOther ? distinct : FindFamily(kKernelFamilies, own);
}

KernelClass ClassOfOperatorName(absl::string_view name) {
  // The operator of a compiled kernel has that kernel's name.
  if (absl::StartsWith(name, "triton_")) return kOther;
  return FindFamily(kOperatorFamilies, format::WordsOf(name));
}

absl::StatusOr<KernelClassPattern> KernelClassPattern::Parse(
    absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('=', 1));
  const auto* const found = absl::c_find(kKernelClassNames, parts.first);
  if (found == kKernelClassNames.end() || parts.second.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", text, "\" is not CLASS=PATTERN, where CLASS is one of ",
        absl::StrJoin(kKernelClassNames, ", ")));
  }
  const auto kernel_class =
      static_cast<KernelClass>(found - kKernelClassNames.begin());
  if (kernel_class == kCommunication) {
    return absl::InvalidArgumentError(
        "name communication kernels with --communication");
  }
  return KernelClassPattern{kernel_class, std::string(parts.second)};
}

}  // namespace gpuprof::analysis

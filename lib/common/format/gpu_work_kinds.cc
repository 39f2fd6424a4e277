// Classifies GPU work. Whether a kernel or PyTorch operator communicates is
// decided by searching its name for those of communication libraries and of
// collectives.
#include "common/format/gpu_work_kinds.h"

#include <fnmatch.h>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::format {
namespace {

// Substrings of WordsOf(name) that indicate communication. The first ones
// identify NVSHMEM, rocSHMEM, Transformer Engine, DeepEP, oneCCL, HCCL, and the
// all-reduce kernels of vLLM and SGLang. The rest are names of collectives.
constexpr absl::string_view kCommunicationWords[] = {
    "_nvshmem",        "_rocshmem",    "_userbuffers_",
    "_kuserbuffers_",  "_internode_",  "_intranode_",
    "_oneccl_",        "_hccl_",       "_hcom_",
    "_quickreduce_",   "_multimem_",   "_cross_device_reduce",
    "_param_comms_",   "_all_reduce_", "_allreduce_",
    "_all_gather_",    "_allgather_",  "_reduce_scatter_",
    "_reducescatter_", "_all_to_all_", "_alltoall",
    "_all2all_"};

// Substrings that override kCommunicationWords. A kernel that also multiplies
// matrices counts as compute. So do TorchInductor's triton_* kernels, which
// only compute, but are named after all nearby operators, including
// collectives.
constexpr absl::string_view kComputeWords[] = {"gemm", "matmul", "_triton_poi_",
                                               "_triton_red_", "_triton_per_"};

bool ContainsAny(absl::string_view text,
                 absl::Span<const absl::string_view> parts) {
  return absl::c_any_of(parts, [text](absl::string_view part) {
    return absl::StrContains(text, part);
  });
}

}  // namespace

std::string WordsOf(absl::string_view name) {
  std::string words = "_";
  int depth = 0;
  char previous = ' ';
  for (const char c : name) {
    if (c == '<' || c == '(' || c == '[') ++depth;
    const bool in_word = depth == 0 && absl::ascii_isalnum(c);
    const bool begins_word =
        absl::ascii_isupper(c) && absl::ascii_islower(previous);
    if ((!in_word || begins_word) && words.back() != '_') words += '_';
    if (in_word) words += absl::ascii_tolower(c);
    if ((c == '>' || c == ')' || c == ']') && depth > 0) --depth;
    previous = c;
  }
  return words + "_";
}

bool MatchesPattern(absl::string_view name, absl::string_view pattern) {
  return fnmatch(absl::StrCat("*", pattern, "*").c_str(),
                 std::string(name).c_str(), 0) == 0;
}

WorkKind WorkKindOf(CopyKind kind) {
  switch (kind) {
    case CopyKind::kHtoD:
    case CopyKind::kDtoH:
    case CopyKind::kHtoA:
    case CopyKind::kAtoH:
    case CopyKind::kPtoP:
      return kTransfer;
    case CopyKind::kUvmHtoD:
    case CopyKind::kUvmDtoH:
    case CopyKind::kUvmDtoD:
      return kMigration;
    default:
      return kOtherCopy;
  }
}

bool IsNcclKernelName(absl::string_view name) {
  return ContainsAny(absl::AsciiStrToLower(name), {"nccl", "rccl", "msccl"});
}

bool IsCommunicationName(absl::string_view name,
                         absl::Span<const std::string> patterns) {
  const auto matches = [name](const std::string& pattern) {
    return MatchesPattern(name, pattern);
  };
  if (IsNcclKernelName(name) || absl::c_any_of(patterns, matches)) return true;
  const std::string words = WordsOf(name);
  return ContainsAny(words, kCommunicationWords) &&
         !ContainsAny(words, kComputeWords);
}

}  // namespace gpuprof::format

// Each Python frame comes with an address in the native frame that runs it. The
// two stacks are merged by those addresses, which needs no symbols.
#include "record/sources/stacks/python_frames.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "common/format/file_names.h"

namespace gpuprof::stacks {

bool PythonFrames::Merge(const python::RawStack& raw, UnwindResult& sample) {
  std::vector<Address>& native = sample.stack;
  const auto is_in_binary = [this](const Address& frame) {
    return frame.code != nullptr && frame.code->begin <= in_interpreter_ &&
           in_interpreter_ < frame.code->end;
  };
  python::Stack python = codes_.Resolve(raw);
  if (python.empty()) return absl::c_any_of(native, is_in_binary);
  std::vector<Address> merged;
  auto next = python.begin();
  for (size_t i = 0; i < native.size(); ++i) {
    const size_t before = merged.size();
    while (i + 1 < native.size() && next != python.end() &&
           next->stack_pointer < native[i + 1].stack_pointer) {
      merged.push_back(std::move(*next++));
    }
    // A program that links Python statically keeps its own frames.
    const bool is_interpreter =
        is_in_binary(native[i]) &&
        (merged.size() > before ||
         absl::StrContains(format::FileName(native[i].code->path), "python"));
    if (!is_interpreter) merged.push_back(std::move(native[i]));
  }
  std::move(next, python.end(), std::back_inserter(merged));
  sample.cut |= raw.is_cut || merged.size() > format::kMaxFrames;
  merged.resize(std::min(merged.size(), format::kMaxFrames));
  native = std::move(merged);
  return true;
}

}  // namespace gpuprof::stacks

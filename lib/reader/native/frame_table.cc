#include "reader/native/frame_table.h"

#include <memory>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "common/format/file_names.h"

namespace gpuprof::reader::native {
namespace {

using format::kNoId;

// Of an export, in which inlined functions are frames too.
constexpr size_t kDeepest = 8 * format::kMaxFrames;

// Whether it lies between a program's call of CUDA and the recorder, or outside
// the program.
bool IsNotOfTheProgram(absl::string_view binary, absl::string_view line) {
  const absl::string_view file = format::FileName(binary);
  constexpr absl::string_view kLibraries[] = {
      "libgpuprof", "libcupti.", "libcuda.",   "libcudart.",
      "libc.",      "libc-",     "libpthread", "ld-"};
  return absl::StartsWith(line, "cuda_runtime") ||
         absl::c_any_of(kLibraries, [file](absl::string_view library) {
           return absl::StartsWith(file, library);
         });
}

class FrameTree {
 public:
  struct Row {
    uint32_t frame = kNoId;  // The innermost that it has become.
    size_t depth = 0;
    NameId line_of_program = kNoId;  // The innermost from there outwards.
  };

  FrameTree(const proto::Frames& in, ColumnCursor& at, NameTable& names)
      : at_(at), names_(names) {
    for (at.BeginTable(); at.Next(in.caller_plus_one());) {
      Row row = RowAt(at.Get(in.caller_plus_one()) - 1);
      const NameId function = at.NameIfAny(at.Get(in.function_plus_one()));
      const NameId line = at.NameIfAny(at.Get(in.line_plus_one()));
      if (function != kNoId) {
        Push(row, function, line, /*of_program=*/true);
      } else {
        LookUp(row, at.TextIfAny(at.Get(in.binary_plus_one())),
               at.TextIfAny(at.Get(in.build_id_plus_one())),
               at.Get(in.address()));
      }
      at.Require(row.depth <= kDeepest);
      rows_.push_back(row);
    }
  }

  Row RowAt(uint32_t index) {
    return index != kNoId && at_.Require(index < rows_.size()) ? rows_[index]
                                                               : Row();
  }

  [[nodiscard]] const auto& frames() const { return frames_; }

 private:
  void LookUp(Row& row, absl::string_view binary, absl::string_view build_id,
              uint64_t address) {
    for (const SourcePlace& place :
         names_.places().At(binary, build_id, address)) {
      Push(row, names_.InternKernel(place.function), names_.Intern(place.line),
           place.has_source && !IsNotOfTheProgram(binary, place.line));
    }
  }

  void Push(Row& row, NameId function, NameId line, bool of_program) {
    frames_->push_back(
        {.caller = row.frame, .function = function, .line = line});
    row.frame = frames_->size() - 1;
    ++row.depth;
    if (of_program) row.line_of_program = line;
  }

  ColumnCursor& at_;
  NameTable& names_;
  std::vector<Row> rows_;
  std::shared_ptr<std::vector<format::Frame>> frames_ =
      std::make_shared<std::vector<format::Frame>>();
};

}  // namespace

void ResolveFrames(const proto::Frames& in, ColumnCursor& at, NameTable& names,
                   GpuEvents& events) {
  FrameTree tree(in, at, names);
  for (format::StackSample& sample : events.stack_samples) {
    sample.frame = tree.RowAt(sample.frame).frame;
    sample.frames = tree.frames();
    at.Require(sample.frame != kNoId);
  }
  for (format::ApiCall& call : events.calls) {
    call.line = tree.RowAt(std::exchange(call.frame, kNoId)).line_of_program;
  }
  for (format::PageEvent& event : events.page_events) {
    const uint32_t frame = tree.RowAt(std::exchange(event.frame, kNoId)).frame;
    if (frame == kNoId) continue;
    event.function = (*tree.frames())[frame].function;
    event.line = (*tree.frames())[frame].line;
  }
}

}  // namespace gpuprof::reader::native

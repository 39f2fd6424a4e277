// Symbolizes the call stacks in one chunk (block) of a .gpuprof file. It turns
// the addresses in the chunk's Frames table into functions and source lines,
// and attaches those to the CPU samples, API calls and page faults.
#include "reader/native/frame_table.h"

#include <memory>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "common/format/file_names.h"

namespace gpuprof::reader::native {
namespace {

using format::kNoId;

// The deepest valid stack. It is more than the recorder writes, because an
// exported trace also stores inlined functions as frames.
constexpr size_t kMaxStackDepth = 8 * format::kMaxFrames;

// Whether a frame belongs to gpuprof, CUDA (including the inline wrappers in
// cuda_runtime.h), the C library or the dynamic loader, and not to the user's
// code.
bool IsSystemFrame(absl::string_view binary, absl::string_view line) {
  const absl::string_view file = format::FileName(binary);
  constexpr absl::string_view kLibraries[] = {
      "libgpuprof", "libcupti.", "libcuda.",   "libcudart.",
      "libc.",      "libc-",     "libpthread", "ld-"};
  return absl::StartsWith(line, "cuda_runtime") ||
         absl::c_any_of(kLibraries, [file](absl::string_view library) {
           return absl::StartsWith(file, library);
         });
}

// The symbolized form of a Frames table. One row of the table becomes several
// frames if its address is in inlined functions.
class FrameTree {
 public:
  struct Row {
    // The index in frames() of the innermost frame of this row.
    uint32_t frame = kNoId;
    size_t depth = 0;
    // The innermost source line in the user's code, among this row and its
    // callers.
    NameId user_line = kNoId;
  };

  FrameTree(const proto::Frames& in, ColumnCursor& cursor, NameTable& names)
      : cursor_(cursor), names_(names) {
    for (cursor.BeginTable(); cursor.Next(in.caller_plus_one());) {
      Row row = RowAt(cursor.Get(in.caller_plus_one()) - 1);
      const NameId function =
          cursor.OptionalName(cursor.Get(in.function_plus_one()));
      const NameId line = cursor.OptionalName(cursor.Get(in.line_plus_one()));
      // A row that has a function name is already symbolized.
      if (function != kNoId) {
        AddFrame(row, function, line, /*is_user=*/true);
      } else {
        AddAddress(row, cursor.OptionalText(cursor.Get(in.binary_plus_one())),
                   cursor.OptionalText(cursor.Get(in.build_id_plus_one())),
                   cursor.Get(in.address()));
      }
      cursor.Require(row.depth <= kMaxStackDepth);
      rows_.push_back(row);
    }
  }

  // Returns an empty Row for kNoId, and for an invalid index.
  Row RowAt(uint32_t index) {
    if (index == kNoId || !cursor_.Require(index < rows_.size())) return {};
    return rows_[index];
  }

  [[nodiscard]] const auto& frames() const { return frames_; }

 private:
  void AddAddress(Row& row, absl::string_view binary,
                  absl::string_view build_id, uint64_t address) {
    for (const SourceLocation& location :
         names_.symbolizer().Symbolize(binary, build_id, address)) {
      AddFrame(row, names_.InternKernel(location.function),
               names_.Intern(location.line),
               location.has_source && !IsSystemFrame(binary, location.line));
    }
  }

  // Appends a frame that is called from `row.frame`, and moves `row` to it.
  // `is_user` says that the frame counts as the user's code, so that `line`
  // becomes the row's user_line.
  void AddFrame(Row& row, NameId function, NameId line, bool is_user) {
    frames_->push_back(
        {.caller = row.frame, .function = function, .line = line});
    row.frame = frames_->size() - 1;
    ++row.depth;
    if (is_user) row.user_line = line;
  }

  ColumnCursor& cursor_;
  NameTable& names_;
  std::vector<Row> rows_;
  std::shared_ptr<std::vector<format::Frame>> frames_ =
      std::make_shared<std::vector<format::Frame>>();
};

}  // namespace

void ResolveFrames(const proto::Frames& in, ColumnCursor& cursor,
                   NameTable& names, ChunkRecords& records) {
  FrameTree tree(in, cursor, names);
  const auto resolve = [&](auto& sample) {
    sample.frame = tree.RowAt(sample.frame).frame;
    sample.frames = tree.frames();
    cursor.Require(sample.frame != kNoId);
  };
  absl::c_for_each(records.stack_samples, resolve);
  for (format::PythonSample& sample : records.python_samples) {
    resolve(sample);
    cursor.Require(sample.line != kNoId && sample.wall_ns >= 0);
  }
  for (format::ApiCall& call : records.calls) {
    call.line = tree.RowAt(std::exchange(call.frame, kNoId)).user_line;
  }
  for (format::PageEvent& event : records.page_events) {
    const uint32_t frame = tree.RowAt(std::exchange(event.frame, kNoId)).frame;
    if (frame == kNoId) continue;
    event.function = (*tree.frames())[frame].function;
    event.line = (*tree.frames())[frame].line;
  }
}

}  // namespace gpuprof::reader::native

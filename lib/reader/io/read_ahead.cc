// Reads a text file in blocks or in lines. Two buffers alternate, so that a
// background thread can read and decompress the next block while the caller
// parses the current one.
#include "reader/io/read_ahead.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

namespace gpuprof::reader {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20;
// The share of the progress bar for parsing. The rest is for passing the parsed
// events to the reports.
constexpr double kParsingShare = 0.75;

}  // namespace

ReadAhead::ReadAhead(const OpenContext& context)
    : input_(context.path), progress_(context.progress) {
  std::error_code ignored;
  file_bytes_ = std::filesystem::file_size(context.path, ignored);
  progress_.BeginStage(kParsingShare);
}

absl::string_view ReadAhead::Read() {
  if (prefetch_.valid()) {
    prefetch_.get();
  } else {
    input_.ReadInto(next_, kBlockBytes);
  }
  current_.swap(next_);
  status_ = input_.status();
  progress_.Set(input_.offset(), file_bytes_);
  // A shorter block is the last, so there is nothing to prefetch after it.
  if (current_.size() == kBlockBytes) {
    prefetch_ = std::async([this] { input_.ReadInto(next_, kBlockBytes); });
  }
  return std::exchange(is_started_, true) ? current_
                                          : WithoutByteOrderMark(current_);
}

void ReadAhead::ForEachLine(absl::FunctionRef<void(absl::string_view)> visit) {
  constexpr size_t kMaxLineBytes = size_t{1} << 20;
  std::string line;
  for (absl::string_view rest = Read(); !rest.empty();) {
    const size_t end = rest.find_first_of("\r\n");
    const absl::string_view block = rest.substr(0, end);
    line.append(block.data(),
                std::min(block.size(), kMaxLineBytes - line.size()));
    if (end != absl::string_view::npos) visit(std::exchange(line, {}));
    rest.remove_prefix(std::min(block.size() + 1, rest.size()));
    if (rest.empty()) rest = Read();
  }
  visit(line);
}

}  // namespace gpuprof::reader

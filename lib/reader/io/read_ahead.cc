#include "reader/io/read_ahead.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

namespace gpuprof::reader {
namespace {

constexpr size_t kAheadBytes = size_t{1} << 20;
// Parsing takes most of the time, and telling the events the rest.
constexpr double kShareOfParsing = 0.75;

}  // namespace

ReadAhead::ReadAhead(const Opening& opening)
    : input_(opening.path), progress_(opening.progress) {
  std::error_code ignored;
  file_bytes_ = std::filesystem::file_size(opening.path, ignored);
  progress_.BeginStage(kShareOfParsing);
}

absl::string_view ReadAhead::Read() {
  if (reading_.valid()) {
    reading_.get();
  } else {
    input_.ReadInto(next_, kAheadBytes);
  }
  current_.swap(next_);
  status_ = input_.status();
  progress_.Set(input_.offset(), file_bytes_);
  if (current_.size() == kAheadBytes) {
    reading_ = std::async([this] { input_.ReadInto(next_, kAheadBytes); });
  }
  return std::exchange(begun_, true) ? current_
                                     : WithoutByteOrderMark(current_);
}

void ReadAhead::ForEachLine(absl::FunctionRef<void(absl::string_view)> take) {
  constexpr size_t kMaxLineBytes = size_t{1} << 20;
  std::string line;
  for (absl::string_view rest = Read(); !rest.empty();) {
    const size_t end = rest.find_first_of("\r\n");
    const absl::string_view piece = rest.substr(0, end);
    line.append(piece.data(),
                std::min(piece.size(), kMaxLineBytes - line.size()));
    if (end != absl::string_view::npos) take(std::exchange(line, {}));
    rest.remove_prefix(std::min(piece.size() + 1, rest.size()));
    if (rest.empty()) rest = Read();
  }
  take(line);
}

}  // namespace gpuprof::reader

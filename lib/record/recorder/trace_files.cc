// Creates the files of one trace and appends compressed chunks to them. With
// the option `rotate`, the trace is a series of numbered files ("parts") of
// limited size, and the option `keep` limits their total size by deleting the
// oldest.
#include "record/recorder/trace_files.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "common/identity/run_info.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

namespace fs = std::filesystem;
using common::OutputFile;

// Returns the existing files of `trace`: the file of that name and its parts.
std::vector<std::string> FilesOf(const fs::path& trace) {
  const std::string name = trace.filename();
  return format::SiblingFiles(trace, [&](const std::string& file) {
    return format::WithoutPart(file) == name;
  });
}

// Creates part 1 of a rotated trace. Any existing part is a name conflict, not
// only part 1, because with the option `keep` an earlier run may have deleted
// its own first part.
absl::StatusOr<OutputFile> CreateFirstPart(const std::string& trace,
                                           bool overwrite) {
  const std::vector<std::string> earlier = FilesOf(trace);
  if (!earlier.empty() &&
      (!overwrite || absl::c_any_of(earlier, OutputFile::IsProtected))) {
    return absl::AlreadyExistsError(trace);
  }
  for (const std::string& file : earlier) {
    std::error_code ignored;
    fs::remove(file, ignored);
  }
  return OutputFile::Create(format::PartPath(trace, 1),
                            /*overwrite=*/false);
}

}  // namespace

absl::StatusOr<TraceFiles> TraceFiles::Create(const common::OutputName& name,
                                              const Options& options,
                                              bool overwrite) {
  int number = 1;
  absl::StatusOr<OutputFile> first =
      common::CreateOutput(name, number, [&](const std::string& path) {
        const bool replace = overwrite && number == 1;
        return options.rotate == 0 ? OutputFile::Create(path, replace)
                                   : CreateFirstPart(path, replace);
      });
  if (!first.ok()) return first.status();
  TraceFiles files(*std::move(first), options);
  // Under `gpuprof run`, which gives the process a nonzero run id, no notice is
  // needed: that command prints the trace paths when it ends.
  if (number > 1 && common::RunInfo::OfThisProcess().id == 0) {
    NoticeOnce(absl::StrCat(name.path, " is taken; writing ", files.path()));
  }
  return files;
}

TraceFiles::TraceFiles(OutputFile first, const Options& options)
    : part_bytes_(options.rotate),
      current_(std::move(first)),
      older_(options.keep),
      path_(part_bytes_ == 0 ? current_.extent().path
                             : format::WithoutPart(current_.extent().path)) {}

bool TraceFiles::Fits(uint64_t bytes) const {
  const uint64_t size = current_.extent().size;
  return part_bytes_ == 0 || size == 0 || size + bytes <= part_bytes_;
}

uint64_t TraceFiles::RoomFor(uint64_t min_bytes) const {
  if (part_bytes_ == 0) return UINT64_MAX;
  return std::max(min_bytes,
                  part_bytes_ - (Fits(min_bytes) ? current_.extent().size : 0));
}

absl::Status TraceFiles::BeginNextFile() {
  std::error_code ignored;
  fs::create_directories(fs::path(path_).parent_path(), ignored);
  uint64_t number = current_number_;
  const auto create = [&] {
    return OutputFile::Create(
        part_bytes_ == 0 ? path_ : format::PartPath(path_, ++number),
        /*overwrite=*/false);
  };
  absl::StatusOr<OutputFile> next = create();
  while (part_bytes_ != 0 && absl::IsAlreadyExists(next.status())) {
    next = create();
  }
  if (!next.ok()) return next.status();
  if (part_bytes_ != 0) older_.Add(current_.extent());
  current_ = *std::move(next);
  current_number_ = number;
  return absl::OkStatus();
}

absl::Status TraceFiles::Append(absl::string_view chunks,
                                OutputFile::Content content) {
  const bool gone = current_.IsGone();
  if (gone) {
    NoticeOnce(absl::StrCat(
        current_.extent().path,
        " was deleted or moved; the trace continues in a new file"));
  }
  if (gone || !Fits(chunks.size())) {
    // Delete old parts first, because creating a file can fail on a full disk.
    older_.MakeRoom(current_.extent().size + chunks.size());
    absl::Status status = BeginNextFile();
    if (!status.ok()) return status;
  }
  older_.MakeRoom(current_.extent().size + chunks.size());
  return current_.Append(chunks, content);
}

absl::Status TraceFiles::AppendRecent(absl::string_view chunks, Target target) {
  if (target == Target::kNewRecent || !recent_ || recent_->IsGone()) {
    recent_.reset();
    const std::string path = format::RecentPath(path_);
    std::error_code ignored;
    fs::remove(path, ignored);
    if (chunks.empty()) return absl::OkStatus();
    absl::StatusOr<OutputFile> file =
        OutputFile::Create(path, /*overwrite=*/false);
    if (!file.ok()) return file.status();
    recent_ = *std::move(file);
  }
  return recent_->Append(chunks);
}

std::vector<OutputFile::Extent> TraceFiles::extents() const {
  std::vector all(older_.files().begin(), older_.files().end());
  all.push_back(current_.extent());
  return all;
}

}  // namespace gpuprof::recorder

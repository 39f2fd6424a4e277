#include "record/recorder/trace_files.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "common/identity/run_info.h"
#include "common/format/file_names.h"
#include "record/recorder/notice.h"

namespace gpuprof::recorder {
namespace {

namespace fs = std::filesystem;

// The file itself, and its parts.
std::vector<std::string> FilesOf(const fs::path& trace) {
  const std::string name = trace.filename();
  return format::FilesBeside(trace, [&](const std::string& file) {
    return format::WithoutPart(file) == name;
  });
}

// An earlier run may have deleted its own first part, so all its parts count.
absl::StatusOr<common::OutputFile> CreateFirstPart(const std::string& trace,
                                                 bool overwrite) {
  const std::vector<std::string> earlier = FilesOf(trace);
  if (!earlier.empty() &&
      (!overwrite || absl::c_any_of(earlier, common::OutputFile::MustStay))) {
    return absl::AlreadyExistsError(trace);
  }
  for (const std::string& file : earlier) {
    std::error_code ignored;
    fs::remove(file, ignored);
  }
  return common::OutputFile::Create(format::PartPath(trace, 1),
                                  /*overwrite=*/false);
}

}  // namespace

absl::StatusOr<TraceFiles> TraceFiles::Create(const common::OutputName& name,
                                              const Options& options,
                                              bool overwrite) {
  int number = 1;
  absl::StatusOr<common::OutputFile> first =
      common::CreateOutput(name, number, [&](const std::string& path) {
        const bool replace = overwrite && number == 1;
        return options.rotate == 0 ? common::OutputFile::Create(path, replace)
                                   : CreateFirstPart(path, replace);
      });
  if (!first.ok()) return first.status();
  TraceFiles files(*std::move(first), options);
  // A run says where its traces are at its end.
  if (number > 1 && common::RunInfo::OfThisProcess().id == 0) {
    NoticeOnce(absl::StrCat(name.path, " is taken; writing ", files.path()));
  }
  return files;
}

TraceFiles::TraceFiles(common::OutputFile first, const Options& options)
    : part_bytes_(options.rotate),
      newest_(std::move(first)),
      older_(options.keep),
      path_(part_bytes_ == 0 ? newest_.extent().path
                             : format::WithoutPart(newest_.extent().path)) {}

bool TraceFiles::Fits(uint64_t bytes) const {
  const uint64_t size = newest_.extent().size;
  return part_bytes_ == 0 || size == 0 || size + bytes <= part_bytes_;
}

uint64_t TraceFiles::RoomFor(uint64_t least) const {
  if (part_bytes_ == 0) return UINT64_MAX;
  return std::max(least,
                  part_bytes_ - (Fits(least) ? newest_.extent().size : 0));
}

absl::Status TraceFiles::BeginNextFile() {
  std::error_code ignored;
  fs::create_directories(fs::path(path_).parent_path(), ignored);
  uint64_t number = newest_number_;
  const auto create = [&] {
    return common::OutputFile::Create(
        part_bytes_ == 0 ? path_ : format::PartPath(path_, ++number),
        /*overwrite=*/false);
  };
  absl::StatusOr<common::OutputFile> next = create();
  while (part_bytes_ != 0 && absl::IsAlreadyExists(next.status())) {
    next = create();
  }
  if (!next.ok()) return next.status();
  if (part_bytes_ != 0) older_.Add(newest_.extent());
  newest_ = *std::move(next);
  newest_number_ = number;
  return absl::OkStatus();
}

absl::Status TraceFiles::Append(absl::string_view chunks,
                                common::OutputFile::Content content) {
  const bool gone = newest_.IsGone();
  if (gone) {
    NoticeOnce(
        absl::StrCat(newest_.extent().path,
                     " was deleted or moved; the trace goes on without it"));
  }
  if (gone || !Fits(chunks.size())) {
    // Before the new file, which a full disk might refuse.
    older_.MakeRoom(newest_.extent().size + chunks.size());
    absl::Status status = BeginNextFile();
    if (!status.ok()) return status;
  }
  older_.MakeRoom(newest_.extent().size + chunks.size());
  return newest_.Append(chunks, content);
}

std::vector<common::OutputFile::Extent> TraceFiles::extents() const {
  std::vector all(older_.files().begin(), older_.files().end());
  all.push_back(newest_.extent());
  return all;
}

}  // namespace gpuprof::recorder
